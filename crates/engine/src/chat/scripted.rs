//! A model for tests, which gives canned replies.

use std::collections::VecDeque;

use anyhow::{Context, Result, ensure};
use devcrew_common::{Event, Host, TokenUsage};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::ApproximateTokEnv;
use llguidance::{Matcher, ParserFactory};

use super::{ChatModel, ContextOverflow, LikelierEdit, Message, Reply, Request, StopReason};

const BYTES_PER_TOKEN: usize = 4;

/// Gives its replies in order, as the engine would: it honours `until`, `max_tokens` and the
/// context. It fails on a reply that the request's grammar forbids, and when no reply is left.
pub struct ScriptedModel {
    replies: VecDeque<(String, StopReason)>,
    pub context: usize,
    /// The probability of each reply's first byte, if it is not one.
    pub chances: VecDeque<f32>,
    /// What it would write in place of some text, and the gain, in a surprisal analysis.
    pub likelier_edits: Vec<(&'static str, &'static str, f32)>,
    pub requests: Vec<RecordedRequest>,
}

/// A [`Request`] that the model received.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedRequest {
    pub messages: Vec<Message>,
    pub assistant_prefill: String,
    pub grammar: Option<String>,
    pub max_tokens: Option<usize>,
    pub temperature: Option<f32>,
    pub sequence: u64,
}

impl ScriptedModel {
    /// Each reply continues its request's assistant prefill.
    pub fn new(replies: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let replies = replies.into_iter().map(|text| (text.into(), StopReason::Complete)).collect();
        Self {
            replies,
            context: 16_384,
            chances: VecDeque::new(),
            likelier_edits: Vec::new(),
            requests: Vec::new(),
        }
    }

    /// Adds a reply that ends for the given reason.
    pub fn then(mut self, text: impl Into<String>, stop: StopReason) -> Self {
        self.push(text, stop);
        self
    }

    pub fn push(&mut self, text: impl Into<String>, stop: StopReason) {
        self.replies.push_back((text.into(), stop));
    }

    fn slips_in(&self, request: &Request) -> Vec<LikelierEdit> {
        let likelier_edit = |&(old, new, gain): &(&str, &str, f32)| {
            let start = request.messages.last()?.content.rfind(old)?;
            request.surprisal_query.as_ref()?.spans.iter().find(|span| span.contains(&start))?;
            Some(LikelierEdit { span: start..start + old.len(), replacement: new.into(), gain })
        };
        self.likelier_edits.iter().filter_map(likelier_edit).collect()
    }

    /// How many replies have not been asked for.
    pub fn remaining(&self) -> usize {
        self.replies.len()
    }
}

impl ChatModel for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    fn context(&self) -> usize {
        self.context
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(text.len().div_ceil(BYTES_PER_TOKEN))
    }

    fn reply(&mut self, request: &Request, host: &Host) -> Result<Reply> {
        host.check_cancelled()?;
        let contents = request.messages.iter().map(|message| message.content.as_str());
        let prompt_tokens =
            self.count_tokens(&(contents.collect::<String>() + &request.assistant_prefill))?;
        ensure!(
            prompt_tokens < self.context,
            ContextOverflow { tokens: prompt_tokens, context: self.context }
        );
        self.requests.push(RecordedRequest {
            messages: request.messages.clone(),
            assistant_prefill: request.assistant_prefill.clone(),
            grammar: request.grammar.clone(),
            max_tokens: request.max_tokens,
            temperature: request.temperature,
            sequence: request.sequence,
        });

        let (mut text, mut stop) = self.replies.pop_front().context("no scripted reply is left")?;
        let room = request.max_tokens.unwrap_or(usize::MAX).min(self.context - prompt_tokens);
        if self.count_tokens(&text)? > room {
            text.truncate(text.floor_char_boundary(room * BYTES_PER_TOKEN));
            stop = StopReason::Length;
        }
        let mut ends = text.char_indices().map(|(at, character)| at + character.len_utf8());
        let early_end = request.until.and_then(|until| ends.find(|&end| until(&text[..end])));
        if let Some(end) = early_end {
            text.truncate(end);
            stop = StopReason::Complete;
        }
        if let Some(grammar) = &request.grammar {
            check_grammar(grammar, &text, stop == StopReason::Complete && early_end.is_none())?;
        }

        let generated_tokens = self.count_tokens(&text)?;
        let usage = TokenUsage {
            prompt_tokens,
            generated_tokens,
            passes: generated_tokens,
            ..TokenUsage::default()
        };
        host.emit(Event::Text { text: text.clone() });
        host.emit(Event::Replied { usage });
        let chances = vec![(1, self.chances.pop_front().unwrap_or(1.0))];
        let likelier_edits =
            request.surprisal_query.as_ref().map(|_| self.slips_in(request)).unwrap_or_default();
        Ok(Reply { text, tokens: Vec::new(), chances, likelier_edits, stop, usage })
    }
}

/// Fails unless the Lark `grammar` allows `text`, as a `whole` reply or as the start of one.
pub fn check_grammar(grammar: &str, text: &str, whole: bool) -> Result<()> {
    let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env())?;
    let parser = factory.quiet().create_parser(TopLevelGrammar::from_lark(grammar.into()))?;
    let mut matcher = Matcher::new(Ok(parser));
    let tokens: Vec<_> = text.bytes().map(u32::from).collect();
    let allowed = matcher.try_consume_tokens(&tokens)?;
    ensure!(allowed == tokens.len(), "the grammar forbids byte {allowed} of {text:?}");
    ensure!(!whole || matcher.is_accepting()?, "the grammar wants more after {text:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(text: &str, request: &Request) -> Result<(String, StopReason)> {
        let reply = ScriptedModel::new([text]).reply(request, &Host::silent())?;
        Ok((reply.text, reply.stop))
    }

    #[test]
    fn a_reply_must_match_the_grammar() {
        let request = Request { grammar: Some(r#"start: "é" "b"+"#.into()), ..Request::default() };
        assert!(reply("ébb", &request).is_ok());
        assert!(reply("éc", &request).unwrap_err().to_string().contains("forbids"));
        assert!(reply("é", &request).unwrap_err().to_string().contains("wants more"));
    }

    #[test]
    fn a_reply_ends_where_the_request_says() {
        let until = Request { until: Some(&|text| text.ends_with('.')), ..Request::default() };
        assert_eq!(reply("One. Two.", &until).unwrap(), ("One.".into(), StopReason::Complete));
        let short = Request { max_tokens: Some(1), ..Request::default() };
        assert_eq!(reply("One. Two.", &short).unwrap(), ("One.".into(), StopReason::Length));
    }
}
