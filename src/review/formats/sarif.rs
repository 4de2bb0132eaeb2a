//! A report as SARIF, for code scanning.

use clap::ValueEnum;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use crate::review::{Category, Finding, Report, Severity};

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

impl Report {
    /// SARIF 2.1.0, with a rule for each category.
    pub fn sarif(&self) -> Value {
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
                    "rules": Category::value_variants().iter().map(|it| json!({"id": it})).collect::<Value>(),
                }},
                "invocations": [{
                    "executionSuccessful": self.is_complete(),
                    "toolExecutionNotifications": notifications.collect::<Value>(),
                }],
                "columnKind": "unicodeCodePoints",
                "results": self.findings.iter().map(result).collect::<Value>(),
            }],
        })
    }
}

fn result(finding: &Finding) -> Value {
    let Finding { line, column, quote, severity, message, suggestion, proof, .. } = finding;
    let file = json!({"uri": uri(&finding.path)});
    let end = column + quote.chars().count();
    let region = json!({"startLine": line, "startColumn": column, "endColumn": end, "snippet": {"text": quote}});
    let proof = proof.as_ref().map(|it| format!("\nReproduced: {}\n{}", it.input, it.result));
    let mut result = json!({
        "ruleId": finding.category,
        "level": match severity {
            Severity::Critical | Severity::High => "error",
            Severity::Medium => "warning",
            Severity::Low => "note",
        },
        "message": sarif_message(&format!("{message}{}\nFix: {suggestion}", proof.unwrap_or_default())),
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
        "rank": (finding.confidence * 100.0).round(),
        "properties": {"severity": severity, "foundBy": finding.found_by},
    });
    // Further lines would need the file's own indentation and line ends.
    if let Some(fix) = finding.fix.as_ref().filter(|fix| !fix.contains('\n')) {
        let replacement = json!({"deletedRegion": region, "insertedContent": {"text": fix}});
        result["fixes"] = json!([{"artifactChanges": [{"artifactLocation": file, "replacements": [replacement]}]}]);
    }
    result
}

/// SARIF reads braces as placeholders, and `[text](target)` as a link.
fn sarif_message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

fn uri(path: &str) -> String {
    let absolute = Url::from_file_path(path).map(String::from);
    absolute.unwrap_or_else(|()| utf8_percent_encode(path, ESCAPED_IN_URI).to_string())
}
