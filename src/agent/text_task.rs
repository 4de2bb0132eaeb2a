//! The turns of an agent that was asked for a text.

use anyhow::Result;
use devcrew_engine::chat::{Message, Request, ToolCall, ToolSpec, tool_calls};

use super::turn::ReplyOutcome;
use super::{Agent, FileTask, NoReply, TextReply, opened, teaching};
use crate::tools::{CONTENT, FILE_PATH, FILE_WRITER};

/// A text that cannot be the start of a call, in any of the wrappers that models use.
const PROSE: &str = r"/[^<{`\[\s](.|\n)*/";

#[derive(Clone, Copy, Default)]
pub struct TextTask<'a> {
    /// What the model is told first, and after any tools what it is told to do.
    pub preface: &'a str,
    pub prompt: &'a str,
    pub max_tokens: Option<usize>,
    pub max_calls: usize,
    /// Whether the first reply has to be a call.
    pub must_call: bool,
    /// The tool that the first reply has to call, if the agent has it.
    pub first_tool: Option<&'a str>,
    /// Asked before each reply. Its error ends the work.
    pub may_go_on: Option<&'a dyn Fn() -> Result<()>>,
    pub is_one_paragraph: bool,
    pub temperature: Option<f32>,
    pub sequence: u64,
}

impl Agent<'_> {
    /// Asks for a text, after the conversation in `history`.
    pub fn write_text(&mut self, history: &[Message], task: &TextTask) -> Result<TextReply> {
        let prompt = (task.preface, task.prompt);
        self.go_on(&mut opened(history, prompt, &self.text_tools(), task.max_calls), task)
    }

    /// What [`Self::write_text`] says of the tools.
    pub fn teaching(&self, task: &TextTask) -> String {
        teaching(&self.text_tools(), task.max_calls)
    }

    fn text_tools(&self) -> Vec<ToolSpec> {
        self.toolbox.specs().into_iter().map(without_content).collect()
    }

    /// Answers the last of `messages`, and adds to them all that is said, even if it fails.
    pub fn go_on(&mut self, messages: &mut Vec<Message>, task: &TextTask) -> Result<TextReply> {
        let (tools, asked) = (self.text_tools(), messages.len());
        let (mut must_call, mut first_tool) = (task.must_call, task.first_tool);
        let answer =
            self.converse(messages, &tools, task.max_calls, |agent, messages, offered| {
                task.may_go_on.map_or(Ok(()), |may_go_on| may_go_on())?;
                let has_results = messages.len() > asked;
                if let Some(last) = messages.last_mut().filter(|_| has_results && offered.is_none())
                {
                    // By now the task is far behind, and nothing else says that the calls are over.
                    last.content +=
                        &format!("\n\nWith those results, give your answer now.\n{}", task.prompt);
                }
                let mut take = |grammar| agent.speak(messages, task, &tools, grammar);
                let Some(offered) = offered else {
                    return take((!tools.is_empty()).then(|| format!("start: {PROSE}")));
                };
                let first =
                    first_tool.take().and_then(|name| offered.iter().find(|it| it.name == name));
                if let Some(tool) = first {
                    return take(Some(tool_calls::grammar(std::slice::from_ref(tool), None)));
                }
                let prose = (!std::mem::take(&mut must_call)).then_some(PROSE);
                match take(Some(tool_calls::grammar(offered, prose)))? {
                    // A call that follows prose was not held to its tool's schema.
                    (text, ReplyOutcome::Calls(_) | ReplyOutcome::Unusable)
                        if !text.starts_with('<') =>
                    {
                        take(Some(tool_calls::grammar(offered, None)))
                    }
                    turn => Ok(turn),
                }
            })?;
        Ok(answer.map(|text| text.trim().to_owned()).map_err(|why| match why {
            NoReply::Empty | NoReply::Missing => NoReply::Silent,
            other => other,
        }))
    }

    fn speak(
        &mut self,
        messages: &[Message],
        task: &TextTask,
        tools: &[ToolSpec],
        grammar: Option<String>,
    ) -> Result<(String, ReplyOutcome)> {
        let TextTask { max_tokens, temperature, sequence, .. } = *task;
        let messages = messages.to_vec();
        let is_over = |text: &str| text.trim_start().contains("\n\n");
        let until = task.is_one_paragraph.then_some(&is_over as &dyn Fn(&str) -> bool);
        let request = Request {
            messages,
            grammar,
            until,
            max_tokens,
            temperature,
            sequence,
            ..Request::default()
        };
        let reply = self.model.reply(&request, self.host)?;
        let turn = match tool_calls::parse(&reply.text, tools) {
            Ok(calls) if calls.is_empty() => ReplyOutcome::Answer(reply.text.clone()),
            Ok(calls) => ReplyOutcome::Calls(calls),
            Err(_) => ReplyOutcome::Unusable,
        };
        Ok((reply.text, ReplyOutcome::unfinished(reply.stop).unwrap_or(turn)))
    }

    /// The call, ready to be made. For one that writes, the file is asked for in a turn of its own:
    /// code survives better in a fence than in a JSON string.
    pub(super) fn with_content(
        &mut self,
        call: &ToolCall,
        messages: &mut Vec<Message>,
    ) -> Result<Result<ToolCall, NoReply>> {
        let mut call = call.clone();
        let path = call.arguments.get(FILE_PATH).and_then(|path| path.as_str());
        if let Some(path) = path.filter(|_| call.name == FILE_WRITER) {
            messages
                .push(Message::user(format!("Reply with the whole of {path} in one code block.")));
            let language = path.rsplit_once('.').map_or("", |(_, extension)| extension);
            let language = if language.chars().all(char::is_alphanumeric) { language } else { "" };
            // With no bound, the engine would give up the KV cache of an agent who waits for this one.
            let max_tokens = Some(self.model.context() / 2);
            let task = FileTask { path, language, max_tokens, ..FileTask::default() };
            let (text, turn) = self.take_turns(messages, &task, None, 1)?.remove(0);
            messages.push(Message::assistant(text));
            match turn.into_answer() {
                Ok(content) => call.arguments.insert(CONTENT.into(), content.into()),
                Err(why) => return Ok(Err(why)),
            };
        }
        Ok(Ok(call))
    }
}

fn without_content(mut tool: ToolSpec) -> ToolSpec {
    if tool.name == FILE_WRITER {
        tool.parameters["properties"].as_object_mut().map(|it| it.shift_remove(CONTENT));
        tool.parameters["required"] = [FILE_PATH].into();
        tool.description += " You are asked for its content next.";
    }
    tool
}
