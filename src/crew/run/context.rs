//! What an agent is shown before its task: the goal, notes, earlier results and what was gathered.
//! What many tasks share comes first, so that the KV cache keeps it.

use anyhow::{Context, Result, ensure};
use devcrew_engine::chat::{ChatModel, Message, ToolCall, fence};
use devcrew_sandbox::abridge;
use indexmap::{IndexMap, IndexSet};

use super::{Run, toolset};
use crate::change::locate::mentions;
use crate::crew::definition::Task;
use crate::crew::state::output::show_file;
use crate::event::Host;
use crate::tools::{FILE_PATH, FILE_READ, ProjectReader, Toolbox, notes};
use crate::verify::formats;

const CONVENTIONS: &str = "AGENTS.md";
/// The files of one message may take one part in this many of the context.
const FILES_SHARE: usize = 4;

/// Empty, or ending in a blank line. It takes half of the context at most. `except` is a file
/// that the prompt shows itself.
pub fn blocks(
    run: &Run,
    task: &Task,
    except: Option<&str>,
    model: &dyn ChatModel,
    host: &Host,
) -> Result<String> {
    let mut pieces = IndexMap::from_iter(conventions(run).map(|it| (CONVENTIONS.to_owned(), it)));
    let (goal, handed) = (&run.job.spec.requirement, &run.job.spec.handed);
    let query =
        if goal.is_empty() { task.description.fill(&[]).unwrap_or_default() } else { goal.clone() };
    let recalled = run
        .job
        .capabilities
        .memory
        .as_ref()
        .map(|it| it.recall(&query, notes::RECALLED, host))
        .transpose()?;
    if let Some(recalled) = recalled.filter(|notes| !notes.is_empty()) {
        host.detail(format!("recalled:\n{}", notes::list(&recalled)));
        pieces.insert(
            "the notes".to_owned(),
            format!("Notes on this project:\n{}", notes::list(&recalled)),
        );
    }
    if !handed.is_empty() && task.context.is_none() {
        pieces.insert(
            "the last crew's result".into(),
            format!("What came before:\n{}", fence::wrap("", handed)),
        );
    }

    if !run.job.spec.hints.is_empty() {
        pieces.insert(
            "the hints".into(),
            format!("Hints from the user:\n{}", run.job.spec.hints.join("\n")),
        );
    }

    let outputs = run.folder.store.borrow().state.outputs.clone();
    let is_wanted = |name: &String| task.context.as_ref().is_none_or(|it| it.contains(name));
    for (index, output) in outputs.iter().enumerate().filter(|(_, it)| is_wanted(&it.task)) {
        let code: Vec<_> =
            output.files.iter().filter(|(path, _)| !formats::is_prose(path)).collect();
        for (path, text) in code.iter().filter(|(path, _)| Some(path.as_str()) != except) {
            pieces.insert(
                path.to_string(),
                show_file(path, &run.folder.read(path).unwrap_or(text.to_string())),
            );
        }
        if code.is_empty() && !output.text.is_empty() {
            let text = format!(
                "The result of the task {}:\n{}",
                output.task,
                fence::wrap("", &output.text)
            );
            pieces.insert(format!("{} (result {})", output.task, index + 1), text);
        }
    }
    for (index, (call, result)) in task.gather.iter().zip(gather(run, task, host)?).enumerate() {
        pieces.insert(
            format!("{} (call {})", call.name, index + 1),
            format!("From {}:\n{}", call.name, fence::wrap("", &result)),
        );
    }
    fit(pieces, model, host)
}

/// The results of the task's `gather`. A failure is no material, so it ends the run.
pub fn gather(run: &Run, task: &Task, host: &Host) -> Result<Vec<String>> {
    if task.gather.is_empty() {
        return Ok(Vec::new());
    }
    let toolbox = toolset::whole_toolbox(run, run.crew.member_for(task), host)?;
    let make = |call| {
        let result = toolbox.try_call(call, host)?;
        ensure!(result.succeeded, "{}", result.text);
        Ok(result.text)
    };
    task.gather
        .iter()
        .map(make)
        .collect::<Result<_>>()
        .with_context(|| format!("the task {} cannot start", task.name))
}

/// The goal and the [`blocks`].
pub fn preface(
    run: &Run,
    task: &Task,
    except: Option<&str>,
    model: &dyn ChatModel,
    host: &Host,
) -> Result<String> {
    let goal = &run.crew.goal;
    let goal = if goal.is_empty() { String::new() } else { format!("Goal: {goal}\n\n") };
    Ok(goal + &blocks(run, task, except, model, host)?)
}

/// The project's own, if it has any. They are only words in a prompt, and can allow nothing.
pub fn conventions(run: &Run) -> Option<String> {
    let project = &run.folder.copies.borrow().project;
    let text =
        project.read(project.files.iter().find(|it| it.eq_ignore_ascii_case(CONVENTIONS))?)?;
    Some(format!("Follow the project's conventions:\n{}", fence::wrap("markdown", &text)))
}

/// The files that a message in a conversation names, for an agent with those tools, that model and that
/// history. Empty, or ending in a blank line. Also says whether the agent has then seen them all.
pub fn named_files(
    run: &Run,
    message: &str,
    (toolbox, model, history): (&Toolbox, &dyn ChatModel, &[Message]),
    host: &Host,
) -> Result<(String, bool)> {
    let named = mentions::files_in(message, &run.folder.copies.borrow().project)
        .into_iter()
        .map(|(path, _)| path);
    let named: IndexSet<_> =
        named.chain(run.job.spec.paths.clone()).filter(|_| run.session.turn.is_some()).collect();
    if toolbox.specs().iter().all(|tool| tool.name != FILE_READ) {
        return Ok((String::new(), named.is_empty()));
    }
    let (mut files, mut room, mut has_all) = (String::new(), model.context() / FILES_SHARE, true);
    for path in named {
        let arguments = [(FILE_PATH.into(), path.clone().into())].into_iter().collect();
        let read = toolbox.call(&ToolCall { name: FILE_READ.into(), arguments }, host)?;
        let shown = show_file(&path, &read.text) + "\n\n";
        if !read.succeeded || history.iter().any(|it| it.content.contains(&shown)) {
            continue;
        }
        match room.checked_sub(model.count_tokens(&shown)?) {
            Some(left) => (files, room) = (files + &shown, left),
            None => {
                has_all = false;
                host.notice(format!("{path} is not shown to the agent, being too long for the context; it can read a range of lines"));
            }
        }
    }
    Ok((files, has_all))
}

/// Short pieces stay whole, and the long ones share what room is left.
fn fit(mut pieces: IndexMap<String, String>, model: &dyn ChatModel, host: &Host) -> Result<String> {
    let sizes =
        pieces.values().enumerate().map(|(index, text)| Ok((model.count_tokens(text)?, index)));
    let mut sizes = sizes.collect::<Result<Vec<_>>>()?;
    sizes.sort();
    let mut room = model.context() / 2;
    for (done, &(tokens, index)) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - done);
        if let Some((name, text)) = pieces.get_index_mut(index).filter(|_| tokens > share) {
            host.notice(format!("the context is full, so the middle of {name} is left out; raise --context, or narrow the task's `context`"));
            *text = abridge(text, text.chars().count() * share / tokens);
        }
        room -= tokens.min(share);
    }
    Ok(pieces.values().map(|text| format!("{}\n\n", text.trim_end())).collect())
}
