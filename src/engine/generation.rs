//! One reply being written: takes logits, picks tokens and knows when to stop.

use std::borrow::Cow;

use anyhow::Result;

use super::grammar::Constraint;
use super::logits::Logits;
use super::looping::is_looping;
use super::proofread::Proofreader;
use super::sampling::{Pick, Sampler};
use super::tokenizer::{TextStream, Tokenizer};
use crate::chat::{Proofreading, Reply, Slip, Stop};
use crate::event::{Event, Host, Usage};

/// What governs a reply, besides its prompt.
pub struct Rules<'a> {
    pub sampler: Sampler,
    pub constraint: Option<Constraint>,
    /// The last token of the reply's opening, taken back so that the model may write it as the start
    /// of a longer one. A model that has only seen `"""` and a newline as one token is lost between them.
    pub stem: Option<u32>,
    pub until: Option<&'a dyn Fn(&str) -> bool>,
    /// With the message that it is about.
    pub proofreading: Option<(Proofreading, String)>,
    pub max_tokens: usize,
    pub stop_loops: bool,
    /// Whether the host is told of the text as it comes.
    pub shown: bool,
    /// Tokens that stand in for the model's own choices, to time a reply that it did not write.
    pub recorded: Vec<u32>,
}

pub struct Generation<'a> {
    rules: Rules<'a>,
    tokenizer: &'a Tokenizer,
    /// The prompt, then the reply.
    tokens: Vec<u32>,
    prompt_length: usize,
    stream: TextStream,
    chances: Vec<(usize, f32)>,
    pub slips: Vec<Slip>,
}

impl<'a> Generation<'a> {
    pub fn new(prompt: Vec<u32>, rules: Rules<'a>, tokenizer: &'a Tokenizer) -> Self {
        let prompt_length = prompt.len();
        let (stream, chances, slips) = (TextStream::new(), Vec::new(), Vec::new());
        Self { rules, tokenizer, tokens: prompt, prompt_length, stream, chances, slips }
    }

    /// The first time, if the prompt is to be proofread.
    pub fn proofreader(&mut self) -> Option<Proofreader<'a>> {
        let (task, message) = self.rules.proofreading.take()?;
        Proofreader::new(&task, &message, &self.tokens, self.tokenizer)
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

    pub fn constraint(&self) -> Option<&Constraint> {
        self.rules.constraint.as_ref()
    }

    /// How many more tokens the reply may have.
    pub fn room(&self) -> usize {
        self.rules.max_tokens - self.written().len()
    }

    /// Adds tokens for as long as `guesses` prove right, and says why if that ends the reply.
    ///
    /// Each token is picked from the model's own logits: a right guess only means that the next
    /// row of them is there already.
    pub fn follow(
        &mut self,
        guesses: &[u32],
        logits: &[Logits],
        host: &Host,
    ) -> Result<Option<Stop>> {
        for (index, logits) in logits.iter().enumerate() {
            let stop = self.step(logits, host)?;
            if stop.is_some() || self.tokens.last() != guesses.get(index) {
                return Ok(stop);
            }
        }
        Ok(None)
    }

    fn step(&mut self, logits: &Logits, host: &Host) -> Result<Option<Stop>> {
        let mut logits = Cow::Borrowed(logits);
        if let Some(constraint) = &mut self.rules.constraint {
            constraint.mask(logits.to_mut().all_mut()?)?;
        }
        let stem = self.rules.stem.take().map_or(&[][..], |token| self.tokenizer.bytes(token));
        if !stem.is_empty() {
            (0..)
                .zip(logits.to_mut().all_mut()?)
                .filter(|(token, _)| !self.tokenizer.bytes(*token).starts_with(stem))
                .for_each(|(_, logit)| *logit = f32::NEG_INFINITY);
        }
        let Pick { token: picked, chance, .. } =
            self.rules.sampler.pick(&logits, self.tokens.len())?;
        let token = *self.rules.recorded.get(self.written().len()).unwrap_or(&picked);
        if self.tokenizer.stops().contains(&token) {
            return Ok(Some(Stop::Complete));
        }
        self.tokens.push(token);
        let text = self.stream.push(&self.tokenizer.bytes(token)[stem.len()..]);
        if self.rules.shown && !text.is_empty() {
            host.emit(Event::Text { text: text.to_owned() });
        }
        self.chances.push((self.stream.text.len(), chance));

        let exhausted =
            self.rules.constraint.as_mut().map_or(Ok(false), |rule| rule.advance(token))?;
        let (rules, written) = (&self.rules, self.written());
        Ok(if exhausted || rules.until.is_some_and(|until| until(&self.stream.text)) {
            Some(Stop::Complete)
        } else if written.len() >= rules.max_tokens {
            Some(Stop::Length)
        } else if rules.stop_loops && is_looping(written) {
            Some(Stop::Loop)
        } else {
            None
        })
    }

    /// Fills in the counts of tokens in `usage`.
    pub fn finish(mut self, stop: Stop, usage: Usage) -> Reply {
        let tokens = self.tokens.split_off(self.prompt_length);
        let usage =
            Usage { prompt_tokens: self.prompt_length, generated_tokens: tokens.len(), ..usage };
        Reply {
            text: self.stream.text,
            tokens,
            chances: self.chances,
            slips: self.slips,
            stop,
            usage,
        }
    }
}
