//! The task that splits work into steps, for a later task to take one by one.
//!
//! ```text
//! Step 1: Read the words
//! File: words.py                      only if the task asks for files
//! Why: Everything else needs them.
//! ```

use anyhow::{Context, Result};
use devcrew_engine::chat::{ChatModel, Message, Request, StopReason};
use devcrew_sandbox::relative_path;

use crate::change::literal;
use crate::crew::definition::SYSTEM;
use crate::crew::definition::{DecompositionOptions, Task};
use crate::crew::run::{Run, context};
use crate::crew::state::output::{PlannedStep, TaskOutput};
use crate::event::{Event, Host};

pub fn steps(
    run: &Run,
    task: &Task,
    step_options: &DecompositionOptions,
    host: &Host,
) -> Result<TaskOutput> {
    let member = run.crew.member_for(task).context("steps need an agent")?;
    let mut model = run.meter.model_of(member, host)?;
    let prompt = format!(
        "{}{}\n{}",
        context::preface(run, task, None, &model, host)?,
        member.persona(),
        task.ask(&task.description, &[])?
    );
    for retries in 0..=member.max_retry_limit {
        host.emit(Event::Agent {
            role: member.role.clone(),
            activity: "planning the steps".into(),
        });
        let (temperature, sequence) = model.sampling(retries);
        let messages = vec![Message::system(SYSTEM), Message::user(&prompt)];
        let request = Request {
            messages,
            grammar: Some(grammar(step_options)),
            temperature,
            sequence,
            ..Request::default()
        };
        let reply = model.reply(&request, host)?;
        if let Some(steps) = read(&reply.text).filter(|_| reply.stop == StopReason::Complete) {
            let item = |(number, PlannedStep { title, file, why }): (usize, &PlannedStep)| {
                let file = if file.is_empty() { String::new() } else { format!(" ({file})") };
                format!("{number}. {title}{file}: {why}\n")
            };
            return Ok(TaskOutput {
                text: (1..).zip(&steps).map(item).collect(),
                steps,
                ..TaskOutput::default()
            });
        }
        host.notice(format!("attempt {} did not give whole steps", retries + 1));
    }
    Ok(TaskOutput::failure("no steps came of it; try again, or another model".into()))
}

fn grammar(step_options: &DecompositionOptions) -> String {
    let mut steps = String::new();
    for number in (1..=step_options.most).rev() {
        let gap = if number == 1 { "" } else { r"\n\n" };
        steps = format!(r#"("{gap}Step {number}: " about {steps})"#)
            + if number > step_options.least { "?" } else { "" };
    }
    let file = step_options
        .file
        .as_ref()
        .map(|it| format!(r#""\nFile: " /{}/"#, it.replace(r"\/", "/").replace('/', r"\/")));
    format!(
        r#"start: {steps}
about: {} /[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,160}}/ {} "\nWhy: " /[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,400}}/
"#,
        literal(&step_options.start),
        file.unwrap_or_default()
    )
}

/// Less any step that repeats an earlier one.
fn read(reply: &str) -> Option<Vec<PlannedStep>> {
    let mut steps: Vec<PlannedStep> = Vec::new();
    for paragraph in reply.split("\n\n") {
        let (head, why) = paragraph.split_once(": ")?.1.split_once("\nWhy: ")?;
        let (title, file) = match head.split_once("\nFile: ") {
            Some((title, file)) => (title, relative_path(file).ok()?),
            None => (head, String::new()),
        };
        let title = title.trim().trim_end_matches(['.', ':']);
        if !steps.iter().any(|it| it.file == file && (it.title == title || !file.is_empty())) {
            steps.push(PlannedStep { title: title.into(), file, why: why.trim().into() });
        }
    }
    Some(steps)
}
