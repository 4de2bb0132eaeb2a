//! Reviews by a scripted model.

mod formats;
mod proofs;
mod reading;

use devcrew_engine::chat::scripted::ScriptedModel;

use super::*;

fn entry(citation: &str, problem: &str, severity: &str) -> String {
    format!(
        "Code: {citation}\nProblem: {problem}\nCategory: bug\nSeverity: {severity}\nFix: `mend()`"
    )
}

/// A model that gives `entries` as its review, and as the verifier stands by each.
fn insisting(entries: &[String]) -> ScriptedModel {
    let looks = ["B", "A"].repeat(entries.len()).into_iter().map(String::from);
    ScriptedModel::new([entries.join("\n\n")].into_iter().chain(looks))
}

fn lines(report: &ReviewReport) -> Vec<usize> {
    report.findings.iter().map(|finding| finding.line).collect()
}
