//! The forms of a report. Paths, code and the model's words stay text in each.

pub mod change_request;
mod markdown;
mod sarif;
mod terminal;

use devcrew_common::text::counted;

use super::ReviewReport;

impl ReviewReport {
    fn conclusion(&self) -> String {
        let findings = match self.findings.len() {
            0 => "No findings".into(),
            count => counted(count, "finding"),
        };
        let left_out = match self.left_out {
            0 => String::new(),
            count => format!(" Left out as weak or not asked for: {count}."),
        };
        if self.is_complete() {
            format!("{findings} in {}.{left_out}", counted(self.reviewed.len(), "file"))
        } else {
            format!(
                "The review is incomplete: some code was skipped. {findings} in the rest.{left_out}"
            )
        }
    }
}
