//! The tests that a project already has: finding them, running them, and reading them test by test.

mod comparison;
mod console_output;
mod discovery;
mod reports;
mod results;
#[cfg(test)]
mod tests;

use anyhow::Result;
use devcrew_code::LanguageFamily;
use devcrew_sandbox::{BorrowedCopy, CommandOutput, Limits, Termination, is_test_data};

pub use self::discovery::{discover, is_auxiliary, unrun_make_target};
pub use self::results::{TestCounts, TestResults, TestStatus};
use super::language::{HELPERS, fill};
use super::toolchain::NOT_FOUND;
use super::{Check, CheckKind, CheckStatus, Language, stem};
use crate::event::Host;

/// Some runners report on standard output, which must then be kept whole.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Has pytest write a report, however it comes to be started.
const PYTEST_REPORT: &str =
    r#"export PYTEST_ADDOPTS="--junitxml='$TMPDIR/report-pytest' --continue-on-collection-errors""#;
/// The same for the runners of Node.js.
const NODE_REPORT: &str = r#"export NODE_OPTIONS="--require \"$TMPDIR/suite.cjs\"""#;
const NODE_TEST_REPORT: &str =
    r#"NODE_OPTIONS="$NODE_OPTIONS --test-reporter \"file://$TMPDIR/suite.cjs\"""#;

#[derive(Clone, Debug)]
pub struct TestSuite {
    /// What people call it, such as `cargo test`.
    name: String,
    /// Where it runs. Empty at the top of the project.
    folder: String,
    /// `{files}` stands for `files`, which are also listed in `$TMPDIR/files.txt`.
    command: String,
    /// From `folder`. Only for a runner that does not find the tests by itself.
    files: Vec<String>,
    pub(super) language: Option<&'static Language>,
    /// Whether its runner always reports, so that silence means that it was cut short.
    always_reports: bool,
    /// Node.js refuses a second reporter beside one that the project names.
    has_own_reporter: bool,
    /// A command that fails while its packages are not installed, and how to install them.
    packages: Option<(&'static str, &'static str)>,
}

