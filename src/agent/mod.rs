//! One bounded loop of a model and its tools, which ends in a whole file or in a text.

mod overwrite_guard;
mod text_task;
mod turn;

use anyhow::Result;
use devcrew_engine::chat::{
    ChatModel, Message, Reply, Request, ToolCall, ToolSpec, fence, tool_calls,
};
pub use overwrite_guard::{CHANGE_ADVICE, holds_whole};
pub use text_task::TextTask;
use turn::ReplyOutcome;

use crate::event::{Event, Host};
use crate::tools::{FILE_WRITER, Toolbox};

/// A tool's output may take one part in this many of the context.
pub const OUTPUT_SHARE: usize = 4;

/// One file to ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileTask<'a> {
    /// What the model is told first, and after any tools what it is told to do.
    pub preface: &'a str,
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

/// Why the model gave no file or text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoReply {
    #[error("the reply was cut off before its end")]
    CutOff,
    #[error("the model kept repeating itself")]
    Looped,
    #[error("the model left the file empty")]
    Empty,
    #[error("the reply did not hold the file")]
    Missing,
    #[error("the model gave no answer")]
    Silent,
}

/// The text that was asked for, or why there is none.
pub type TextReply = Result<String, NoReply>;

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
    pub fn write_file(&mut self, history: &[Message], task: &FileTask) -> Result<TextReply> {
        let offered = self.offered_tools();
        let messages = &mut opened(history, (task.preface, task.prompt), &offered, task.max_calls);
        self.converse(messages, &offered, task.max_calls, |agent, messages, offered| {
            Ok(agent.take_turns(messages, task, offered, 1)?.remove(0))
        })
    }

    /// The loop. `take_turn` gets the next message and its meaning, which may be a call if it is
    /// given tools. All that counted is added to `messages`, even if it fails.
    fn converse(
        &mut self,
        messages: &mut Vec<Message>,
        offered: &[ToolSpec],
        max_calls: usize,
        mut take_turn: impl FnMut(
            &mut Self,
            &mut [Message],
            Option<&[ToolSpec]>,
        ) -> Result<(String, ReplyOutcome)>,
    ) -> Result<TextReply> {
        let mut calls_left = if offered.is_empty() { 0 } else { max_calls };

        // Every pass returns, spends calls or gives up the rest, and one with none left returns.
        let mut made = Vec::new();
        loop {
            let may_call = calls_left > 0;
            let (text, turn) = take_turn(self, messages, may_call.then_some(offered))?;
            match turn {
                ReplyOutcome::Calls(calls)
                    if may_call && calls.len() <= calls_left && all_new(&calls, &made) =>
                {
                    messages.push(Message::assistant(text));
                    for call in &calls {
                        let result = self.make_call(call, messages)?;
                        messages.push(tool_calls::result_message(&result));
                    }
                    calls_left -= calls.len();
                    // A write makes other calls worth repeating, and what they show a write.
                    let writes = calls.iter().any(|call| call.name == FILE_WRITER);
                    made.retain(|call: &ToolCall| !writes && call.name != FILE_WRITER);
                    made.extend(calls);
                }
                // Asking again with no tools works better than explaining the mistake.
                ReplyOutcome::Calls(_) | ReplyOutcome::Unusable if may_call => calls_left = 0,
                turn => {
                    messages.push(Message::assistant(text));
                    // It may well claim to have written what it has not.
                    self.toolbox.deny_refused();
                    return Ok(turn.into_answer());
                }
            }
        }
    }

    /// Asks for `count` versions of a file in the same passes, with no tools.
    pub fn write_versions(
        &mut self,
        history: &[Message],
        task: &FileTask,
        count: usize,
    ) -> Result<Vec<TextReply>> {
        let messages =
            [history, &[Message::user(format!("{}{}", task.preface, task.prompt))]].concat();
        let turns = self.take_turns(&messages, task, None, count)?;
        Ok(turns.into_iter().map(|(_, turn)| turn.into_answer()).collect())
    }

    /// All but the one that writes: code survives better in a fence than in a JSON string.
    fn offered_tools(&self) -> Vec<ToolSpec> {
        self.toolbox.specs().into_iter().filter(|tool| tool.name != FILE_WRITER).collect()
    }

    /// `count` versions of the assistant's next message, and their meanings. They may call the
    /// `offered` tools, if any.
    fn take_turns(
        &mut self,
        messages: &[Message],
        task: &FileTask,
        offered: Option<&[ToolSpec]>,
        count: usize,
    ) -> Result<Vec<(String, ReplyOutcome)>> {
        let reader = turn::ReplyParser { task, tools: &self.toolbox.specs() };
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
            assistant_prefill: format!("{opening}{start}"),
            grammar: offered.map(|tools| tool_calls::grammar(tools, Some(&fenced_answer(task)))),
            until: Some(&until),
            max_tokens: task.max_tokens,
            temperature: task.temperature,
            sequence: task.sequence + index as u64,
            surprisal_query: None,
        };
        if count == 1 && !opening.is_empty() {
            self.host.emit(Event::Text { text: format!("{opening}{start}") });
        }
        let read = |reply: Reply| {
            let text = format!("{start}{}", reply.text);
            let turn = ReplyOutcome::unfinished(reply.stop).unwrap_or_else(|| match offered {
                Some(_) => reader.read_free(&text),
                None => reader.read_body(&text),
            });
            (format!("{opening}{text}"), turn)
        };
        let requests: Vec<_> = (0..count).map(request).collect();
        Ok(self.model.reply_to_all(&requests, self.host)?.into_iter().map(read).collect())
    }

    /// What the model is told of a call's outcome. Asking for a file's content adds to `messages`.
    fn make_call(&mut self, call: &ToolCall, messages: &mut Vec<Message>) -> Result<String> {
        if let Some(refusal) = self.refuse_blind_write(call, messages)? {
            return Ok(refusal);
        }
        let asked = messages.len();
        let call = match self.with_content(call, messages)? {
            Ok(call) => call,
            Err(why) => return Ok(format!("error: nothing was written: {why}")),
        };
        // Meanwhile the file may have changed, or have been dropped from a full context.
        self.refuse_blind_write(&call, &messages[..asked])?.map_or_else(|| self.run(&call), Ok)
    }

    fn run(&self, call: &ToolCall) -> Result<String> {
        let output = self.toolbox.call(call, self.host)?.text;
        let tokens = self.model.count_tokens(&output)?;
        if tokens > self.model.context() / OUTPUT_SHARE {
            self.host.notice(format!(
                "the result of {} has {tokens} tokens, too many for the context",
                call.name
            ));
            return Ok(format!("The result has {tokens} tokens, too many to show. Ask for less."));
        }
        Ok(output)
    }
}

/// `history`, and then a prompt with its tools.
fn opened(
    history: &[Message],
    (preface, prompt): (&str, &str),
    offered: &[ToolSpec],
    max_calls: usize,
) -> Vec<Message> {
    let tools = teaching(offered, max_calls);
    [history, &[Message::user(format!("{preface}{tools}{prompt}"))]].concat()
}

/// How to call the `offered` tools. Empty, or ending in a blank line.
fn teaching(offered: &[ToolSpec], max_calls: usize) -> String {
    if offered.is_empty() || max_calls == 0 {
        return String::new();
    }
    tool_calls::instructions(offered) + "\n\n"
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
