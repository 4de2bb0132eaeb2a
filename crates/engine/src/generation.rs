//! One reply being written: takes logits, picks tokens and knows when to stop.

use std::borrow::Cow;

use anyhow::Result;
use devcrew_common::{Event, Host, TokenUsage};

use super::grammar::GrammarConstraint;
use super::logits::Logits;
use super::loop_detection::is_looping;
use super::sampling::{SampledToken, Sampler};
use super::surprisal::SurprisalAnalyser;
use super::tokenizer::{TextStream, Tokenizer};
use crate::chat::{LikelierEdit, Reply, StopReason, SurprisalQuery};

/// What governs a reply, besides its prompt.
pub struct GenerationParams<'a> {
    pub sampler: Sampler,
    pub constraint: Option<GrammarConstraint>,
    /// Token healing: the assistant prefill's last token, taken back so that the model may write it as the start
    /// of a longer one. A model that has only seen `"""` and a newline as one token is lost between them.
    pub healed_token: Option<u32>,
    pub until: Option<&'a dyn Fn(&str) -> bool>,
    /// With the message that it is about.
    pub surprisal_query: Option<(SurprisalQuery, String)>,
    pub max_tokens: usize,
    pub stop_loops: bool,
    /// Whether the host is told of the text as it comes.
    pub shown: bool,
    /// Tokens that stand in for the model's own choices, to time a reply that it did not write.
    pub recorded: Vec<u32>,
}

pub struct GenerationState<'a> {
    rules: GenerationParams<'a>,
    tokenizer: &'a Tokenizer,
    /// The prompt, then the reply.
    tokens: Vec<u32>,
    prompt_length: usize,
    stream: TextStream,
    chances: Vec<(usize, f32)>,
    pub likelier_edits: Vec<LikelierEdit>,
}

impl<'a> GenerationState<'a> {
    pub fn new(prompt: Vec<u32>, rules: GenerationParams<'a>, tokenizer: &'a Tokenizer) -> Self {
        let prompt_length = prompt.len();
        let (stream, chances, likelier_edits) = (TextStream::new(), Vec::new(), Vec::new());
        Self { rules, tokenizer, tokens: prompt, prompt_length, stream, chances, likelier_edits }
    }

    /// The first time, if the prompt is to be analysed for surprisal.
    pub fn analyser(&mut self) -> Option<SurprisalAnalyser<'a>> {
        let (task, message) = self.rules.surprisal_query.take()?;
        SurprisalAnalyser::new(&task, &message, &self.tokens, self.tokenizer)
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    pub fn written(&self) -> &[u32] {
        &self.tokens[self.prompt_length..]
    }

    pub fn sampler(&self) -> Sampler {
        self.rules.sampler
    }

    pub fn constraint(&self) -> Option<&GrammarConstraint> {
        self.rules.constraint.as_ref()
    }

    /// How many more tokens the reply may have.
    pub fn room(&self) -> usize {
        self.rules.max_tokens - self.written().len()
    }

    /// Adds tokens for as long as `draft_tokens` prove right, and says why if that ends the reply.
    ///
    /// Each token is picked from the model's own logits: a right draft token only means that the next
    /// row of them is there already.
    pub fn follow(
        &mut self,
        draft_tokens: &[u32],
        logits: &[Logits],
        host: &Host,
    ) -> Result<Option<StopReason>> {
        for (index, logits) in logits.iter().enumerate() {
            let stop = self.step(logits, host)?;
            if stop.is_some() || self.tokens.last() != draft_tokens.get(index) {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    fn step(&mut self, logits: &Logits, host: &Host) -> Result<Option<StopReason>> {
        let mut logits = Cow::Borrowed(logits);
        if let Some(constraint) = &mut self.rules.constraint {
            constraint.mask(logits.to_mut().all_mut()?)?;
        }
        let healed_token =
            self.rules.healed_token.take().map_or(&[][..], |token| self.tokenizer.bytes(token));
        if !healed_token.is_empty() {
            (0..)
                .zip(logits.to_mut().all_mut()?)
                .filter(|(token, _)| !self.tokenizer.bytes(*token).starts_with(healed_token))
                .for_each(|(_, logit)| *logit = f32::NEG_INFINITY);
        }
        let SampledToken { token: picked, chance, .. } =
            self.rules.sampler.pick(&logits, self.tokens.len())?;
        let token = *self.rules.recorded.get(self.written().len()).unwrap_or(&picked);
        if self.tokenizer.stops().contains(&token) {
            return Ok(Some(StopReason::Complete));
        }
        self.tokens.push(token);
        let text = self.stream.push(&self.tokenizer.bytes(token)[healed_token.len()..]);
        if self.rules.shown && !text.is_empty() {
            host.emit(Event::Text { text: text.to_owned() });
        }
        self.chances.push((self.stream.text.len(), chance));

        let exhausted =
            self.rules.constraint.as_mut().map_or(Ok(false), |rule| rule.advance(token))?;
        let (rules, written) = (&self.rules, self.written());
        Ok(if exhausted || rules.until.is_some_and(|until| until(&self.stream.text)) {
            Some(StopReason::Complete)
        } else if written.len() >= rules.max_tokens {
            Some(StopReason::Length)
        } else if rules.stop_loops && is_looping(written) {
            Some(StopReason::Loop)
        } else {
            None
        })
    }

    /// Fills in the counts of tokens in `usage`.
    pub fn finish(mut self, stop: StopReason, usage: TokenUsage) -> Reply {
        let tokens = self.tokens.split_off(self.prompt_length);
        let usage = TokenUsage {
            prompt_tokens: self.prompt_length,
            generated_tokens: tokens.len(),
            ..usage
        };
        Reply {
            text: self.stream.text,
            tokens,
            chances: self.chances,
            likelier_edits: self.likelier_edits,
            stop,
            usage,
        }
    }
}
