#![doc = include_str!("../README.md")]

mod batch;
pub mod bench;
pub mod chat;
mod embedder;
mod generation;
mod gpu;
mod grammar;
mod kernels;
mod load;
mod logits;
mod loop_detection;
mod memory;
mod model;
mod sampling;
mod speculation;
mod surprisal;
mod tokenizer;

use std::sync::Arc;

use anyhow::{Result, ensure};
use batch::{Batch, SequenceState};
pub use devcrew_common::{Event, Host, Interrupted, Observer, ProgressUnit, TokenUsage};
pub use embedder::Embedder;
use generation::{GenerationParams, GenerationState};
pub use gpu::{Device, Gpu};
use grammar::GrammarCompiler;
pub use kernels::{InstructionSet, threads, use_threads};
use memory::spare_memory;
use model::common_prefix;
pub use model::{Decoder, Gguf, KvCache, MemoryPlanner, ModelConfig};
use sampling::Sampler;
use speculation::Drafter;
pub use tokenizer::Tokenizer;

use crate::chat::{
    ChatModel, ChatTemplate, ContextOverflow, PromptPiece, Reply, Request, total_usage,
};

pub const DEFAULT_CONTEXT: usize = 16_384;
/// Qwen's files declare more, but need scaled positions past this.
pub const MAX_CONTEXT: usize = 32_768;

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// By default [`DEFAULT_CONTEXT`], or the model's own if that is less.
    pub context: Option<usize>,
    pub temperature: f32,
    pub seed: u64,
    /// Speculative decoding: verify draft tokens in the same pass as the next one. On the CPU, the text is the same.
    pub speculate: bool,
    /// It takes as many layers as fit.
    pub gpu: Option<Gpu>,
}

/// A prompt's tokens, and the rules of its reply.
type PreparedPrompt<'a> = (Vec<u32>, GenerationParams<'a>);

pub struct Engine {
    name: String,
    options: EngineOptions,
    context: usize,
    /// What a token takes in the CPU's KV caches.
    kv_bytes_per_token: u64,
    decoder: Decoder,
    history: SequenceState,
    /// An earlier one, to which agents who take turns may come back.
    saved_prefix: Option<SequenceState>,
    tokenizer: Arc<Tokenizer>,
    template: ChatTemplate,
    /// Built when a reply first needs it.
    grammars: Option<GrammarCompiler>,
    drafter: Option<Drafter>,
}

impl Engine {
    pub fn reseed(&mut self, seed: u64) {
        self.options.seed = seed;
    }

    /// What the CPU's KV caches take once the context is full.
    pub fn cache_bytes(&self) -> u64 {
        self.kv_bytes_per_token.saturating_mul(self.context as u64)
    }

