//! Reviews by a scripted model.

mod formats;
mod proofs;
mod reading;

use super::*;
use crate::chat::scripted::ScriptedModel;

fn entry(citation: &str, problem: &str, severity: &str) -> String {
    format!(
        "Code: {citation}\nProblem: {problem}\nCategory: bug\nSeverity: {severity}\nFix: `mend()`"
    )
}

/// A model that gives `entries` as its review, and at its second looks stands by each.
fn insisting(entries: &[String]) -> ScriptedModel {
    let looks = ["B", "A"].repeat(entries.len()).into_iter().map(String::from);
    ScriptedModel::new([entries.join("\n\n")].into_iter().chain(looks))
}

fn lines(report: &Report) -> Vec<usize> {
    report.findings.iter().map(|finding| finding.line).collect()
}
