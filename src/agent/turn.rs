//! What a reply means to an agent that asked for one file.

use devcrew_engine::chat::fence::{
    FenceEnd, {self},
};
use devcrew_engine::chat::{StopReason, ToolCall, ToolSpec, code_blocks, tool_calls};

use super::{FileTask, NoReply, TextReply};
use crate::tools::{CONTENT, FILE_PATH, FILE_WRITER};

pub enum ReplyOutcome {
    Answer(String),
    /// One or more. Where a file was asked for, none of them writes one.
    Calls(Vec<ToolCall>),
    Unusable,
    /// The reply did not end by itself, so nothing in it counts.
    Unfinished(NoReply),
}

impl ReplyOutcome {
    pub fn unfinished(stop: StopReason) -> Option<Self> {
        match stop {
            StopReason::Length => Some(Self::Unfinished(NoReply::CutOff)),
            StopReason::Loop => Some(Self::Unfinished(NoReply::Looped)),
            StopReason::Complete => None,
        }
    }

    pub fn into_answer(self) -> TextReply {
        match self {
            Self::Answer(file) if file.trim().is_empty() => Err(NoReply::Empty),
            Self::Answer(file) => Ok(file),
            Self::Unfinished(why) => Err(why),
            Self::Calls(_) | Self::Unusable => Err(NoReply::Missing),
        }
    }
}

pub struct ReplyParser<'a> {
    pub task: &'a FileTask<'a>,
    pub tools: &'a [ToolSpec],
}

impl ReplyParser<'_> {
    /// Reads a complete reply that had no assistant prefill.
    pub fn read_free(&self, reply: &str) -> ReplyOutcome {
        self.read_calls(reply).unwrap_or_else(|| {
            let file = code_blocks::parse(reply).into_iter().find(|block| self.is_wanted(block));
            file.map_or(ReplyOutcome::Unusable, |block| ReplyOutcome::Answer(block.text))
        })
    }

    /// Whether a reply that had no assistant prefill can stop, because a block closed on the file or a call.
    pub fn has_enough(&self, reply: &str) -> bool {
        let blocks = code_blocks::parse(reply);
        blocks.last().is_some_and(|last| last.end == FenceEnd::Closed)
            && (blocks.iter().any(|block| self.is_wanted(block))
                || self.read_calls(reply).is_some())
    }

    /// Reads a complete reply that continued the file's opening fence.
    pub fn read_body(&self, reply: &str) -> ReplyOutcome {
        let body = fence::body(self.task.language, reply).text;
        // Only a body that starts as a call is one: a file may well quote a call further down.
        let starts_as_call =
            ["{", "<tool"].iter().any(|start| body.trim_start().starts_with(start));
        let call = starts_as_call.then(|| self.read_calls(body)).flatten();
        call.unwrap_or_else(|| ReplyOutcome::Answer(body.to_owned()))
    }

    fn is_wanted(&self, block: &code_blocks::CodeBlock) -> bool {
        block.holds(self.task.path, self.task.language)
    }

    /// `None` if `text` attempts no call.
    fn read_calls(&self, text: &str) -> Option<ReplyOutcome> {
        let Ok(calls) = tool_calls::parse(text, self.tools) else {
            return Some(ReplyOutcome::Unusable);
        };
        let mut writes = calls.iter().filter(|call| call.name == FILE_WRITER).peekable();
        if writes.peek().is_none() {
            return (!calls.is_empty()).then_some(ReplyOutcome::Calls(calls));
        }
        // The program picks paths, so a write is never run: it is the answer or it is dropped.
        let file = writes.find_map(|call| {
            let argument = |name| call.arguments.get(name)?.as_str();
            let path = argument(FILE_PATH)?.trim_start_matches("./");
            argument(CONTENT).filter(|_| path == self.task.path)
        });
        Some(
            file.map_or(ReplyOutcome::Unusable, |content| ReplyOutcome::Answer(content.to_owned())),
        )
    }
}
