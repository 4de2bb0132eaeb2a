//! How a run ended, and the checks that its verdict rests on.

use std::fmt;

use devcrew_common::TokenUsage;
use serde::{Deserialize, Serialize};

/// How a crew's run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Why the verdict is not `passed`.
    pub reason: Option<String>,
    /// Its name and its tasks, unless all that it does is a build or a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crew: Option<CrewSummary>,
    /// Of a change: whether it was written to the project.
    pub applied: Option<bool>,
    /// What `resume` and `undo` know the run by.
    pub id: String,
    pub model: String,
    pub folder: String,
    /// Relative to `folder`.
    pub files: Vec<String>,
    pub checks: Vec<CheckSummary>,
    /// Examples that were not run, or showed nothing, each with the reason.
    pub unchecked: Vec<String>,
    /// What the check that the reason is about printed.
    pub failing_output: Option<String>,
    /// Of a change that has not passed: its likeliest places, and what was tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub looked_at: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<String>,
    /// The command that runs the result from `folder`.
    pub run: Option<String>,
    /// A command that was seen to run the tests from `folder`.
    pub test: Option<String>,
    /// How many findings the review has, if it was completed.
    pub findings: Option<usize>,
    /// The folder that keeps the plan and the review.
    pub record: String,
    pub usage: TokenUsage,
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        self.verdict.is_good() && self.applied != Some(false)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CrewSummary {
    pub name: String,
    pub tasks: Vec<TaskSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskSummary {
    pub name: String,
    /// `None` if the run stopped before it.
    pub verdict: Option<Verdict>,
    /// The file in the record that keeps what it yielded.
    pub page: Option<String>,
}

/// In the order in which the verdict of one task outweighs that of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing failed, and there was no test to run. Never said of a build or a change.
    #[default]
    Done,
    Passed,
    Unverified,
    Failed,
}

impl Verdict {
    pub fn is_good(self) -> bool {
        self <= Self::Passed
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckSummary {
    #[serde(flatten)]
    pub subject: CheckSubject,
    /// As it ran. It may name helpers that only the sandbox holds.
    pub command: String,
    pub passed: bool,
}

/// What was checked, in plain words.
impl fmt::Display for CheckSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            CheckSubject::Syntax { file } => write!(f, "syntax of {file}"),
            CheckSubject::Tests { file, tests_passed } => {
                write!(f, "tests in {file} ({tests_passed} passed)")
            }
            CheckSubject::Calls { tests_passed, tests_failed } => {
                write!(
                    f,
                    "the requirement's examples ({})",
                    counts(*tests_passed, *tests_failed, 0)
                )
            }
            CheckSubject::Suite { suite, tests_passed, tests_failed, tests_skipped } => {
                let counts = match tests_passed + tests_failed + tests_skipped {
                    0 => "no counts were reported".into(),
                    _ => counts(*tests_passed, *tests_failed, *tests_skipped),
                };
                let colon = if suite.is_empty() { "" } else { ": " };
                write!(f, "the project's tests ({counts}){colon}{suite}")
            }
            // A script may say what it checks in a first comment.
            CheckSubject::User => {
                match self.command.strip_prefix("# ").and_then(|it| it.split_once('\n')) {
                    Some((about, _)) => write!(f, "the check that {about}"),
                    None => write!(f, "your check `{}`", self.command),
                }
            }
            CheckSubject::Example => write!(f, "the example `{}`", self.command),
            CheckSubject::Figures => write!(f, "the figures, against the data"),
        }
    }
}

fn counts(passed: usize, failed: usize, skipped: usize) -> String {
    let others =
        [(failed, "failed"), (skipped, "skipped")].into_iter().filter(|(count, _)| *count > 0);
    others.fold(format!("{passed} passed"), |text, (count, how)| format!("{text}, {count} {how}"))
}

/// What a check is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CheckSubject {
    Syntax {
        file: String,
    },
    Tests {
        file: String,
        tests_passed: usize,
    },
    /// One of the user's `--check` commands, or of a task's.
    User,
    /// The requirement's examples of calls.
    Calls {
        tests_passed: usize,
        #[serde(default)]
        tests_failed: usize,
    },
    /// The tests that the project had already.
    Suite {
        /// Its runner, and its folder unless that is the project's.
        #[serde(default)]
        suite: String,
        tests_passed: usize,
        #[serde(default)]
        tests_failed: usize,
        #[serde(default)]
        tests_skipped: usize,
    },
    /// An example of how to run the project, from the requirement or the plan.
    Example,
    /// That an answer holds no number but those that it was given.
    Figures,
}
