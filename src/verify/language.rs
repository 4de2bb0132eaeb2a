//! What we know of each language, read from `languages.yaml`.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Pattern;
use super::parsing::Parser;

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("languages.yaml")).expect("the built-in table is valid")
});

/// What the table's commands find in `$TMPDIR`.
pub(super) const HELPERS: [(&str, &str); 4] = [
    ("example_calls.py", include_str!("helpers/example_calls.py")),
    ("check.py", include_str!("helpers/check.py")),
    ("check.cjs", include_str!("helpers/check.cjs")),
    ("calls.cjs", include_str!("helpers/calls.cjs")),
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Language {
    pub name: String,
    /// A regular expression for its name, and what else suggests that a requirement is for it.
    pub called: String,
    pub named_by: Pattern,
    /// The usual one first.
    pub extensions: Vec<String>,
    /// Its tag on a Markdown code fence.
    pub fence: String,
    /// A command that succeeds if the toolchain works, and what to install if it does not.
    pub(super) probe: String,
    pub(super) install: String,
    /// Command lines. `{files}` stands for paths, and `{built}` for what they compile to. One with
    /// neither covers the whole project.
    syntax: String,
    test: String,
    pub(super) parser: Parser,
    /// Tries the example calls in `$TMPDIR/calls.json`, where text can be run as code.
    calls: Option<String>,
    /// Starts `{file}`, of the project `{name}`.
    run: String,
    /// Matches the ways in which people write that, and captures the file if it is there.
    pub(super) launch: Pattern,
    /// Matches the paths of test files.
    test_files: Pattern,
    /// The usual name for the tests of the file `{stem}` in `{folder}`.
    test_name: String,
    /// One sentence for a prompt.
    pub test_hint: String,
    /// Counts, in the output of `test`, the tests that ran and passed.
    pub(super) passed: Pattern,
    /// There, the start of a failed case, and the lines of it that do not say what went wrong.
    pub case: Pattern,
    pub(super) frames: Pattern,
    /// Its usual test runner, and what counts the tests in that one's output.
    runner: String,
    pub(super) found: Pattern,
    pub(super) suite: Suite,
    /// Matches output that differs from run to run, or is of no use in a repair.
    noise: Option<Pattern>,
    /// Match the output of a program that died, and of one that would have whatever its input.
    pub(super) crash: Pattern,
    pub(super) bug: Pattern,
    /// Captures the name of a package that is not installed.
    pub(super) absent_package: Option<Pattern>,
    /// What compiling a small project may take.
    #[serde(default)]
    pub compile_seconds: u64,
}

/// How a project that exists runs its own tests.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Suite {
    /// Matches the path of a file that shows that it has some, and that file's text.
    pub sign: Pattern,
    pub holding: Option<Pattern>,
    /// `{files}` stands for the only tests to run, or for nothing.
    pub command: String,
}

impl Language {
    pub fn all() -> &'static [Self] {
        &LANGUAGES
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
        let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
        self.test_name.replace("{stem}", stem(path)).replace("{folder}", folder)
    }

    /// The command that starts `file`, to which arguments can be added.
    pub fn run_command(&self, file: &str, project: &str) -> String {
        fill(&self.run.replace("{file}", "{files}").replace("{name}", project), &[file])
    }

    pub(super) fn syntax_command(&self, file: &str) -> String {
        fill(&self.syntax, &[file])
    }

    pub(super) fn parse_command(&self, file: &str) -> String {
        fill(&self.parser.command, &[file])
    }

    pub(super) fn suite_command(&self, only: &[&str]) -> String {
        fill(&self.suite.command, only).trim_end_matches([' ', '-']).into()
    }

    /// Whether `output` says that a package is not installed.
    pub fn lacks_package(&self, output: &str) -> bool {
        self.absent_package.as_ref().is_some_and(|pattern| pattern.is_match(output))
    }

    /// The report of a failure, less where it happened.
    pub fn without_frames(&self, report: &str) -> String {
        let is_frame = |line: &&str| self.frames.is_match(line) || self.crash.is_match(line);
        report.lines().filter(|line| !is_frame(line)).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn checks_syntax_by_file(&self) -> bool {
        self.syntax.contains("{files}")
    }

    pub(super) fn test_command(&self, file: &str) -> String {
        fill(&self.test, &[file])
    }

    pub fn can_try_calls(&self) -> bool {
        self.calls.is_some()
    }

    pub(super) fn calls_command(&self, files: &[&str]) -> Option<String> {
        Some(fill(self.calls.as_ref()?, files))
    }

    pub(super) fn runner_command(&self, files: &[&str]) -> String {
        fill(&self.runner, files)
    }

    pub(super) fn without_noise(&self, output: &str) -> String {
        self.noise.as_ref().map_or(output.into(), |it| it.replace_all(output, "$kept").into())
    }
}

/// A file's name without its folders and its extension.
pub fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Puts paths into a command line so that they can be taken for neither syntax nor options.
fn fill(command: &str, files: &[&str]) -> String {
    let (mark, path): (_, fn(&str) -> String) = match command.contains("{built}") {
        true => ("{built}", |file| format!("dist/{}.js", file.trim_end_matches(".ts"))),
        false => {
            ("{files}", |file| format!("{}{file}", if file.starts_with('-') { "./" } else { "" }))
        }
    };
    let files: Vec<_> = files.iter().map(|file| path(file)).collect();
    let words = shlex::try_join(files.iter().map(String::as_str));
    command.replace(mark, &words.expect("a checked path holds no NUL"))
}
