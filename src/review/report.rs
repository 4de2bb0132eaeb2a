//! What a review found, and what it did not read.

use std::cmp::Reverse;
use std::collections::HashSet;

use devcrew_common::TokenUsage;
use serde::{Deserialize, Serialize};

use super::{Category, Finding, Severity};

/// A finding below this is weak.
pub const CONFIDENT: f32 = 0.75;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ReviewReport {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// How many more there are that the [`FindingFilter`] held back.
    pub left_out: usize,
    pub skipped: Vec<SkippedFile>,
    /// The files that were given to the reviewer, also those of which a part was skipped.
    pub reviewed: Vec<String>,
    pub usage: TokenUsage,
}

/// Which findings are wanted.
#[derive(Clone, Debug)]
pub struct FindingFilter {
    pub confidence: f32,
    pub severity: Severity,
    /// Empty for all.
    pub categories: Vec<Category>,
}

impl Default for FindingFilter {
    fn default() -> Self {
        Self { confidence: CONFIDENT, severity: Severity::Low, categories: Vec::new() }
    }
}

impl FindingFilter {
    pub fn passes(&self, finding: &Finding) -> bool {
        finding.confidence >= self.confidence
            && finding.severity >= self.severity
            && (self.categories.is_empty() || self.categories.contains(&finding.category))
    }
}

impl ReviewReport {
    /// Whether all code that was asked for got a whole review.
    pub fn is_complete(&self) -> bool {
        !self.skipped.iter().any(|skipped| skipped.is_gap)
    }

    /// Keeps the findings that are wanted, the worst and then the surest first. An opinion on a line
    /// is merged into any better finding of its category there.
    pub fn sift(&mut self, filter: &FindingFilter) {
        self.left_out += self.findings.extract_if(.., |it| !filter.passes(it)).count();
        self.findings.sort_by_cached_key(|it| {
            let strength = (it.proof.is_some(), (it.confidence * 100.0) as u8, !it.is_opinion());
            (Reverse((it.severity, strength)), it.path.clone(), it.line, it.category)
        });
        let place = |it: &Finding| (it.path.clone(), it.line, it.category);
        let mut seen: HashSet<_> =
            self.findings.iter().filter(|it| !it.is_opinion()).map(place).collect();
        self.findings.retain(|it| !it.is_opinion() || seen.insert(place(it)));
    }
}

/// A file, or a part of one, that has no review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
    /// It should have had one, unlike a picture that lies in a reviewed folder.
    #[serde(rename = "gap")]
    pub is_gap: bool,
}

impl SkippedFile {
    pub fn gap(path: &str, reason: String) -> Self {
        Self { path: path.into(), reason, is_gap: true }
    }
}
