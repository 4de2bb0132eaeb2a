//! What the checks of a project add up to.

use std::cmp::Reverse;

use crate::event::{CheckSummary, Subject, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Syntax,
    /// One file of tests.
    Tests,
    /// One of the user's `--check` commands.
    User,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    /// It ran and tested nothing.
    Empty,
    /// Holds the cause and the next step. No change to the code would help.
    NotRun(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub kind: Kind,
    /// The file that a syntax check or a test run is of.
    pub file: Option<String>,
    pub command: String,
    pub status: Status,
    /// Short, with relative paths and no timings.
    pub output: String,
    pub tests_passed: usize,
}

impl Check {
    /// `None` if it did not run.
    pub(super) fn summary(&self) -> Option<CheckSummary> {
        let file = self.file.clone().unwrap_or_default();
        let subject = match (&self.status, self.kind) {
            (Status::NotRun(_), _) => return None,
            (_, Kind::Syntax) => Subject::Syntax { file },
            (_, Kind::Tests) => Subject::Tests { file, tests_passed: self.tests_passed },
            (_, Kind::User) => Subject::User,
        };
        let passed = self.status == Status::Passed;
        Some(CheckSummary { subject, command: self.command.clone(), passed })
    }

    fn problem(&self) -> Option<String> {
        let subject = self.file.as_ref().unwrap_or(&self.command);
        Some(match (&self.status, self.kind) {
            (Status::Passed | Status::NotRun(_), _) => return None,
            (Status::Failed, Kind::Syntax) => format!("{subject} fails its syntax check"),
            (Status::Failed, Kind::Tests) => format!("the tests in {subject} fail"),
            (Status::Failed, Kind::User) => format!("the check `{subject}` fails"),
            (Status::Empty, _) => format!("no test ran in `{subject}`"),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub verdict: Verdict,
    /// Why the verdict is not `Passed`.
    pub reason: Option<String>,
    /// Planned files that are not on the disk.
    pub missing: Vec<String>,
    pub checks: Vec<Check>,
}

impl Report {
    pub(super) fn new(missing: Vec<String>, checks: Vec<Check>) -> Self {
        let with = |status: Status| checks.iter().filter(move |check| check.status == status);
        let obstacle = checks.iter().find_map(|check| match &check.status {
            Status::NotRun(reason) => Some(reason.clone()),
            _ => None,
        });
        let (verdict, reason) = if !missing.is_empty() {
            (Verdict::Failed, Some(format!("planned files are missing: {}", missing.join(", "))))
        } else if let Some(failed) =
            with(Status::Failed).min_by_key(|check| check.kind == Kind::Tests)
        {
            (Verdict::Failed, failed.problem())
        } else if obstacle.is_some() {
            (Verdict::Unverified, obstacle)
        } else if let Some(empty) = with(Status::Empty).next() {
            (Verdict::Unverified, empty.problem())
        } else if with(Status::Passed).all(|check| check.kind == Kind::Syntax) {
            let reason = "no test or check ran; add tests, or give a command with --check";
            (Verdict::Unverified, Some(reason.into()))
        } else {
            (Verdict::Passed, None)
        };
        Self { verdict, reason, missing, checks }
    }

    /// Of the checks that ran.
    pub fn summaries(&self) -> Vec<CheckSummary> {
        self.checks.iter().filter_map(Check::summary).collect()
    }

    /// Whether this attempt is strictly nearer to a working project than `other`.
    pub fn is_better_than(&self, other: &Self) -> bool {
        self.rank() > other.rank()
    }

    /// Stronger evidence comes first. Passes count before failures, so dropping tests gains little.
    fn rank(&self) -> impl Ord {
        let count = |kind: Kind, status: Status| {
            self.checks.iter().filter(|check| check.kind == kind && check.status == status).count()
        };
        (
            self.verdict == Verdict::Passed,
            Reverse(self.missing.len()),
            count(Kind::User, Status::Passed),
            Reverse(count(Kind::Syntax, Status::Failed)),
            self.checks.iter().map(|check| check.tests_passed).sum::<usize>(),
            Reverse(count(Kind::Tests, Status::Failed) + count(Kind::Tests, Status::Empty)),
        )
    }
}
