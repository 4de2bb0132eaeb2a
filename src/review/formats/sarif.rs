//! A report as SARIF, for code scanning.

use clap::ValueEnum;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use crate::review::{Category, Finding, ReviewReport, Severity};
use crate::secrets::MASK;

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

impl ReviewReport {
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
                    "rules": Category::value_variants().iter().map(rule).collect::<Value>(),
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

/// GitHub requires all three texts.
fn rule(category: &Category) -> Value {
    let (title, about) = match category {
        Category::Bug => ("Bug", "The code does not parse, crashes or gives a wrong result."),
        Category::Security => ("Security hole", "The code holds a secret, or helps an attacker."),
        Category::Performance => ("Slow code", "The code is needlessly slow."),
        Category::Style => ("Poor style", "The code is harder to read than it need be."),
        Category::Refactoring => ("Poor structure", "The code would be better arranged otherwise."),
    };
    let help = format!(
        "{about} The result's message says why, and how to fix it. One that was found by the model \
         or by surprisal analysis is an opinion, unless it was reproduced."
    );
    json!({
        "id": category,
        "shortDescription": {"text": title},
        "fullDescription": {"text": about},
        "help": {"text": help},
    })
}

fn result(finding: &Finding) -> Value {
    let Finding { line, column, quote, severity, message, suggestion, proof, .. } = finding;
    let file = json!({"uri": uri(&finding.path)});
    let end = column + quote.chars().count();
    let region = json!({"startLine": line, "startColumn": column, "endLine": line, "endColumn": end, "snippet": {"text": quote}});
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
    // Further lines would need the file's own indentation and line ends, and a mask is not as long
    // as its secret.
    let is_exact = |fix: &&String| !fix.contains('\n') && !quote.contains(MASK);
    if let Some(fix) = finding.fix.as_ref().filter(is_exact) {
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
