//! The tasks that the program does with no model.

use anyhow::Result;
use devcrew_common::text::printable;
use devcrew_engine::chat::fence;
use devcrew_sandbox::Files;

use crate::change::criteria_for;
use crate::crew::definition::Task;
use crate::crew::run::{Run, context};
use crate::crew::state::output::{RegressionChecks, TaskOutput};
use crate::event::{Event, Host};
use crate::verify::{AcceptanceCriteria, CheckReport, CheckStatus, Language, check_project};

/// Later tasks check the syntax of each again, which takes a process.
const MAX_PROMISED: usize = 200;

/// The syntax of the project's code, its own tests, and the task's commands.
pub fn checks(run: &Run, task: &Task, host: &Host) -> Result<TaskOutput> {
    host.emit(Event::Agent { role: "Checks".into(), activity: "trying the project".into() });
    let copies = run.folder.copies.borrow();
    let project = &copies.project;
    let found = criteria_for(project, &[], None, run.job.test_command.as_deref());
    let evidence = AcceptanceCriteria { checks: run.commands_of(task), ..found };
    let report = check_project(&copies, &evidence, host)?;
    let mut output = TaskOutput::default().judged(&report, report.verdict());
    if output.verdict.is_good() {
        let mut code: Vec<_> =
            project.files.iter().filter(|it| Language::for_path(it).is_some()).collect();
        if code.len() > MAX_PROMISED {
            code.clear();
        }
        let files: Files =
            code.into_iter().filter_map(|it| Some((it.clone(), project.read(it)?))).collect();
        output.regression_checks =
            RegressionChecks::new(&files, evidence.checks.clone(), Vec::new());
    }
    let text = task.description.fill(&[])?;
    output.text =
        format!("{}\n\nVerdict: {}\n\n{}", text.trim_end(), output.finding(), list(&report))
            .trim()
            .into();
    Ok(output)
}

/// Each check as an item, with what it printed if that tells anything.
pub(super) fn list(report: &CheckReport) -> String {
    let mut text = String::new();
    for check in &report.checks {
        text += &match (check.summary(), &check.status) {
            (Some(it), _) => format!("- {}: {it}\n", if it.passed { "ok" } else { "failed" }),
            (_, CheckStatus::NotRun(why)) => format!("- not run: {why}\n"),
            _ => String::new(),
        };
        if !check.output.trim().is_empty() {
            text += &format!("\n{}\n\n", fence::wrap("text", &printable(&check.output)));
        }
    }
    text
}

/// The description with earlier results in it, and then what was gathered.
pub fn report(run: &Run, task: &Task, host: &Host) -> Result<TaskOutput> {
    let mut values = Vec::new();
    for name in run.crew.tasks.iter().map(|task| &task.name) {
        let outputs = run.outputs_of(name);
        let pages: Vec<_> = outputs.iter().map(TaskOutput::page).collect();
        let worst = outputs.iter().max_by_key(|it| it.verdict).map(TaskOutput::finding);
        let diff: String = outputs.iter().map(|it| it.diff.as_str()).collect();
        values.extend([
            (name.clone(), pages.join("\n").trim_end().to_owned()),
            (format!("{name}-verdict"), worst.unwrap_or_default()),
            (
                format!("{name}-diff"),
                if diff.is_empty() {
                    "Nothing changed.".into()
                } else {
                    fence::wrap("diff", &diff)
                },
            ),
        ]);
    }
    let values: Vec<_> = values.iter().map(|(name, value)| (&**name, &**value)).collect();
    let parts =
        [task.description.fill(&values)?].into_iter().chain(context::gather(run, task, host)?);
    let parts: Vec<_> =
        parts.map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).collect();
    Ok(TaskOutput::of_text(parts.join("\n\n")))
}