impl TestSuite {
    fn new(name: &str, folder: &str, command: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            folder: folder.into(),
            command: command.into(),
            files: Vec::new(),
            language: None,
            always_reports: false,
            has_own_reporter: false,
            packages: None,
        }
    }

    fn title(&self) -> String {
        match &*self.folder {
            "" => self.name.clone(),
            folder => format!("{} in {folder}", self.name),
        }
    }

    pub(super) fn is_of(&self, check: &Check) -> bool {
        check.kind == CheckKind::Suite && check.file == Some(self.title())
    }

    /// Whether running it compiles the file at `path`, and so checks its syntax.
    pub(super) fn compiles(&self, path: &str) -> bool {
        let is_its = |language: &Language| {
            Language::for_path(path).is_some_and(|it| it.name == language.name)
        };
        self.language.is_some_and(|it| it.is_compiled_by_tests && is_its(it))
            && discovery::below(&self.folder, path).is_some()
    }

    /// Whether `earlier`, a workspace's suite, has already run this member's.
    pub(super) fn is_run_by(&self, earlier: &Check) -> bool {
        self.files.is_empty() && earlier.results.packages.contains(&self.folder)
    }

    /// Whether its tests have the same names in any other suite that finds them.
    pub(super) fn is_named_by_path(&self) -> bool {
        self.language.is_some_and(|it| it.name == "JavaScript")
    }

    /// `None` if it has no test. `before` holds the checks from before a change.
    pub(super) fn run(
        &self,
        copy: &BorrowedCopy,
        limits: Limits,
        before: &[Check],
        host: &Host,
    ) -> Result<Option<Check>> {
        let Some((command, ran)) = self.execute(copy, limits, host)? else { return Ok(None) };
        let title = self.title();
        let (results, output) = TestResults::read(&ran);
        let mut check =
            Check { command, output, results, ..Check::of(CheckKind::Suite, Some(&title), None) };
        let before = before.iter().find(|it| self.is_of(it));
        let has_tests = comparison::judge(&mut check, &ran, self.always_reports, before);
        if let Some(obstacle) = self.obstacle(&check, &ran, |probe| {
            copy.sandbox_for(&self.folder).run(&self.in_its_folder(probe), host)
        })? {
            check.status = CheckStatus::NotRun(format!("the tests ({title}) {obstacle}"));
        }
        Ok(has_tests.then_some(check))
    }

    /// Its command, and what came of that. `None` if its files are gone.
    pub(super) fn execute(
        &self,
        copy: &BorrowedCopy,
        limits: Limits,
        host: &Host,
    ) -> Result<Option<(String, CommandOutput)>> {
        let files = self.files.iter().map(String::as_str);
        let files: Vec<_> =
            files.filter(|it| copy.workspace.is_file(&discovery::join(&self.folder, it))).collect();
        if files.is_empty() && !self.files.is_empty() {
            return Ok(None);
        }
        let limits = Limits { output_bytes: MAX_OUTPUT_BYTES, ..limits };
        let sandbox = copy.sandbox_for(&self.folder).with_limits(limits);
        let command =
            if files.is_empty() { self.command.clone() } else { fill(&self.command, &files) };
        let command = self.in_its_folder(&command);
        let node_test = if self.has_own_reporter { ":" } else { NODE_TEST_REPORT };
        let line = format!("{PYTEST_REPORT}; {NODE_REPORT}; {node_test}; {command}");
        let list = files.join("\n");
        let helpers = [&HELPERS[..], &[("files.txt", &list)]].concat();
        Ok(Some((command, sandbox.run_with(&line, &helpers, host)?)))
    }

    fn in_its_folder(&self, command: &str) -> String {
        match &*self.folder {
            "" => command.into(),
            folder => fill("cd {files} && ", &[folder]) + command,
        }
    }

    /// Just the tests in those of `paths` that are its own, if its runner may take such an order.
    pub fn narrowed(&self, paths: &[&str]) -> Option<Self> {
        let family = LanguageFamily::of(&format!("a.{}", self.language?.extensions[0]))?;
        let own = paths.iter().filter(|path| LanguageFamily::of(path) == Some(family));
        let mut files: Vec<_> =
            own.filter_map(|path| discovery::below(&self.folder, path)).collect();
        files.retain(|file| self.files.is_empty() || self.files.iter().any(|it| it == file));
        files.dedup();
        let (first, command) = (files.first()?, &self.command);
        let command = match family {
            _ if command.contains("{files}") || self.name == "unittest" => command.clone(),
            LanguageFamily::Python => fill(&format!("{command} {{files}}"), &files),
            LanguageFamily::JavaScript => fill(&format!("{command} -- {{files}}"), &files),
            // Each file of tests is a program to be linked.
            LanguageFamily::Rust if files.len() == 1 && is_test_data(first) => {
                command.replace("cargo test", &fill("cargo test --test {files}", &[stem(first)]))
            }
            LanguageFamily::Rust => command.replace("cargo test", "cargo test --tests"),
            LanguageFamily::Go => {
                let folders = files
                    .iter()
                    .map(|it| format!("./{}", it.rsplit_once('/').map_or("", |it| it.0)));
                let folders: Vec<_> = folders.collect();
                command.replace(
                    "./...",
                    &fill("{files}", &Vec::from_iter(folders.iter().map(String::as_str))),
                )
            }
            LanguageFamily::C | LanguageFamily::Shell => return None,
        };
        let files = files.into_iter().filter(|_| !self.files.is_empty()).map(Into::into).collect();
        Some(Self { command, files, ..self.clone() })
    }

    /// What kept it from running, if no edit to the code would help.
    fn obstacle(
        &self,
        check: &Check,
        ran: &CommandOutput,
        run: impl Fn(&str) -> Result<CommandOutput>,
    ) -> Result<Option<String>> {
        if let Termination::NotRun(reason) = &ran.ending {
            return Ok(Some(format!("were not run: {reason}")));
        }
        if ran.succeeded() || check.results.counts().passed > 0 {
            return Ok(None);
        }
        if let Some((probe, advice)) = self.packages {
            let ending = run(probe)?.ending;
            if ending != Termination::Exited(0) && ending != NOT_FOUND {
                return Ok(Some(format!("need packages that are not installed; run `{advice}`")));
            }
        }
        let output = ran.text();
        let last_line = output.trim_end().lines().last().unwrap_or_default();
        Ok((ran.ending == NOT_FOUND)
            .then(|| format!("need a program that is missing: {last_line}")))
    }
}
