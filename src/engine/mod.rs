//! The model, in this process: from a GGUF file to a [`ChatModel`].

mod batch;
pub mod bench;
mod draft;
mod generation;
mod gpu;
mod grammar;
mod kernels;
mod load;
mod logits;
mod looping;
mod memory;
mod model;
mod proofread;
mod sampling;
mod tokenizer;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use gpu::{Device, Gpu};
pub use kernels::{InstructionSet, threads, use_threads};
pub use memory::{available_memory, total_memory};
pub use model::{Cache, Config, Decoder, Gguf, Planner};
pub use tokenizer::Tokenizer;

use crate::chat::{ChatModel, ContextOverflow, Piece, Reply, Request, Template, total_usage};
use crate::event::{Event, Host, Unit};
use batch::{Batch, History};
use draft::Drafter;
use generation::{Generation, Rules};
use grammar::Grammars;
use memory::spare_memory;
use model::common_prefix;
use sampling::Sampler;

pub const DEFAULT_CONTEXT: usize = 16_384;
/// Qwen's files declare more, but need scaled positions past this.
pub const MAX_CONTEXT: usize = 32_768;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default [`DEFAULT_CONTEXT`], or the model's own if that is less.
    pub context: Option<usize>,
    pub temperature: f32,
    pub seed: u64,
    /// Check guessed tokens in the same pass as the next one. On the CPU, the text is the same.
    pub speculate: bool,
    /// It takes as many layers as fit.
    pub gpu: Option<Gpu>,
}

/// A prompt's tokens, and the rules of its reply.
type Order<'a> = (Vec<u32>, Rules<'a>);

pub struct Engine {
    name: String,
    options: Options,
    context: usize,
    /// What a token takes in the CPU's caches.
    bytes_a_token: u64,
    decoder: Decoder,
    history: History,
    /// An earlier one, to which agents who take turns may come back.
    shelved: Option<History>,
    tokenizer: Arc<Tokenizer>,
    template: Template,
    /// Built when a reply first needs it.
    grammars: Option<Grammars>,
    drafter: Option<Drafter>,
}

impl Engine {
    pub fn reseed(&mut self, seed: u64) {
        self.options.seed = seed;
    }

    /// What the CPU's caches take once the context is full.
    pub fn cache_bytes(&self) -> u64 {
        self.bytes_a_token.saturating_mul(self.context as u64)
    }

