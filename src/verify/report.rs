//! What the checks of a project add up to.

use std::cmp::Reverse;

use devcrew_common::text::counted;
use devcrew_engine::chat::fence;
use devcrew_sandbox::{CommandOutput, Termination, abridge};

use super::suites::{TestCounts, TestResults};
use crate::event::{Event, Host};
use crate::outcome::{CheckSubject, CheckSummary, Verdict};

/// Further cases mostly fail for the same reason.
const CASES_SHOWN: usize = 2;
const MAX_CASE_CHARS: usize = 800;

/// What a model is told of a `test` that fails.
pub fn describe_test(test: &str, output: &str) -> String {
    let output = abridge(output.trim(), MAX_CASE_CHARS);
    format!(
        "This test fails:\n{}\n{}",
        fence::wrap("", test.trim_start_matches('\n')),
        fence::wrap("", &output)
    )
}

/// In the order in which a failure is named and repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckKind {
    Syntax,
    /// One of the user's `--check` commands.
    User,
    /// The requirement's examples of calls, all together.
    Calls,
    /// One of its examples of a command and its result.
    Command,
    /// The tests that a project had before it was changed.
    Suite,
    /// One file of the model's tests.
    Tests,
    /// A command that should run, with no result stated.
    StartUp,
    /// The numbers in a text, against those that it was written from.
    Figures,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckStatus {
    Passed,
    Failed,
    /// It ran and tested nothing.
    Empty,
    /// Holds the cause and the next step. No change to the code would help.
    NotRun(String),
    /// It ran, and shows nothing either way. Holds the cause.
    Inconclusive(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub kind: CheckKind,
    /// The file that a syntax check or a test run is of, unless it is of them all; or a suite's name.
    pub file: Option<String>,
    pub command: String,
    pub status: CheckStatus,
    /// Short, with relative paths and no timings.
    pub output: String,
    pub tests_passed: usize,
    pub failures: Vec<FailedCase>,
    /// Of a suite.
    pub results: TestResults,
    /// At a limit, such as that of time.
    pub was_stopped: bool,
}

/// A test or an example that failed.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedCase {
    /// As it was reported.
    pub text: String,
    /// What went wrong, in words that are the same for any code that behaves so.
    pub gist: String,
    /// The lines of the test file that it mentions, counted from 0.
    pub lines: Vec<usize>,
}

impl Check {
    /// One that the program makes itself, with no command. `fault` is what it found wrong.
    pub fn of(kind: CheckKind, file: Option<&str>, fault: Option<String>) -> Self {
        Self {
            kind,
            file: file.map(Into::into),
            command: String::new(),
            status: if fault.is_some() { CheckStatus::Failed } else { CheckStatus::Passed },
            output: fault.unwrap_or_default(),
            tests_passed: 0,
            failures: Vec::new(),
            results: TestResults::default(),
            was_stopped: false,
        }
    }

    /// Judged by its exit status.
    pub(super) fn of_command(kind: CheckKind, command: String, ran: &CommandOutput) -> Self {
        let status = match ran.ending {
            Termination::NotRun(_) => CheckStatus::NotRun(format!("a check {}", ran.ending)),
            Termination::Exited(0) => CheckStatus::Passed,
            _ => CheckStatus::Failed,
        };
        let (mut output, was_stopped) = (ran.text(), !matches!(ran.ending, Termination::Exited(_)));
        if status == CheckStatus::Failed && (output.is_empty() || was_stopped) {
            output += &format!("\nThe command {}.", ran.ending);
        }
        Self { command, status, output, was_stopped, ..Self::of(kind, None, None) }
    }

    /// Emits [`Event::Checked`], if it ran.
    pub fn announce(&self, host: &Host) {
        if let Some(check) = self.summary() {
            host.emit(Event::Checked { check, output: self.output.clone() });
        }
    }

