//! A report as terminal text, Markdown and SARIF. Paths, code and the model's words stay text in each.

use std::path::Path;

use console::style;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Category, Finding, Report, Severity};
use crate::chat::fence;
use crate::text::{counted, printable_line};

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

impl Report {
    /// For standard output, in colour if that is a terminal.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for Finding { path, line, quote, severity, category, message, suggestion } in &self.findings
        {
            let label = style(format!("{severity} ({category})")).bold();
            let label = match severity {
                Severity::Critical | Severity::High => label.red(),
                Severity::Medium => label.yellow(),
                Severity::Low => label.cyan(),
            };
            let [path, quote, message, suggestion] =
                [path, quote, message, suggestion].map(|text| printable_line(text));
            let (place, gutter) =
                (style(format!("{path}:{line}:")).bold(), style(format!("{line:>6} |")).dim());
            text +=
                &format!("{place} {label}: {message}\n{gutter} {quote}\n    fix: {suggestion}\n\n");
        }
        for skipped in &self.skipped {
            text += &printable_line(&format!("{}: skipped: {}", skipped.path, skipped.reason));
            text += "\n";
        }
        text + &self.conclusion() + "\n"
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("# Review\n\n{}\n", self.conclusion());
        for Finding { path, line, quote, severity, category, message, suggestion } in &self.findings
        {
            text += &format!(
                "\n## {}: {severity} ({category})\n\n    {}\n\n**Problem:** {}\n\n**Fix:** {}\n",
                code_span(&format!("{path}:{line}")),
                printable_line(quote),
                prose(message),
                prose(suggestion),
            );
        }
        if !self.skipped.is_empty() {
            text += "\n## Skipped\n\n";
        }
        for skipped in &self.skipped {
            text += &format!("- {}: {}\n", code_span(&skipped.path), prose(&skipped.reason));
        }
        text
    }

    /// SARIF 2.1.0, with a rule for each category.
    pub fn sarif(&self) -> Value {
        let results = self.findings.iter().map(|finding| {
            json!({
                "ruleId": finding.category,
                "level": match finding.severity {
                    Severity::Critical | Severity::High => "error",
                    Severity::Medium => "warning",
                    Severity::Low => "note",
                },
                "message": sarif_message(&format!("{}\nFix: {}", finding.message, finding.suggestion)),
                "locations": [{"physicalLocation": {
                    "artifactLocation": {"uri": uri(&finding.path)},
                    "region": {"startLine": finding.line, "snippet": {"text": finding.quote}},
                }}],
                "properties": {"severity": finding.severity},
            })
        });
        let notifications = self.skipped.iter().map(|skipped| {
            json!({
                "level": if skipped.is_gap { "error" } else { "note" },
                "message": sarif_message(&format!("skipped: {}", skipped.reason)),
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri(&skipped.path)}}}],
            })
        });
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {
                    "name": env!("CARGO_PKG_NAME"),
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Category::ALL.map(|category| json!({"id": category})),
                }},
                "invocations": [{
                    "executionSuccessful": self.is_complete(),
                    "toolExecutionNotifications": notifications.collect::<Value>(),
                }],
                "results": results.collect::<Value>(),
            }],
        })
    }

    fn conclusion(&self) -> String {
        let findings = match self.findings.len() {
            0 => "No findings".into(),
            count => counted(count, "finding"),
        };
        if self.is_complete() {
            format!("{findings} in {}.", counted(self.reviewed.len(), "file"))
        } else {
            format!("The review is incomplete: some code was skipped. {findings} in the rest.")
        }
    }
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

/// SARIF reads braces as placeholders, and `[text](target)` as a link.
fn sarif_message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

fn uri(path: &str) -> String {
    let scheme = if Path::new(path).is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_URI))
}
