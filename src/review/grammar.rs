//! The form that the model fills in for one part: its grammar, and reading it back.
//!
//! ```text
//! Code: `total += 1`
//! After: `for item in items:`       only for a line that occurs more than once
//! Problem: It counts the items instead of adding them.
//! Category: bug
//! Severity: high
//! Fix: `total += item`              up to four such lines
//! ```
//!
//! The problem comes before the severity so that the model judges what it has just said.

use std::collections::{BTreeMap, HashMap};

use clap::ValueEnum;
use devcrew_common::text::printable_json;
use devcrew_engine::chat::{Reply, StopReason};

use super::chunks::Chunk;
use super::finding::quote;
use super::verifier::UnverifiedFinding;
use super::{Category, Finding, FoundBy, Severity};

pub const MAX_FINDINGS: usize = 8;
pub const NOTHING: &str = "No problems found.";
/// Lets a model that has begun another paragraph end without inventing a finding.
const NO_MORE: &str = "No other problems found.";
const FIX_LINES: usize = 4;
const FIX_CHARS: usize = 240;
const SENTENCE_CHARS: usize = 300;

pub struct FindingGrammar<'a> {
    part: &'a Chunk<'a>,
    /// Each way to begin a finding, with the line of the part that it means.
    pub citations: BTreeMap<String, usize>,
}

impl<'a> FindingGrammar<'a> {
    pub fn new(part: &'a Chunk) -> Self {
        let quotes: Vec<(usize, &str)> = (0..)
            .zip(part.lines.iter().map(|line| quote(line)))
            .filter(|(_, quote)| !quote.is_empty())
            .collect();
        let mut occurrences = HashMap::<&str, usize>::new();
        for (_, quote) in &quotes {
            *occurrences.entry(quote).or_default() += 1;
        }

        // The model sees no line numbers, so it tells equal lines apart by the nearest line above
        // that is unique, and then by counting.
        let mut landmark = "the start".to_owned();
        let mut since_landmark = HashMap::<&str, usize>::new();
        let mut citations = BTreeMap::new();
        for (line, quote) in quotes {
            let citation = if occurrences[quote] == 1 {
                landmark = format!("`{quote}`");
                since_landmark.clear();
                format!("Code: `{quote}`")
            } else {
                match *since_landmark.entry(quote).and_modify(|count| *count += 1).or_insert(1) {
                    1 => format!("Code: `{quote}`\nAfter: {landmark}"),
                    nth => format!("Code: `{quote}`\nAfter: {landmark}, occurrence {nth}"),
                }
            };
            if part.open.binary_search(&line).is_ok() {
                citations.insert(citation, line);
            }
        }
        Self { part, citations }
    }

    pub fn grammar(&self, max_findings: usize) -> String {
        let more = max_findings - 1;
        self.rules(&format!(
            r#""{NOTHING}" | finding ("\n\n" finding){{0,{more}}} ("\n\n" "{NO_MORE}")?"#
        ))
    }

    /// For a fault that is known to be there.
    pub fn grammar_of_one(&self) -> String {
        self.rules(r#"finding "\n\n"?"#)
    }

    fn rules(&self, start: &str) -> String {
        let citations = any_of(self.citations.keys().map(|text| format!("{text}\nProblem: ")));
        let (categories, severities) =
            (any_of(Category::value_variants()), any_of(Severity::value_variants()));
        // Or the model would go on in prose after the code.
        let tick = if self.part.lines.iter().any(|line| line.contains('`')) { "" } else { "`" };
        let (rest, more) = (SENTENCE_CHARS - 1, FIX_LINES - 1);
        format!(
            r#"start: {start}
finding: CITATION SENTENCE "\nCategory: " CATEGORY "\nSeverity: " SEVERITY "\nFix: " CODE ("\n" CODE){{0,{more}}}
SENTENCE: /[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,{rest}}}/
CODE: /`[^\x00-\x08\x0A-\x1F\x7F{tick}]{{0,{FIX_CHARS}}}`/
CATEGORY: {categories}
SEVERITY: {severities}
CITATION: {citations}
"#
        )
    }

    /// What a reply claims, less the last paragraph of one that is not complete. The confidence of
    /// each is how likely the model was to cite its line, or none if its fix changes nothing.
    pub fn read(&self, reply: &Reply) -> Vec<UnverifiedFinding> {
        let mut paragraphs: Vec<&str> = reply.text.split("\n\n").collect();
        if reply.stop != StopReason::Complete {
            paragraphs.pop();
        }
        paragraphs.into_iter().filter_map(|paragraph| self.claim(paragraph, reply)).collect()
    }

    fn claim(&self, paragraph: &str, reply: &Reply) -> Option<UnverifiedFinding> {
        let (citation, rest) = paragraph.split_once("\nProblem: ")?;
        let (message, rest) = rest.split_once("\nCategory: ")?;
        let (category, rest) = rest.split_once("\nSeverity: ")?;
        let (severity, fix) = rest.split_once("\nFix: ")?;
        let (part, &index) = (self.part, self.citations.get(citation)?);
        let (code, start) = (code(fix)?, paragraph.as_ptr().addr() - reply.text.as_ptr().addr());
        let is_idle = code.split_whitespace().eq(quote(part.lines[index]).split_whitespace());
        let finding = Finding {
            severity: Severity::from_str(severity, false).ok()?,
            category: Category::from_str(category, false).ok()?,
            message: sentence(message),
            confidence: if is_idle { 0.0 } else { reply.chance(start..start + citation.len()) },
            ..Finding::at(part.path, part.offset + index, part.lines[index], FoundBy::Model)
        };
        Some(UnverifiedFinding { finding: finding.with_fix(&code), code })
    }
}

/// The lines of a fix without their backticks, and without the indentation of the first.
fn code(fix: &str) -> Option<String> {
    let lines = fix.lines().map(|line| line.strip_prefix('`')?.strip_suffix('`'));
    let lines: Vec<_> = lines.collect::<Option<_>>()?;
    let first = lines.first()?;
    let indentation = &first[..first.len() - first.trim_start().len()];
    let lines = lines.iter().map(|line| line.strip_prefix(indentation).unwrap_or(line).trim_end());
    Some(lines.collect::<Vec<_>>().join("\n"))
}

/// Whether the model has begun to give a finding that it gave before, word for word. That is how
/// a small model ends its list, and the copies would only be merged.
pub fn starts_over(reply: &str) -> bool {
    let Some((earlier, last)) = reply.rsplit_once("\n\n") else { return false };
    last.find("\nCategory:").is_some_and(|end| earlier.contains(&last[..=end]))
}

/// Marks a sentence that the grammar's limit cut short.
fn sentence(text: &str) -> String {
    let cut = text.chars().count() == SENTENCE_CHARS;
    format!("{}{}", text.trim_end(), if cut { "…" } else { "" })
}

/// A choice among literals, which Lark writes as JSON strings.
fn any_of(texts: impl IntoIterator<Item = impl ToString>) -> String {
    let json = |text: String| serde_json::Value::from(text).to_string();
    let literals: Vec<String> = texts.into_iter().map(|text| json(text.to_string())).collect();
    printable_json(&literals.join(" | ")).into_owned()
}