    /// `None` if it did not run.
    pub fn summary(&self) -> Option<CheckSummary> {
        let (file, tests_passed) = (self.subject().to_owned(), self.tests_passed);
        let subject = match (&self.status, self.kind) {
            (CheckStatus::NotRun(_), _) => return None,
            (_, CheckKind::Syntax) => CheckSubject::Syntax { file },
            (_, CheckKind::Tests) => CheckSubject::Tests { file, tests_passed },
            (_, CheckKind::User) => CheckSubject::User,
            (_, CheckKind::Calls) => {
                CheckSubject::Calls { tests_passed, tests_failed: self.failures.len() }
            }
            (_, CheckKind::Suite) => {
                let TestCounts { failed: tests_failed, skipped: tests_skipped, .. } =
                    self.results.counts();
                CheckSubject::Suite { suite: file, tests_passed, tests_failed, tests_skipped }
            }
            (_, CheckKind::Command | CheckKind::StartUp) => CheckSubject::Example,
            (_, CheckKind::Figures) => CheckSubject::Figures,
        };
        let passed = self.status == CheckStatus::Passed;
        Some(CheckSummary { subject, command: self.command.clone(), passed })
    }

    fn subject(&self) -> &str {
        self.file.as_deref().unwrap_or("the project")
    }

    /// What a model is told of its failure.
    pub fn describe(&self) -> String {
        let (file, command) = (self.file.as_deref().unwrap_or("The code"), &self.command);
        let heading = match self.kind {
            CheckKind::Syntax => format!("{file} has errors"),
            CheckKind::Tests => format!("The tests in {file} do not pass"),
            CheckKind::Calls => "The code fails the requirement's examples".into(),
            CheckKind::Suite => "The project's tests do not pass".into(),
            CheckKind::User if command.starts_with("# ") => self.problem().unwrap_or_default(),
            CheckKind::User => format!("The command `{command}` must pass, and does not"),
            CheckKind::Figures => {
                "Use only the numbers that you were given, and work out none".into()
            }
            CheckKind::Command | CheckKind::StartUp => {
                format!("`{command}` does not do what it should")
            }
        };
        let cases = self.failures.iter().filter(|case| !case.text.is_empty());
        let mut shown: Vec<_> = cases.map(|case| abridge(&case.text, MAX_CASE_CHARS)).collect();
        if let Some(more @ 1..) = shown.len().checked_sub(CASES_SHOWN) {
            shown.splice(CASES_SHOWN.., [format!("[{} left out]", counted(more, "more failure"))]);
        }
        let output = if shown.is_empty() { self.output.clone() } else { shown.join("\n\n") };
        format!("{heading}:\n{}", fence::wrap("", &output))
    }

