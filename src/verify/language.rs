//! What we know of each language, read from `languages.yaml`.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use devcrew_sandbox::{Limits, ProjectDir};
use serde::Deserialize;

use super::LazyRegex;
use super::syntax::SyntaxChecker;

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("languages.yaml")).expect("the built-in table is valid")
});

/// What the table's commands find in `$TMPDIR`.
pub(super) const HELPERS: [(&str, &str); 6] = [
    ("suite.py", include_str!("helpers/suite.py")),
    ("suite.cjs", include_str!("helpers/suite.cjs")),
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
    pub named_by: LazyRegex,
    /// The usual one first.
    pub extensions: Vec<String>,
    /// Its tag on a Markdown code fence.
    pub fence: String,
    /// A command that succeeds if the toolchain works, and what to install if it does not.
    pub(super) probe: String,
    pub(super) install: String,
    /// Command lines. `{files}` stands for paths. One without it covers the whole project.
    syntax: String,
    test: String,
    /// The file in whose folder `syntax` runs, if it covers a whole project.
    pub(super) manifest: Option<String>,
    /// Whether `syntax` takes many files at once, and whether running the tests makes it needless.
    #[serde(default)]
    pub(super) checks_syntax_in_batches: bool,
    #[serde(default)]
    pub(super) is_compiled_by_tests: bool,
    pub(super) parser: SyntaxChecker,
    /// Tries the example calls in `$TMPDIR/calls.json`, where text can be run as code.
    calls: Option<String>,
    /// Starts `{file}`, of the project `{name}`.
    run: String,
    /// Matches the ways in which people write that, and captures the file if it is there.
    pub(super) launch: LazyRegex,
    /// Matches the paths of test files.
    test_files: LazyRegex,
    /// The usual name for the tests of the file `{stem}` in `{folder}`.
    test_name: String,
    /// One sentence for a prompt.
    pub test_hint: String,
    /// Counts, in the output of `test`, the tests that ran and passed.
    pub(super) passed: LazyRegex,
    /// There, the start of a failed case, and the lines of it that do not say what went wrong.
    pub case: LazyRegex,
    pub(super) frames: LazyRegex,
    /// Its usual test runner.
    runner: String,
    /// Matches output that differs from run to run, or is of no use in a repair.
    noise: Option<LazyRegex>,
    /// Matches the output of a program that died.
    pub(super) crash: LazyRegex,
    /// Ends the program, in a way that no test takes for an expected error.
    pub(super) crash_statement: String,
    /// Notes, in `$TMPDIR/report-trace` or its output, that a thread has come to the function `{id}`.
    pub(super) trace_statement: Option<String>,
    /// Matches the output of a test that failed by an assertion.
    failed_assertion: Option<LazyRegex>,
    /// Captures the name of a package that is not installed.
    pub(super) absent_package: Option<LazyRegex>,
    /// What compiling a small project may take.
    #[serde(default)]
    pub compile_seconds: u64,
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

    /// The one in which most of `paths` are written, or the default.
    pub fn of_most(paths: &[String]) -> &'static Self {
        let used: Vec<_> = paths.iter().filter_map(|path| Self::for_path(path)).collect();
        let count = |language: &&Self| used.iter().filter(|it| it.name == language.name).count();
        Self::all().iter().rev().max_by_key(count).expect("there are languages")
    }

    /// `limits`, with time to compile.
    pub fn limits(&self, limits: Limits) -> Limits {
        Limits { time: limits.time + Duration::from_secs(self.compile_seconds), ..limits }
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

    pub(super) fn syntax_command(&self, files: &[&str]) -> String {
        fill(&self.syntax, files)
    }

    pub(super) fn parse_command(&self, file: &str) -> String {
        fill(&self.parser.command, &[file])
    }

    /// Whether `output` says that a package is not installed.
    pub fn lacks_package(&self, output: &str) -> bool {
        self.absent_package.as_ref().is_some_and(|pattern| pattern.is_match(output))
    }

    /// Whether a test's `output` may be that of an assertion, and not of a crash.
    pub fn is_failed_assertion(&self, output: &str) -> bool {
        self.failed_assertion.as_ref().is_none_or(|pattern| pattern.is_match(output))
    }

    /// The report of a failure, less where it happened.
    pub fn without_frames(&self, report: &str) -> String {
        let is_frame = |line: &&str| self.frames.is_match(line) || self.crash.is_match(line);
        report.lines().filter(|line| !is_frame(line)).collect::<Vec<_>>().join("\n")
    }

    /// The nearest folder above the file `path` that has its manifest.
    pub(super) fn manifest_above<'a>(&self, path: &'a str, files: &ProjectDir) -> Option<&'a str> {
        let name = self.manifest.as_ref()?;
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""]);
        folders.find(|folder| files.is_file(&format!("./{folder}/{name}")))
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
pub(super) fn fill(command: &str, files: &[&str]) -> String {
    let path = |file: &&str| format!("{}{file}", if file.starts_with('-') { "./" } else { "" });
    let files: Vec<_> = files.iter().map(path).collect();
    let words = shlex::try_join(files.iter().map(String::as_str));
    command.replace("{files}", &words.expect("a checked path holds no NUL"))
}
