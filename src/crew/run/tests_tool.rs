//! The tool that runs a project's own tests, as `check` does.

use super::Run;
use crate::change::criteria_for;
use crate::event::ToolEffect;
use crate::tools::{RUN_TESTS, Tool, ToolResult};
use crate::verify::check_project;

pub fn tool<'a>(run: &'a Run) -> Tool<'a> {
    Tool::new(RUN_TESTS, "Run the project's tests.", &[], ToolEffect::Run, |_, host| {
        let copies = run.folder.copies.borrow();
        let criteria = criteria_for(&copies.project, &[], None, run.job.test_command.as_deref());
        let report = check_project(&copies, &criteria, host)?;
        let (verdict, reason) = report.verdict();
        let counts = report.summaries().into_iter().map(|it| it.to_string());
        let fault = report.faults().next().map(|it| it.describe());
        let lines = [verdict.to_string()].into_iter().chain(counts).chain(fault.or(reason));
        Ok(ToolResult { text: lines.collect::<Vec<_>>().join("\n"), succeeded: verdict.is_good() })
    })
}
