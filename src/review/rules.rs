//! Findings that a crew's file defines by pattern.

use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{Category, Finding, FoundBy, Severity, SourceText};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatternRule {
    /// Matches the paths that it is for. With no `line`, such a file is the finding.
    #[serde(default, deserialize_with = "pattern")]
    paths: Option<Regex>,
    #[serde(default, deserialize_with = "pattern")]
    line: Option<Regex>,
    pub heading: Option<String>,
    category: Category,
    severity: Severity,
    pub message: String,
    suggestion: String,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

impl PatternRule {
    pub(super) fn findings(
        &self,
        SourceText { path, text, .. }: &SourceText,
        is_secret: bool,
    ) -> Vec<Finding> {
        let finding = |(index, line)| Finding {
            category: self.category,
            severity: self.severity,
            message: self.message.clone(),
            suggestion: self.suggestion.clone(),
            ..Finding::at(path, index, line, FoundBy::Rule)
        };
        match &self.line {
            _ if self.paths.as_ref().is_some_and(|it| !it.is_match(path)) => Vec::new(),
            None => vec![finding((0, path))],
            // A quote could give away a secret that no pattern knows.
            Some(_) if is_secret => Vec::new(),
            Some(pattern) => text
                .lines()
                .enumerate()
                .filter(|(_, line)| pattern.is_match(line))
                .map(finding)
                .collect(),
        }
    }
}
