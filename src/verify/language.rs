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
    /// Command lines, in which `{files}` stands for paths.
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
    /// Its usual test runner, and what captures from that one's output how many tests it found.
    runner: String,
    found: Pattern,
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
        fill(&self.syntax, &[file])
    }

    pub(super) fn test_command(&self, file: &str) -> String {
        fill(&self.test, &[file])
    }

    pub(super) fn runner_command(&self, files: &[&str]) -> String {
        fill(&self.runner, files)
    }

    /// How many tests passed, or `None` if the run never got as far as saying.
    pub(super) fn tests_passed(&self, output: &str) -> Option<usize> {
        last_count(&self.passed, output)
    }

    /// How many tests the usual runner found, if `output` is that runner's.
    pub(super) fn tests_found(&self, output: &str) -> Option<usize> {
        last_count(&self.found, output)
    }

    pub(super) fn without_noise(&self, output: &str) -> String {
        self.noise.replace_all(output, "").into()
    }
}

fn last_count(pattern: &Pattern, output: &str) -> Option<usize> {
    pattern.captures_iter(output).last()?[1].parse().ok()
}

/// Puts paths into a command line so that they can be taken for neither syntax nor options.
fn fill(command: &str, files: &[&str]) -> String {
    let plain =
        |file: &&str| if file.starts_with('-') { format!("./{file}") } else { file.to_string() };
    let files: Vec<_> = files.iter().map(plain).collect();
    let words = shlex::try_join(files.iter().map(String::as_str));
    command.replace("{files}", &words.expect("a checked path holds no NUL"))
}