    /// What is wrong, if the code can be to blame.
    pub fn problem(&self) -> Option<String> {
        let (subject, command) = (self.subject(), &self.command);
        Some(match (&self.status, self.kind) {
            (CheckStatus::Passed | CheckStatus::NotRun(_) | CheckStatus::Inconclusive(_), _) => {
                return None;
            }
            (CheckStatus::Empty, CheckKind::Suite) => {
                "tests that passed before no longer run".into()
            }
            (CheckStatus::Empty, CheckKind::User) => format!("no test ran in `{command}`"),
            (CheckStatus::Empty, _) => format!("no test ran in `{subject}`"),
            (_, CheckKind::Syntax) => format!("{subject} fails its syntax check"),
            (_, CheckKind::Tests) => format!("the tests in {subject} fail"),
            (_, CheckKind::User) if command.starts_with("# ") => {
                format!("{} fails", self.summary()?)
            }
            (_, CheckKind::User) => format!("the check `{command}` fails"),
            (_, CheckKind::Calls) => "examples in the requirement fail".into(),
            (_, CheckKind::Command) => format!("`{command}` does not do what the requirement says"),
            (_, CheckKind::Suite) => "the project's tests fail".into(),
            (_, CheckKind::StartUp) => format!("`{command}` should work, and does not"),
            (_, CheckKind::Figures) => self.output.clone(),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckReport {
    /// Planned files that are not there.
    pub missing: Vec<String>,
    pub checks: Vec<Check>,
    /// A file that the checks changed, after which their passing means nothing.
    pub tampered: Option<String>,
    /// What the code answered to calls whose answers nobody knows.
    pub answers: Vec<String>,
    /// Examples that were not run, or showed nothing, each with the reason.
    pub unchecked: Vec<String>,
    /// Why passing every check is no proof.
    pub doubt: Option<String>,
}

impl CheckReport {
    /// With the reason for any but a pass.
    pub fn verdict(&self) -> (Verdict, Option<String>) {
        let obstacle = self.checks.iter().find_map(|check| match &check.status {
            CheckStatus::NotRun(reason) | CheckStatus::Inconclusive(reason) => Some(reason.clone()),
            _ => None,
        });
        let is_proof = |check: &Check| {
            ![CheckKind::Syntax, CheckKind::StartUp, CheckKind::Figures].contains(&check.kind)
        };
        let fault = self.faults().next();
        if !self.missing.is_empty() {
            (
                Verdict::Failed,
                Some(format!("planned files are missing: {}", self.missing.join(", "))),
            )
        } else if let Some(failed) = fault.filter(|check| check.status == CheckStatus::Failed) {
            (Verdict::Failed, failed.problem())
        } else if let Some(path) = &self.tampered {
            (Verdict::Failed, Some(format!("the checks passed only after changing {path}")))
        } else if obstacle.is_some() || fault.is_some() {
            (Verdict::Unverified, obstacle.or_else(|| fault?.problem()))
        } else if !self.checks.iter().any(is_proof) {
            let reason = "no test or check ran; add tests, or give a command with --check";
            (Verdict::Unverified, Some(reason.into()))
        } else if self.doubt.is_some() {
            (Verdict::Unverified, self.doubt.clone())
        } else {
            (Verdict::Passed, None)
        }
    }

    /// Like [`Self::verdict`], for work that owes no test.
    pub fn lenient_verdict(&self) -> (Verdict, Option<String>) {
        let all_passed = self.checks.iter().all(|check| check.status == CheckStatus::Passed);
        match self.verdict() {
            (Verdict::Unverified, _) if all_passed => (Verdict::Done, None),
            other => other,
        }
    }

    /// The checks that a change to the files could mend, the weightiest first.
    pub fn faults(&self) -> impl Iterator<Item = &Check> {
        let mut faults: Vec<_> = self.checks.iter().filter(|it| it.problem().is_some()).collect();
        faults.sort_by_key(|check| (check.status != CheckStatus::Failed, check.kind));
        faults.into_iter()
    }

    pub fn has_fault(&self) -> bool {
        self.tampered.is_some() || self.faults().next().is_some()
    }

    /// What the weightiest check that did not pass printed.
    pub fn failing_output(&self) -> Option<String> {
        let unsound = || self.checks.iter().find(|check| check.status != CheckStatus::Passed);
        let check = self.faults().next().or_else(unsound)?;
        Some(check.output.clone()).filter(|output| !output.trim().is_empty())
    }

    pub(super) fn pass_over(&mut self, example: &str, reason: &str) {
        self.unchecked.push(super::examples::unchecked(example, reason));
    }

    /// Of the checks that ran.
    pub fn summaries(&self) -> Vec<CheckSummary> {
        self.checks.iter().filter_map(Check::summary).collect()
    }

    /// How many checks of a kind passed, counting each case of one that has cases.
    pub fn passes(&self, kind: CheckKind) -> usize {
        let passes =
            |check: &Check| check.tests_passed.max((check.status == CheckStatus::Passed).into());
        self.checks.iter().filter(|check| check.kind == kind).map(passes).sum()
    }

    /// Greater for an attempt that is nearer to a working project. Stronger evidence comes first,
    /// and passes count before failures, so that doing less gains nothing.
    pub fn rank(&self) -> impl Ord + Copy + use<> {
        (
            self.rank_before_tests(),
            !self.has_fault(),
            self.passes(CheckKind::Tests),
            self.fewer_faults(CheckKind::Tests),
        )
    }

    /// Like [`Self::rank`], without regard to the model's own tests.
    pub fn rank_before_tests(&self) -> impl Ord + Copy + use<> {
        (
            Reverse(self.missing.len()),
            self.passes(CheckKind::User),
            self.fewer_faults(CheckKind::Syntax),
            (
                self.passes(CheckKind::Calls) + self.passes(CheckKind::Command),
                self.fewer_faults(CheckKind::Calls),
            ),
            (self.fewer_faults(CheckKind::Suite), self.passes(CheckKind::Suite)),
            self.fewer_faults(CheckKind::StartUp),
        )
    }

    /// Whether a check or an example that the user gave has passed.
    pub fn has_users_evidence(&self) -> bool {
        [CheckKind::User, CheckKind::Calls, CheckKind::Command]
            .into_iter()
            .any(|kind| self.passes(kind) > 0)
    }

    fn fewer_faults(&self, kind: CheckKind) -> Reverse<usize> {
        Reverse(self.faults().filter(|check| check.kind == kind).count())
    }
}
