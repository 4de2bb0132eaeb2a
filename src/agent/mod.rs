//! One bounded loop of a model and its tools, which ends in a whole file.

mod turn;

use anyhow::Result;

use crate::chat::{ChatModel, Message, Reply, Request, Stop, ToolCall, ToolSpec, calls, fence};
use crate::event::{Event, Host};
use crate::tools::Toolbox;
use turn::Turn;

/// A tool's output may take one part in this many of the context.
const OUTPUT_SHARE: usize = 4;

/// One file to ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileTask<'a> {
    /// What the model is told to do.
    pub prompt: &'a str,
    pub path: &'a str,
    /// The label of the file's fence, such as `python`.
    pub language: &'a str,
    /// The file's first lines, already written. A reply that is free to call tools goes without.
    pub start: &'a str,
    /// Bounds each reply.
    pub max_tokens: Option<usize>,
    /// How many tool calls may come first. With none, the reply starts inside the file's fence.
    pub max_calls: usize,
    /// Overrides the user's setting.
    pub temperature: Option<f32>,
    /// Attempts that differ in this draw different random numbers.
    pub sequence: u64,
}

/// Why the model gave no file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoFile {
    #[error("the reply was cut off before the end of the file")]
    CutOff,
    #[error("the model kept repeating itself")]
    Looped,
    #[error("the model left the file empty")]
    Empty,
    #[error("the reply did not hold the file")]
    Missing,
}

/// A file's text, or why there is none.
pub type Answer = Result<String, NoFile>;

pub struct Agent<'a> {
    model: &'a mut dyn ChatModel,
    toolbox: &'a Toolbox<'a>,
    host: &'a Host,
}

impl<'a> Agent<'a> {
    pub fn new(model: &'a mut dyn ChatModel, toolbox: &'a Toolbox<'a>, host: &'a Host) -> Self {
        Self { model, toolbox, host }
    }

    /// Asks for a file's text, after the conversation in `history`.
    pub fn write_file(&mut self, history: &[Message], task: &FileTask) -> Result<Answer> {
        let messages = &mut history.to_vec();
        let offered = self.offered_tools();
        let mut calls_left = if offered.is_empty() { 0 } else { task.max_calls };
        messages.push(Message::user(match calls_left {
            0 => task.prompt.to_owned(),
            _ => format!("{}\n\n{}", calls::instructions(&offered), task.prompt),
        }));

        // Every pass returns, spends calls or gives up the rest, and one with none left returns.
        let mut made = Vec::new();
        loop {
            let may_call = calls_left > 0;
            let (text, turn) =
                self.take_turns(messages, task, may_call.then_some(&offered[..]), 1)?.remove(0);
            match turn {
                Turn::Calls(calls)
                    if may_call && calls.len() <= calls_left && all_new(&calls, &made) =>
                {
                    messages.push(Message::assistant(text));
                    for call in &calls {
                        messages.push(calls::result_message(&self.run(call)?));
                    }
                    calls_left -= calls.len();
                    made.extend(calls);
                }
                // Asking again inside the file's fence works better than explaining the mistake.
                Turn::Calls(_) | Turn::Unusable if may_call => calls_left = 0,
                turn => return Ok(turn.into_answer()),
            }
        }
    }

    /// Asks for `count` versions of a file in the same passes, with no tools.
    pub fn write_versions(
        &mut self,
        history: &[Message],
        task: &FileTask,
        count: usize,
    ) -> Result<Vec<Answer>> {
        let messages = [history, &[Message::user(task.prompt)]].concat();
        let turns = self.take_turns(&messages, task, None, count)?;
        Ok(turns.into_iter().map(|(_, turn)| turn.into_answer()).collect())
    }

    /// All but the one that writes: code survives better in a fence than in a JSON string.
    fn offered_tools(&self) -> Vec<ToolSpec> {
        self.toolbox.specs().into_iter().filter(|tool| tool.name != turn::WRITER).collect()
    }

    /// `count` versions of the assistant's next message, and their meanings. They may call the
    /// `offered` tools, if any.
    fn take_turns(
        &mut self,
        messages: &[Message],
        task: &FileTask,
        offered: Option<&[ToolSpec]>,
        count: usize,
    ) -> Result<Vec<(String, Turn)>> {
        let reader = turn::Reader { task, tools: &self.toolbox.specs() };
        let (opening, start) = match offered {
            Some(_) => (String::new(), ""),
            None => (fence::opening(task.language), task.start),
        };
        let until = |text: &str| match offered {
            Some(_) => reader.has_enough(text),
            None => fence::is_closed(task.language, &format!("{start}{text}")),
        };
        let request = |index| Request {
            messages: messages.to_vec(),
            opening: format!("{opening}{start}"),
            grammar: offered.map(|tools| calls::grammar(tools, &fenced_answer(task))),
            until: Some(&until),
            max_tokens: task.max_tokens,
            temperature: task.temperature,
            sequence: task.sequence + index as u64,
            proofreading: None,
        };
        if count == 1 && !opening.is_empty() {
            self.host.emit(Event::Text { text: format!("{opening}{start}") });
        }
        let read = |reply: Reply| {
            let text = format!("{start}{}", reply.text);
            let turn = match reply.stop {
                Stop::Length => Turn::Unfinished(NoFile::CutOff),
                Stop::Loop => Turn::Unfinished(NoFile::Looped),
                Stop::Complete if offered.is_some() => reader.read_free(&text),
                Stop::Complete => reader.read_body(&text),
            };
            (format!("{opening}{text}"), turn)
        };
        let requests: Vec<_> = (0..count).map(request).collect();
        Ok(self.model.reply_to_all(&requests, self.host)?.into_iter().map(read).collect())
    }

    /// What the model is told of a call's outcome.
    fn run(&self, call: &ToolCall) -> Result<String> {
        let output = self.toolbox.call(call, self.host)?.text;
        let tokens = self.model.count_tokens(&output)?;
        if tokens > self.model.context() / OUTPUT_SHARE {
            return Ok(format!("The result has {tokens} tokens, too many to show. Ask for less."));
        }
        Ok(output)
    }
}

/// A Lark expression for a reply that opens with a fence, and with the file's start if it has one.
fn fenced_answer(task: &FileTask) -> String {
    let opening = match task.start {
        "" => "```".to_owned(),
        start => fence::opening(task.language) + start,
    };
    format!(r"{} /(.|\n)*/", serde_json::Value::from(opening))
}

fn all_new(calls: &[ToolCall], made: &[ToolCall]) -> bool {
    calls.iter().enumerate().all(|(at, call)| !made.contains(call) && !calls[..at].contains(call))
}

#[cfg(test)]
mod tests;
