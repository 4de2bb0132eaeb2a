//! What a task, or one step of it, has yielded.

use std::collections::BTreeMap;

use devcrew_common::TokenUsage;
use devcrew_common::digest::digest;
use devcrew_engine::chat::fence;
use devcrew_sandbox::{Files, Removals};
use serde::{Deserialize, Serialize};

use crate::outcome::{CheckSummary, Verdict};
use crate::review::Finding;
use crate::verify::{CheckReport, formats};

/// Of texts, by path.
pub type FileDigests = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskOutput {
    pub task: String,
    /// Empty where the files say it all.
    pub text: String,
    pub files: Files,
    pub removed: Removals,
    /// What those files change.
    pub diff: String,
    /// Those of them that were there when the task began.
    pub based_on: FileDigests,
    /// Whether they wait for consent.
    pub is_pending: bool,
    pub steps: Vec<PlannedStep>,
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// Whether it leaves later tasks nothing to work from.
    pub halts: bool,
    pub checks: Vec<CheckSummary>,
    /// As in an [`Outcome`](crate::outcome::Outcome).
    pub unchecked: Vec<String>,
    pub failing_output: Option<String>,
    pub run: Option<String>,
    pub test: Option<String>,
    /// Of a review outside a build.
    pub findings: Option<Vec<Finding>>,
    /// Why that review is incomplete, if it is.
    pub review_gap: Option<String>,
    /// What it has passed, and later tasks must not break.
    #[serde(rename = "promises")]
    pub regression_checks: RegressionChecks,
    pub usage: TokenUsage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RegressionChecks {
    pub files: FileDigests,
    pub commands: Vec<String>,
    /// Those that meet the goal's examples.
    pub modules: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlannedStep {
    pub title: String,
    pub file: String,
    pub why: String,
}

impl RegressionChecks {
    pub fn new(files: &Files, commands: Vec<String>, modules: Vec<String>) -> Self {
        Self {
            files: files.iter().map(|(path, text)| (path.clone(), digest(text))).collect(),
            commands,
            modules,
        }
    }
}

impl TaskOutput {
    pub fn of_text(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn failure(reason: String) -> Self {
        Self { verdict: Verdict::Failed, reason: Some(reason), halts: true, ..Self::default() }
    }

    pub fn judged(
        self,
        report: &CheckReport,
        (verdict, reason): (Verdict, Option<String>),
    ) -> Self {
        let (unchecked, failing_output) = (report.unchecked.clone(), report.failing_output());
        Self { verdict, reason, checks: report.summaries(), unchecked, failing_output, ..self }
    }

    /// A pass is unverified if there is a `doubt` of it.
    pub fn doubted(self, doubt: Option<String>) -> Self {
        match doubt.filter(|_| self.verdict == Verdict::Passed) {
            None => self,
            reason => Self { verdict: Verdict::Unverified, reason, ..self },
        }
    }

    /// Of the files that it writes or removes.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.keys().chain(self.removed.keys())
    }

    /// As Markdown.
    pub fn page(&self) -> String {
        match self.text.is_empty() {
            true => self.files.iter().map(|(path, text)| show_file(path, text) + "\n").collect(),
            false => format!("{}\n", self.text.trim_end()),
        }
    }

    /// Its verdict, in words.
    pub fn finding(&self) -> String {
        if self.verdict == Verdict::Done && !self.checks.is_empty() {
            return "no fault was found".into();
        }
        self.reason
            .as_ref()
            .map_or(self.verdict.to_string(), |why| format!("{}: {why}", self.verdict))
    }
}

pub fn show_file(path: &str, text: &str) -> String {
    format!("{path}:\n{}", fence::wrap(&formats::fence_label(path), text))
}
