//! What a review found, and what it did not read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::event::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// The files that were given to the reviewer, also those of which a part was skipped.
    pub reviewed: Vec<String>,
    pub usage: Usage,
}

impl Report {
    /// Whether all code that was asked for got a whole review.
    pub fn is_complete(&self) -> bool {
        !self.skipped.iter().any(|skipped| skipped.is_gap)
    }

    /// Puts the worst first, and keeps only the worst of findings that say the same of one line.
    pub(super) fn rank(&mut self) {
        self.findings.sort_by_cached_key(|finding| {
            (Reverse(finding.severity), finding.path.clone(), finding.line, finding.category)
        });
        let mut seen = HashSet::new();
        self.findings.retain(|finding| {
            let words = finding.message.split(|c: char| !c.is_alphanumeric());
            seen.insert((
                finding.path.clone(),
                finding.line,
                words.collect::<String>().to_lowercase(),
            ))
        });
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    /// That line without its indentation, or the start of a long one.
    pub quote: String,
    pub severity: Severity,
    pub category: Category,
    pub message: String,
    pub suggestion: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Bug,
    Security,
    Performance,
    Style,
    Refactoring,
}

impl Category {
    pub const ALL: [Self; 5] =
        [Self::Bug, Self::Security, Self::Performance, Self::Style, Self::Refactoring];
}

impl fmt::Display for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A file, or a part of one, that has no review.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
    /// It should have had one, unlike a picture that lies in a reviewed folder.
    #[serde(rename = "gap")]
    pub is_gap: bool,
}

impl Skipped {
    pub fn gap(path: &str, reason: String) -> Self {
        Self { path: path.into(), reason, is_gap: true }
    }
}
