//! The tasks that the program does with no model.

use std::time::Duration;

use anyhow::Result;

use crate::chat::fence;
use crate::crew::change::main_language;
use crate::crew::definition::Task;
use crate::crew::run::Run;
use crate::crew::run::output::{Output, Promises};
use crate::event::{Event, Host};
use crate::text::printable;
use crate::verify::{Evidence, Language, Report, Status, Trial};
use crate::workspace::Files;

/// The syntax of each takes a process.
const MAX_SOURCES: usize = 200;

/// The syntax of the project's code, its own tests, and the task's commands.
pub fn checks(run: &Run, task: &Task, host: &Host) -> Result<Output> {
    host.emit(Event::Agent { role: "Checks".into(), activity: "trying the project".into() });
    let stage = run.stage.borrow();
    let project = &stage.project;
    let mut evidence = Evidence { checks: run.commands_of(task), ..Evidence::default() };
    evidence
        .add_tests_of(project, [main_language(&project.files)].into_iter().chain(Language::all()));
    let mut planned: Vec<_> = project
        .files
        .iter()
        .map(String::as_str)
        .filter(|it| Language::for_path(it).is_some())
        .collect();
    let mut text = task.description.fill(&[])?;
    if planned.len() > MAX_SOURCES {
        text += &format!(
            "\n\nThere are over {MAX_SOURCES} source files, so their syntax was left to the tests."
        );
        planned.clear();
    }
    let files: Files =
        planned.iter().filter_map(|&path| Some((path.into(), project.read(path)?))).collect();
    let trial = Trial {
        stage: &stage,
        evidence: &evidence,
        files: &files,
        planned: &planned,
        time: Duration::MAX,
        host,
    };
    let report = trial.run()?;
    let mut output = Output::default().judged(&report, report.verdict());
    if output.verdict.is_good() {
        output.promises = Promises::new(&files, evidence.checks.clone(), Vec::new());
    }
    output.text =
        format!("{}\n\nVerdict: {}\n\n{}", text.trim_end(), output.finding(), list(&report))
            .trim()
            .into();
    Ok(output)
}

/// Each check as an item, with what it printed if that tells anything.
pub(super) fn list(report: &Report) -> String {
    let mut text = String::new();
    for check in &report.checks {
        text += &match (check.summary(), &check.status) {
            (Some(it), _) => format!("- {}: {it}\n", if it.passed { "ok" } else { "failed" }),
            (_, Status::NotRun(why)) => format!("- not run: {why}\n"),
            _ => String::new(),
        };
        if !check.output.trim().is_empty() {
            text += &format!("\n{}\n\n", fence::wrap("text", &printable(&check.output)));
        }
    }
    text
}

/// The description with earlier results in it, and then what was gathered.
pub fn report(run: &Run, task: &Task, host: &Host) -> Result<Output> {
    let mut values = Vec::new();
    for name in run.crew.tasks.iter().map(|task| &task.name) {
        let outputs = run.outputs_of(name);
        let pages: Vec<_> = outputs.iter().map(Output::page).collect();
        let worst = outputs.iter().max_by_key(|it| it.verdict).map(Output::finding);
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
    let parts = [task.description.fill(&values)?].into_iter().chain(run.gather(task, host)?);
    let parts: Vec<_> =
        parts.map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).collect();
    Ok(Output::of_text(parts.join("\n\n")))
}
