//! What an agent is shown before its task: the goal, notes, earlier results and what was gathered.
//! What many tasks share comes first, so that the KV cache keeps it.

use anyhow::{Context, Result, ensure};
use devcrew_engine::chat::{ChatModel, fence};
use devcrew_sandbox::abridge;
use indexmap::IndexMap;

use super::Run;
use super::output::show_file;
use crate::crew::definition::Task;
use crate::event::Host;
use crate::tools::{ProjectFs, notes};
use crate::verify::formats;

impl Run<'_> {
    /// Empty, or ending in a blank line. It takes half of the context at most. `except` is a file
    /// that the prompt shows itself.
    pub fn context_blocks(
        &self,
        task: &Task,
        except: Option<&str>,
        model: &dyn ChatModel,
        host: &Host,
    ) -> Result<String> {
        let mut pieces = IndexMap::new();
        let (goal, handed) = (&self.job.spec.requirement, &self.job.spec.handed);
        let query = if goal.is_empty() {
            task.description.fill(&[]).unwrap_or_default()
        } else {
            goal.clone()
        };
        let recalled = self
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
                format!("The result of the last crew:\n{}", fence::wrap("", handed)),
            );
        }

        let outputs = self.run_store.borrow().state.outputs.clone();
        let is_wanted = |name: &String| task.context.as_ref().is_none_or(|it| it.contains(name));
        for (index, output) in outputs.iter().enumerate().filter(|(_, it)| is_wanted(&it.task)) {
            let code: Vec<_> =
                output.files.iter().filter(|(path, _)| !formats::is_prose(path)).collect();
            for (path, text) in code.iter().filter(|(path, _)| Some(path.as_str()) != except) {
                pieces.insert(
                    path.to_string(),
                    show_file(path, &self.read(path).unwrap_or(text.to_string())),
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
        for (index, (call, result)) in task.gather.iter().zip(self.gather(task, host)?).enumerate()
        {
            pieces.insert(
                format!("{} (call {})", call.name, index + 1),
                format!("From {}:\n{}", call.name, fence::wrap("", &result)),
            );
        }
        fit(pieces, model, host)
    }

    /// The results of the task's `gather`. A failure is no material, so it ends the run.
    pub fn gather(&self, task: &Task, host: &Host) -> Result<Vec<String>> {
        if task.gather.is_empty() {
            return Ok(Vec::new());
        }
        let toolbox = self.whole_toolbox(self.crew.member_for(task), host)?;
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

    /// The goal and the [material](Self::material).
    pub fn preface(
        &self,
        task: &Task,
        except: Option<&str>,
        model: &dyn ChatModel,
        host: &Host,
    ) -> Result<String> {
        let goal = &self.crew.goal;
        let goal = if goal.is_empty() { String::new() } else { format!("Goal: {goal}\n\n") };
        Ok(goal + &self.context_blocks(task, except, model, host)?)
    }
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
