//! The form that the model fills in for one part: its grammar, and reading it back.
//!
//! ```text
//! Code: `total += 1`
//! After: `for item in items:`       only for a line that occurs more than once
//! Problem: It counts the items instead of adding them.
//! Category: bug
//! Severity: high
//! Fix: Add `item`.
//! ```
//!
//! The problem comes before the severity so that the model judges what it has just said.

use std::collections::{BTreeMap, HashMap};

use super::parts::Part;
use super::{Category, Finding, Severity};
use crate::text::printable_json;

pub const MAX_FINDINGS: usize = 8;
pub const NOTHING: &str = "No problems found.";
/// Lets a model that has begun another paragraph end without inventing a finding.
const NO_MORE: &str = "No other problems found.";
/// A longer line is quoted by its start.
const QUOTE_CHARS: usize = 160;
const SENTENCE_CHARS: usize = 300;

pub struct Form<'a> {
    path: &'a str,
    /// Each way to begin a finding, with the number and the text of the line that it means.
    pub citations: BTreeMap<String, (usize, &'a str)>,
}

impl<'a> Form<'a> {
    pub fn new(path: &'a str, part: &Part<'a>) -> Self {
        let quotes: Vec<(usize, &str)> = (part.offset + 1..)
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
            citations.insert(citation, (line, quote));
        }
        Self { path, citations }
    }

    pub fn grammar(&self, max_findings: usize) -> String {
        let citations = any_of(self.citations.keys().map(|text| format!("{text}\nProblem: ")));
        let (categories, severities) = (any_of(Category::ALL), any_of(Severity::ALL));
        let (more, rest) = (max_findings - 1, SENTENCE_CHARS - 1);
        format!(
            r#"start: "{NOTHING}" | finding ("\n\n" finding){{0,{more}}} ("\n\n" "{NO_MORE}")?
finding: CITATION SENTENCE "\nCategory: " CATEGORY "\nSeverity: " SEVERITY "\nFix: " SENTENCE
SENTENCE: /[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,{rest}}}/
CATEGORY: {categories}
SEVERITY: {severities}
CITATION: {citations}
"#
        )
    }

    /// The findings in a reply. The last paragraph of one that is not `complete` is left out.
    pub fn read(&self, reply: &str, complete: bool) -> Vec<Finding> {
        let mut paragraphs: Vec<&str> = reply.split("\n\n").collect();
        if !complete {
            paragraphs.pop();
        }
        paragraphs.into_iter().filter_map(|paragraph| self.finding(paragraph)).collect()
    }

    fn finding(&self, paragraph: &str) -> Option<Finding> {
        let (citation, rest) = paragraph.split_once("\nProblem: ")?;
        let (message, rest) = rest.split_once("\nCategory: ")?;
        let (category, rest) = rest.split_once("\nSeverity: ")?;
        let (severity, suggestion) = rest.split_once("\nFix: ")?;
        let &(line, quote) = self.citations.get(citation)?;
        Some(Finding {
            path: self.path.into(),
            line,
            quote: quote.into(),
            severity: Severity::ALL.into_iter().find(|known| known.to_string() == severity)?,
            category: Category::ALL.into_iter().find(|known| known.to_string() == category)?,
            message: sentence(message),
            suggestion: sentence(suggestion),
        })
    }
}

/// Whether the model has begun to give a finding that it gave before, word for word. That is how
/// a small model ends its list, and the copies would only be merged.
pub fn starts_over(reply: &str) -> bool {
    let Some((earlier, last)) = reply.rsplit_once("\n\n") else { return false };
    last.find("\nCategory:").is_some_and(|end| earlier.contains(&last[..=end]))
}

fn quote(line: &str) -> &str {
    let line = line.trim();
    line.char_indices().nth(QUOTE_CHARS).map_or(line, |(end, _)| line[..end].trim_end())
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
