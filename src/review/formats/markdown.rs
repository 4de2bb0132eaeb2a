//! A report as Markdown.

use crate::chat::fence;
use crate::review::{Finding, Report};
use crate::text::{printable, printable_line};

impl Report {
    pub fn markdown(&self) -> String {
        let mut text = format!("# Review\n\n{}\n", self.conclusion());
        text.extend(self.findings.iter().map(section));
        if !self.skipped.is_empty() {
            text += "\n## Skipped\n\n";
        }
        for skipped in &self.skipped {
            text += &format!("- {}: {}\n", code_span(&skipped.path), prose(&skipped.reason));
        }
        text
    }
}

fn section(finding: &Finding) -> String {
    let Finding { path, line, quote, severity, category, message, suggestion, proof, .. } = finding;
    let proof = proof.as_ref().map(|proof| {
        let text = format!("{}\n{}", proof.input, proof.result);
        format!("**Reproduced:**\n\n{}\n\n", fence::wrap("text", &printable(&text)))
    });
    format!(
        "\n## {}: {severity} ({category})\n\n    {}\n\n**Problem:** {}\n\n{}**Fix:** {}\n",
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
