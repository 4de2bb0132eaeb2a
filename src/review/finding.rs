//! One thing that is wrong, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::secrets::MASK;

/// A longer line is quoted by its start.
const QUOTE_CHARS: usize = 160;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub path: String,
    /// Where the quote starts, each counted from 1.
    pub line: usize,
    pub column: usize,
    /// That line without its indentation, or the start of a long one.
    pub quote: String,
    pub severity: Severity,
    pub category: Category,
    pub message: String,
    /// What to do, in words.
    pub suggestion: String,
    /// The lines that would take the quote's place, less its indentation. Empty to remove it.
    pub fix: Option<String>,
    /// From 0 to 1. What code found has 1.
    pub confidence: f32,
    pub found_by: FoundBy,
    pub proof: Option<Proof>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FoundBy {
    /// The model's reply.
    Model,
    /// Its probabilities for the code itself.
    #[serde(rename = "proofreading")]
    Surprisal,
    Parser,
    Pattern,
    /// A rule in a crew's file.
    Rule,
    Running,
}

/// What was run, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub input: String,
    pub result: String,
}

impl Default for Finding {
    fn default() -> Self {
        Self {
            path: String::new(),
            line: 1,
            column: 1,
            quote: String::new(),
            severity: Severity::High,
            category: Category::Bug,
            message: String::new(),
            suggestion: String::new(),
            fix: None,
            confidence: 1.0,
            found_by: FoundBy::Model,
            proof: None,
        }
    }
}

impl Finding {
    /// A serious bug in `line`, which is at `index` among those of the file.
    pub fn at(path: &str, index: usize, line: &str, found_by: FoundBy) -> Self {
        let column = 1 + line.chars().take_while(|it| it.is_whitespace()).count();
        let (path, quote) = (path.into(), quote(line).into());
        Self { path, line: index + 1, column, quote, found_by, ..Self::default() }
    }

    /// Proposes `code` for the line. That is no edit to apply where a part of the line is not shown.
    pub fn with_fix(self, code: &str) -> Self {
        let spans: Vec<_> = code.lines().map(|line| format!("`{}`", line.trim())).collect();
        let suggestion = match code {
            "" => "Remove the line.".into(),
            _ => format!("Replace the line with {}.", spans.join(", then ")),
        };
        let is_whole = self.quote.chars().count() < QUOTE_CHARS - 1 && !code.contains(MASK);
        Self { suggestion, fix: is_whole.then(|| code.into()), ..self }
    }

    /// Some findings, for a prompt.
    pub fn list<'a>(findings: impl Iterator<Item = &'a Self>) -> String {
        let item = |it: &Self| format!("- `{}`: {} {}", it.quote, it.message, it.suggestion);
        findings.map(item).collect::<Vec<_>>().join("\n")
    }

    /// The file's `text` with the fix made.
    pub fn apply(&self, text: &str) -> Option<String> {
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let indentation: String = lines.get(self.line - 1)?.chars().take(self.column - 1).collect();
        let indented = self.fix.as_ref()?.lines().map(|line| format!("{indentation}{line}\n"));
        let code: String = indented.collect();
        lines[self.line - 1] = &code;
        Some(lines.concat())
    }

    pub fn is_opinion(&self) -> bool {
        matches!(self.found_by, FoundBy::Model | FoundBy::Surprisal) && self.proof.is_none()
    }
}

pub fn quote(line: &str) -> &str {
    let line = line.trim();
    line.char_indices().nth(QUOTE_CHARS).map_or(line, |(end, _)| line[..end].trim_end())
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Bug,
    Security,
    Performance,
    Style,
    Refactoring,
}

impl fmt::Display for Category {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