    /// Answers several requests in the same passes. On the CPU, each reply is what it would have been
    /// alone. What prompts have in common with the one before is read once.
    pub fn replies<'a>(
        &mut self,
        requests: impl IntoIterator<Item = Request<'a>>,
        host: &Host,
    ) -> Result<Vec<Reply>> {
        let mut orders = Vec::new();
        for request in requests {
            host.proceed()?;
            let mut prompt = self.template.render(&request.messages, &[])?;
            // One piece, so that it splits into the tokens that it will have once it is history.
            match prompt.last_mut() {
                Some(Piece::Text(text)) => text.push_str(&request.opening),
                _ => prompt.push(Piece::Text(request.opening.clone())),
            }
            let (mut prompt, mut rules) = self.order(&prompt, &request, true)?;
            if !request.opening.is_empty() && request.grammar.is_none() {
                rules.stem = prompt.pop();
            }
            orders.push((prompt, rules));
        }
        self.write(orders, host)
    }

    /// Continues `text` as it is, once for each request: no messages, and no stop on loops.
    pub fn complete<'a>(
        &mut self,
        text: &str,
        requests: impl IntoIterator<Item = Request<'a>>,
        host: &Host,
    ) -> Result<Vec<Reply>> {
        let prompt = [Piece::Text(text.to_owned())];
        let orders = requests.into_iter().map(|request| self.order(&prompt, &request, false));
        let orders = orders.collect::<Result<_>>()?;
        self.write(orders, host)
    }

    /// Does all the work of writing `reply` after `prompt`, whatever the model would have written.
    /// This times another model's text on weights of its shape.
    pub fn replay(&mut self, prompt: &str, reply: &str, host: &Host) -> Result<Reply> {
        let recorded = self.tokenizer.encode(reply)?;
        let request = Request { max_tokens: Some(recorded.len()), ..Request::default() };
        let (prompt, rules) = self.order(&[Piece::Text(prompt.to_owned())], &request, false)?;
        Ok(self.write(vec![(prompt, Rules { recorded, ..rules })], host)?.remove(0))
    }

    fn order<'a>(
        &mut self,
        prompt: &[Piece],
        request: &Request<'a>,
        stop_loops: bool,
    ) -> Result<Order<'a>> {
        let context = self.context;
        // Counting the tokens of a huge input would take long, only to say the same.
        let lengths = prompt.iter().map(|(Piece::Control(text) | Piece::Text(text))| text.len());
        let fewest = lengths.sum::<usize>() / self.tokenizer.longest();
        ensure!(fewest < context, ContextOverflow { tokens: fewest, context });
        let prompt = self.tokenizer.encode_prompt(prompt)?;
        let tokens = prompt.len();
        ensure!(tokens < context, ContextOverflow { tokens, context });
        let rules = Rules {
            sampler: Sampler {
                temperature: request.temperature.unwrap_or(self.options.temperature),
                seed: self.options.seed,
                sequence: request.sequence,
            },
            constraint: request
                .grammar
                .as_ref()
                .map(|lark| self.grammars()?.compile(lark))
                .transpose()?,
            stem: None,
            until: request.until,
            proofreading: (request.proofreading.clone())
                .zip(request.messages.last().map(|message| message.content.clone())),
            max_tokens: request.max_tokens.unwrap_or(usize::MAX).min(context - tokens),
            stop_loops,
            shown: true,
            recorded: Vec::new(),
        };
        Ok((prompt, rules))
    }

    fn write(&mut self, orders: Vec<Order>, host: &Host) -> Result<Vec<Reply>> {
        // Several texts at once would be a jumble.
        let (shown, total) = (orders.len() == 1, orders.len() as u64);
        let shelved = self.choose_history(&orders);
        let generations = orders.into_iter().map(|(prompt, rules)| {
            Generation::new(prompt, Rules { shown, ..rules }, &self.tokenizer)
        });
        // There has been room for one since loading.
        let mut room = if shown { 0 } else { spare_memory() / self.bytes_a_token.max(1) };
        if self.decoder.placement().layers_on_gpu() > 0 {
            room = room.min(self.context.saturating_sub(shelved) as u64);
        }
        let batch = Batch::new(&self.decoder, self.drafter.as_mut(), &mut self.history, host);
        let replies = batch.write(generations.collect(), room, |done| {
            if !shown {
                host.progress("writing", Unit::Replies, done as u64, total);
            }
        })?;
        host.emit(Event::Replied { usage: total_usage(&replies) });
        Ok(replies)
    }

    /// Goes on from the history that has more of the first prompt, and shelves what would be lost.
    /// The two together never outgrow the memory that one full context takes. Returns how many tokens
    /// only the shelved one has.
    fn choose_history(&mut self, orders: &[Order]) -> usize {
        let Some((prompt, rules)) = orders.first() else { return 0 };
        let shared = |history: &History| common_prefix(history.cache.tokens(), prompt);
        let lost = |history: &History| history.cache.tokens().len() - shared(history);
        if let Some(shelved) = self.shelved.as_mut().filter(|it| shared(it) > shared(&self.history))
        {
            std::mem::swap(shelved, &mut self.history);
        } else if lost(&self.history) > self.shelved.as_ref().map_or(0, lost) {
            self.shelved = Some(self.history.clone());
        }
        let needed = prompt.len() + rules.max_tokens + kernels::PAGE;
        self.shelved.take_if(|shelved| lost(shelved) + needed > self.context);
        self.shelved.as_ref().map_or(0, lost)
    }

    fn grammars(&mut self) -> Result<&Grammars> {
        let grammars = match self.grammars.take() {
            Some(grammars) => grammars,
            None => Grammars::new(&self.tokenizer, self.decoder.config().vocabulary)?,
        };
        Ok(self.grammars.insert(grammars))
    }
}

impl ChatModel for Engine {
    fn name(&self) -> &str {
        &self.name
    }

    fn context(&self) -> usize {
        self.context
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.tokenizer.encode(text)?.len())
    }

    fn reply(&mut self, request: &Request, host: &Host) -> Result<Reply> {
        Ok(self.replies([request.clone()], host)?.remove(0))
    }

    fn reply_to_all(&mut self, requests: &[Request], host: &Host) -> Result<Vec<Reply>> {
        self.replies(requests.iter().cloned(), host)
    }
}
