//! The one view of a model that agents have.

use std::ops::Range;

use anyhow::Result;
use devcrew_common::{Host, TokenUsage};
use serde::{Deserialize, Serialize};

use super::Message;

pub trait ChatModel {
    fn name(&self) -> &str;

    /// How many tokens a prompt and its reply may hold together.
    fn context(&self) -> usize;

    fn count_tokens(&self, text: &str) -> Result<usize>;

    /// What it still sees of a conversation, besides the messages of a request.
    fn history(&self) -> Vec<Message> {
        Vec::new()
    }

    /// An estimate, on the high side, of the tokens that `messages` take in a prompt.
    fn count_messages(&self, messages: &[Message]) -> Result<usize> {
        /// What a chat template may add to each message.
        const FRAME: usize = 16;
        messages.iter().map(|message| Ok(self.count_tokens(&message.content)? + FRAME)).sum()
    }

    /// Writes the assistant's next message, telling `host` of progress, text and usage.
    ///
    /// Fails with [`ContextOverflow`] or [`devcrew_common::Interrupted`], among others.
    fn reply(&mut self, request: &Request, host: &Host) -> Result<Reply>;

    /// Answers several requests, in shared passes if it can. Each reply is what it would be alone.
    fn reply_to_all(&mut self, requests: &[Request], host: &Host) -> Result<Vec<Reply>> {
        requests.iter().map(|request| self.reply(request, host)).collect()
    }
}

#[derive(Clone, Default)]
pub struct Request<'a> {
    pub messages: Vec<Message>,
    /// Text that the assistant is taken to have written already. The reply continues it.
    pub assistant_prefill: String,
    /// A grammar in llguidance's Lark syntax that the reply, without the assistant prefill, must match.
    pub grammar: Option<String>,
    /// Ends the reply as soon as it holds for the text so far.
    pub until: Option<&'a dyn Fn(&str) -> bool>,
    pub max_tokens: Option<usize>,
    /// Overrides the user's setting.
    pub temperature: Option<f32>,
    /// Requests that differ in this draw different random numbers from one seed.
    pub sequence: u64,
    pub surprisal_query: Option<SurprisalQuery>,
}

/// Asks where the last message would be likelier with a small edit.
#[derive(Clone)]
pub struct SurprisalQuery {
    /// The bytes that may be at fault.
    pub spans: Vec<Range<usize>>,
    /// Whether a token is of a kind that is worth a look, as it stands or in place of another.
    pub matters: fn(&str) -> bool,
}

/// A few tokens of the last message, and what the model would have written there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LikelierEdit {
    /// In bytes, which may split a character.
    pub span: Range<usize>,
    pub replacement: String,
    /// How much likelier the message is with it, as a natural logarithm.
    pub gain: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Without the request's assistant prefill.
    pub text: String,
    pub tokens: Vec<u32>,
    /// For each token: where it ends in the text, and its probability among those that were allowed.
    pub chances: Vec<(usize, f32)>,
    #[serde(rename = "slips")]
    pub likelier_edits: Vec<LikelierEdit>,
    pub stop: StopReason,
    pub usage: TokenUsage,
}

impl Reply {
    /// How likely the model was to write the tokens that end within `span`, or at its end.
    pub fn chance(&self, span: Range<usize>) -> f32 {
        let within =
            self.chances.iter().filter(|(end, _)| (span.start + 1..=span.end).contains(end));
        within.map(|(_, chance)| chance).product()
    }
}

/// The cost of replies that were written together: their tokens add up, but their time does not.
pub fn total_usage(replies: &[Reply]) -> TokenUsage {
    let slowest =
        replies.iter().map(|reply| reply.usage).max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let sum =
        |count: fn(&TokenUsage) -> usize| replies.iter().map(|reply| count(&reply.usage)).sum();
    TokenUsage {
        prompt_tokens: sum(|usage| usage.prompt_tokens),
        cached_tokens: sum(|usage| usage.cached_tokens),
        generated_tokens: sum(|usage| usage.generated_tokens),
        ..slowest.unwrap_or_default()
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// The model, the grammar or the request's `until` said that it was complete.
    Complete,
    /// It reached `max_tokens` or the end of the context.
    Length,
    /// It kept repeating itself.
    Loop,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the prompt has {tokens} tokens or more, which leaves no room for a reply in a context of \
     {context}; shorten the input, or raise --context if the model allows it"
)]
pub struct ContextOverflow {
    pub tokens: usize,
    pub context: usize,
}
