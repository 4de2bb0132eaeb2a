//! What we know of each language, read from `languages.yaml`.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("languages.yaml")).expect("the built-in table is valid")
});

/// What the table's commands find in `$TMPDIR`.
pub(super) const HELPERS: &[(&str, &str)] =
    &[("check.py", include_str!("check.py")), ("check.cjs", include_str!("check.cjs"))];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    pub name: String,
    /// Matches a requirement that asks for it.
    named_by: Pattern,
    /// The usual one first.
    pub extensions: Vec<String>,
    /// Its tag on a Markdown code fence.
    pub fence: String,
    /// The program that its commands need, and what to install to get it.
    pub program: String,
    pub install: String,
    /// Command lines, in which `{file}` stands for one file.
    syntax: String,
    test: String,
    /// Matches the paths of test files.
    test_files: Pattern,
    /// The usual name for the tests of the file `{stem}`.
    test_name: String,
    /// One sentence for a prompt.
    pub test_hint: String,
    /// Captures, from the output of `test`, how many tests ran and passed.
    passed: Pattern,
    /// Matches the output of its usual test runner when that finds no tests.
    ran_nothing: Pattern,
    /// Matches output that differs from run to run, or is of no use in a repair.
    noise: Pattern,
    /// Folders of compiled code, which appear beside source files.
    #[serde(default)]
    pub(super) caches: Vec<String>,
}

impl Language {
    pub fn all() -> &'static [Self] {
        &LANGUAGES
    }

    /// The language that a requirement names, or the default.
    pub fn for_requirement(requirement: &str) -> &'static Self {
        let named = Self::all().iter().find(|language| language.named_by.is_match(requirement));
        named.unwrap_or(&LANGUAGES[0])
    }

    pub fn for_path(path: &str) -> Option<&'static Self> {
        let extension = Path::new(path).extension()?;
        Self::all().iter().find(|language| {
            language.extensions.iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    pub fn is_test_file(&self, path: &str) -> bool {
        self.test_files.is_match(path)
    }

    /// The usual name for the tests of the source file `path`.
    pub fn test_file_for(&self, path: &str) -> String {
        let stem = Path::new(path).file_stem().unwrap_or_default();
        self.test_name.replace("{stem}", &stem.to_string_lossy())
    }

    pub(super) fn syntax_command(&self, file: &str) -> String {
        fill(&self.syntax, file)
    }

    pub(super) fn test_command(&self, file: &str) -> String {
        fill(&self.test, file)
    }

    /// How many tests passed, or `None` if the run never got as far as saying.
    pub(super) fn tests_passed(&self, output: &str) -> Option<usize> {
        self.passed.captures_iter(output).last()?[1].parse().ok()
    }

    pub(super) fn ran_nothing(&self, output: &str) -> bool {
        self.ran_nothing.is_match(output)
    }

    pub(super) fn without_noise(&self, output: &str) -> String {
        self.noise.replace_all(output, "").into()
    }
}

/// Puts a path into a command line so that it can be taken for neither syntax nor an option.
fn fill(command: &str, file: &str) -> String {
    let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    command.replace("{file}", &shlex::try_quote(&file).expect("a checked path holds no NUL"))
}