    /// Answers several requests in the same passes. On the CPU, each reply is what it would have been
    /// alone. What prompts have in common with the one before is read once.
    pub fn replies<'a>(
        &mut self,
        requests: impl IntoIterator<Item = Request<'a>>,
        host: &Host,
    ) -> Result<Vec<Reply>> {
        let mut prompts = Vec::new();
        for request in requests {
            host.check_cancelled()?;
            let mut prompt = self.template.render(&request.messages, &[])?;
            // One piece, so that it splits into the tokens that it will have once it is history.
            match prompt.last_mut() {
                Some(PromptPiece::Text(text)) => text.push_str(&request.assistant_prefill),
                _ => prompt.push(PromptPiece::Text(request.assistant_prefill.clone())),
            }
            let (mut prompt, mut rules) = self.prepare(&prompt, &request, true)?;
            if !request.assistant_prefill.is_empty() && request.grammar.is_none() {
                rules.healed_token = prompt.pop();
            }
            prompts.push((prompt, rules));
        }
        self.write(prompts, host)
    }

    /// Continues `text` as it is, once for each request: no messages, and no stop on loops.
    pub fn complete<'a>(
        &mut self,
        text: &str,
        requests: impl IntoIterator<Item = Request<'a>>,
        host: &Host,
    ) -> Result<Vec<Reply>> {
        let prompt = [PromptPiece::Text(text.to_owned())];
        let prompts = requests.into_iter().map(|request| self.prepare(&prompt, &request, false));
        let prompts = prompts.collect::<Result<_>>()?;
        self.write(prompts, host)
    }

    /// Does all the work of writing `reply` after `prompt`, whatever the model would have written.
    /// This times another model's text on weights of its shape.
    pub fn replay(&mut self, prompt: &str, reply: &str, host: &Host) -> Result<Reply> {
        let recorded = self.tokenizer.encode(reply)?;
        let request = Request { max_tokens: Some(recorded.len()), ..Request::default() };
        let (prompt, rules) =
            self.prepare(&[PromptPiece::Text(prompt.to_owned())], &request, false)?;
        Ok(self.write(vec![(prompt, GenerationParams { recorded, ..rules })], host)?.remove(0))
    }

    fn prepare<'a>(
        &mut self,
        prompt: &[PromptPiece],
        request: &Request<'a>,
        stop_loops: bool,
    ) -> Result<PreparedPrompt<'a>> {
        let context = self.context;
        // Counting the tokens of a huge input would take long, only to say the same.
        let lengths =
            prompt.iter().map(|(PromptPiece::Control(text) | PromptPiece::Text(text))| text.len());
        let fewest = lengths.sum::<usize>() / self.tokenizer.longest();
        ensure!(fewest < context, ContextOverflow { tokens: fewest, context });
        let prompt = self.tokenizer.encode_prompt(prompt)?;
        let tokens = prompt.len();
        ensure!(tokens < context, ContextOverflow { tokens, context });
        let rules = GenerationParams {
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
            healed_token: None,
            until: request.until,
            surprisal_query: (request.surprisal_query.clone())
                .zip(request.messages.last().map(|message| message.content.clone())),
            max_tokens: request.max_tokens.unwrap_or(usize::MAX).min(context - tokens),
            stop_loops,
            shown: true,
            recorded: Vec::new(),
        };
        Ok((prompt, rules))
    }

    fn write(&mut self, prompts: Vec<PreparedPrompt>, host: &Host) -> Result<Vec<Reply>> {
        // Several texts at once would be a jumble.
        let (shown, total) = (prompts.len() == 1, prompts.len() as u64);
        let saved_prefix = self.choose_history(&prompts);
        let generations = prompts.into_iter().map(|(prompt, rules)| {
            GenerationState::new(prompt, GenerationParams { shown, ..rules }, &self.tokenizer)
        });
        // There has been room for one since loading.
        let mut room = if shown { 0 } else { spare_memory() / self.kv_bytes_per_token.max(1) };
        if self.decoder.placement().layers_on_gpu() > 0 {
            room = room.min(self.context.saturating_sub(saved_prefix) as u64);
        }
        let batch = Batch::new(&self.decoder, self.drafter.as_mut(), &mut self.history, host);
        let replies = batch.write(generations.collect(), room, |done| {
            if !shown {
                host.progress("writing", ProgressUnit::Replies, done as u64, total);
            }
        })?;
        host.emit(Event::Replied { usage: total_usage(&replies) });
        Ok(replies)
    }

    /// Goes on from the history that has more of the first prompt, and saves the prefix that would be lost.
    /// The two together never outgrow the memory that one full context takes. Returns how many tokens
    /// only the saved one has.
    fn choose_history(&mut self, prompts: &[PreparedPrompt]) -> usize {
        let Some((prompt, rules)) = prompts.first() else { return 0 };
        let shared = |history: &SequenceState| common_prefix(history.cache.tokens(), prompt);
        let lost = |history: &SequenceState| history.cache.tokens().len() - shared(history);
        if let Some(saved_prefix) =
            self.saved_prefix.as_mut().filter(|it| shared(it) > shared(&self.history))
        {
            std::mem::swap(saved_prefix, &mut self.history);
        } else if lost(&self.history) > self.saved_prefix.as_ref().map_or(0, lost) {
            self.saved_prefix = Some(self.history.clone());
        }
        let needed = prompt.len() + rules.max_tokens + kernels::PAGE;
        self.saved_prefix.take_if(|saved_prefix| lost(saved_prefix) + needed > self.context);
        self.saved_prefix.as_ref().map_or(0, lost)
    }

    fn grammars(&mut self) -> Result<&GrammarCompiler> {
        let grammars = match self.grammars.take() {
            Some(grammars) => grammars,
            None => GrammarCompiler::new(&self.tokenizer, self.decoder.config().vocabulary)?,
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
