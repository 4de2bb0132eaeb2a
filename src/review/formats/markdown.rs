//! A report as Markdown.

use devcrew_common::text::{printable, printable_line};
use devcrew_engine::chat::fence;
use indexmap::IndexSet;

use crate::review::{Finding, ReviewReport};

impl ReviewReport {
    pub fn markdown(&self) -> String {
        self.page("Review", &self.findings.iter().map(|it| section(it, "##")).collect::<String>())
    }

    /// With each finding under the heading that `sorted` gives at its index. One of `headings` that
    /// has none says so.
    pub fn markdown_by(&self, title: &str, headings: &[String], sorted: &[&str]) -> String {
        let all: IndexSet<_> =
            headings.iter().map(String::as_str).chain(sorted.iter().copied()).collect();
        let chapter = |heading: &str| {
            let own = self.findings.iter().zip(sorted).filter(|(_, it)| **it == heading);
            let sections: String = own.map(|(finding, _)| section(finding, "###")).collect();
            let body = match sections.is_empty() {
                true if self.is_complete() => "\nNothing found.\n",
                true => "\nThe review is incomplete, and found nothing in the part that it read.\n",
                false => &sections,
            };
            format!("\n## {}\n{body}", prose(heading))
        };
        self.page(&prose(title), &all.into_iter().map(chapter).collect::<String>())
    }

    fn page(&self, title: &str, body: &str) -> String {
        let mut text = format!("# {title}\n\n{}\n{body}", self.conclusion());
        if !self.skipped.is_empty() {
            text += "\n## Skipped\n\n";
        }
        for skipped in &self.skipped {
            text += &format!("- {}: {}\n", code_span(&skipped.path), prose(&skipped.reason));
        }
        text
    }
}

fn section(finding: &Finding, level: &str) -> String {
    let Finding { path, line, quote, severity, category, message, suggestion, proof, .. } = finding;
    let proof = proof.as_ref().map(|proof| {
        let text = format!("{}\n{}", proof.input, proof.result);
        format!("**Reproduced:**\n\n{}\n\n", fence::wrap("text", &printable(&text)))
    });
    format!(
        "\n{level} {}: {severity} ({category})\n\n    {}\n\n**Problem:** {}\n\n{}**Fix:** {}\n",
        code_span(&format!("{path}:{line}")),
        printable_line(quote),
        prose(message),
        proof.unwrap_or_default(),
        prose(suggestion),
    )
}

fn code_span(text: &str) -> String {
    let ticks = "`".repeat(fence::longest_run(text) + 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{}{space}{ticks}", printable_line(text))
}

/// Escapes all Markdown and HTML but plain code spans, which models use well.
fn prose(text: &str) -> String {
    let text = printable_line(text);
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let mut in_span = false;
    let mut escaped = String::new();
    for character in text.chars() {
        if has_spans && character == '`' {
            in_span = !in_span;
        } else if !in_span && r"\`*_[]<>&~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
