//! What may follow an answer: its explanation, and notes made of it.

use anyhow::Result;
use devcrew_engine::chat::{Message, ToolCall, fence};
use devcrew_sandbox::unified_diff;
use serde_json::Map;

use super::TextTaskRunner;
use super::validation::CheckedAnswer;
use crate::agent::{Agent, TextTask};
use crate::crew::definition::SYSTEM;
use crate::crew::run::toolset;
use crate::crew::state::output::{TaskOutput, show_file};
use crate::crew::task_kinds::without_model;
use crate::outcome::Verdict;
use crate::tools::{Toolbox, notes};
use crate::verify::CheckKind;

const MAX_EXPLANATION_TOKENS: usize = 400;

impl TextTaskRunner<'_, '_> {
    /// What was added, how it was checked, and the agent's word on what to look at.
    pub(super) fn lesson(&mut self, best: &CheckedAnswer, explain: &str) -> Result<String> {
        let added = match (self.code(), &self.old) {
            (Some(_), Some(old)) if *old == best.text => {
                return Ok("The code had this already.".into());
            }
            (Some(path), Some(old)) => {
                fence::wrap("diff", &unified_diff(path, Some(old), &best.text))
            }
            (Some(path), None) => show_file(path, &best.text),
            (None, _) => best.text.clone(),
        };
        let mut checks = without_model::list(&best.report);
        let was_started = best.report.checks.iter().any(|it| it.kind == CheckKind::StartUp);
        if self.text_options.must_start && !was_started && !best.report.has_fault() {
            checks += "- It could not be run to its end here, where it has no input, so try it yourself.\n";
        }
        let mut lesson = format!("{added}\n\nCheck:\n\n{}", checks.trim_end());
        let (toolbox, prompt) =
            (Toolbox::default(), &format!("{}\n\n{}\n{explain}", lesson, self.member.persona()));
        let task = TextTask {
            prompt,
            is_one_paragraph: true,
            max_tokens: Some(MAX_EXPLANATION_TOKENS),
            ..TextTask::default()
        };
        match Agent::new(&mut self.model, &toolbox, self.host)
            .write_text(&[Message::system(SYSTEM)], &task)?
        {
            Ok(words) => lesson += &format!("\n\nWhat to look at: {words}"),
            Err(why) => self.host.notice(format!("this step has no explanation: {why}")),
        }
        Ok(lesson)
    }

    /// Each item of the answer's list, or else each line, as the agent's own call.
    pub(super) fn remember(&self, output: &mut TaskOutput) -> Result<()> {
        if self.run.job.capabilities.memory.is_none() {
            self.host.notice("memory is off, so the notes are kept only in the run's record");
            return Ok(());
        }
        let lines = output.text.lines().map(str::trim).filter(|line| !line.is_empty());
        let items: Vec<_> = lines.clone().filter_map(list_item).collect();
        let toolbox = toolset::whole_toolbox(self.run, Some(self.member), self.host)?;
        for note in if items.is_empty() { lines.collect() } else { items } {
            let call = ToolCall {
                name: notes::REMEMBER.into(),
                arguments: Map::from_iter([("note".into(), note.into())]),
            };
            let result = toolbox.call(&call, self.host)?;
            if !result.succeeded {
                (output.verdict, output.reason) = (
                    Verdict::Failed,
                    Some(format!(
                        "a note was not kept: {}",
                        result.text.trim_start_matches("error: ")
                    )),
                );
            }
        }
        Ok(())
    }
}

fn list_item(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once(' ')?;
    let is_number = mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    (is_number || ["-", "*", "•"].contains(&mark)).then_some(text.trim())
}
