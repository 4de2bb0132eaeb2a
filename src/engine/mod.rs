//! The model, in this process: from a GGUF file to a [`ChatModel`].

pub mod bench;
mod draft;
mod generation;
mod grammar;
mod kernels;
mod looping;
mod memory;
mod model;
mod sampling;
mod tokenizer;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
pub use kernels::{InstructionSet, use_threads};
pub use memory::available_memory;
pub use model::{Cache, Config, Decoder, Gguf};
pub use tokenizer::Tokenizer;

use crate::chat::{CHATML, ChatModel, ContextOverflow, Piece, Reply, Request, Stop, Template};
use crate::event::{Event, Host, Usage};
use draft::Drafter;
use generation::{Generation, Rules};
use grammar::Grammars;
use model::Source;
use sampling::Sampler;

pub const DEFAULT_CONTEXT: usize = 16_384;
/// Qwen's files declare more, but need scaled positions past this.
pub const MAX_CONTEXT: usize = 32_768;

#[derive(Clone, Debug)]
pub struct Options {
    /// By default [`DEFAULT_CONTEXT`], or the model's own if that is less.
    pub context: Option<usize>,
    pub temperature: f32,
    pub seed: u64,
    /// Check guessed tokens in the same pass as the next one. The text is the same either way.
    pub speculate: bool,
}

pub struct Engine {
    name: String,
    options: Options,
    context: usize,
    decoder: Decoder,
    cache: Cache,
    tokenizer: Arc<Tokenizer>,
    template: Template,
    /// Built when a reply first needs it.
    grammars: Option<Grammars>,
    drafter: Option<Drafter>,
}

impl Engine {
    /// `draft` is a small model with the same vocabulary, to guess tokens with.
    pub fn load(
        name: &str,
        path: &Path,
        draft: Option<&Path>,
        options: &Options,
        host: &Host,
    ) -> Result<Self> {
        let load = || {
            let set = InstructionSet::chosen()?;
            let gguf = Gguf::open(path)?;
            let config = Config::read(&gguf)?;
            let context = context(options.context, &config)?;
            let draft = draft.filter(|_| options.speculate);
            let draft = draft.map(|path| draft::open(path, &gguf)).transpose()?;

            let (mut weights, mut caches) = (gguf.bytes(), config.cache_bytes(context));
            if let Some((gguf, config)) = &draft {
                weights += gguf.bytes();
                caches = caches.saturating_add(config.cache_bytes(context));
            }
            memory::ensure_room(weights, caches, context, available_memory())?;
            host.detail(format!(
                "{} kernels, {} threads, context {context}",
                set.name(),
                kernels::threads()
            ));

            let tokenizer = Arc::new(Tokenizer::read(&gguf)?);
            ensure!(
                tokenizer.vocabulary() <= config.vocabulary,
                "it has more tokens than embeddings"
            );
            let template = template(&gguf, &tokenizer)?;
            let decoder = Decoder::load(&gguf, config, set, host)?;
            let small = draft.map(|(gguf, config)| Decoder::load(&gguf, config, set, host));
            let small = small.transpose()?;
            anyhow::Ok(Self {
                name: name.to_owned(),
                options: options.clone(),
                context,
                cache: Cache::new(decoder.config()),
                drafter: options.speculate.then(|| Drafter::new(small, decoder.config())),
                decoder,
                tokenizer,
                template,
                grammars: None,
            })
        };
        load().with_context(|| format!("cannot load {name}"))
    }

    /// Continues `text` as it is: no template, and no stop on loops.
    pub fn complete(
        &mut self,
        text: &str,
        max_tokens: Option<usize>,
        host: &Host,
    ) -> Result<Reply> {
        let request = Request { max_tokens, ..Request::default() };
        self.generate(&[Piece::Text(text.to_owned())], &request, false, host)
    }

    fn generate(
        &mut self,
        prompt: &[Piece],
        request: &Request,
        stop_loops: bool,
        host: &Host,
    ) -> Result<Reply> {
        let (began, context) = (Instant::now(), self.context);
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
            until: request.until,
            max_tokens: request.max_tokens.unwrap_or(usize::MAX).min(context - tokens),
            stop_loops,
        };

        let (cached_tokens, mut logits) = self.decoder.prefill(&mut self.cache, &prompt, host)?;
        let mut usage =
            Usage { cached_tokens, prefill_s: began.elapsed().as_secs_f64(), ..Usage::default() };
        let tokenizer = Arc::clone(&self.tokenizer);
        let mut generation = Generation::new(prompt, rules, &tokenizer);
        let mut stop = generation.step(&mut logits, host)?;
        let stop = loop {
            if let Some(stop) = stop {
                break stop;
            }
            stop = self.pass(&mut generation, host)?;
            usage.passes += 1;
        };

        usage.seconds = began.elapsed().as_secs_f64();
        usage.decode_s = usage.seconds - usage.prefill_s;
        let reply = generation.finish(stop, usage);
        host.emit(Event::Replied { usage: reply.usage });
        Ok(reply)
    }

    /// Runs the newest token and some guesses at what follows it. Each token is still picked from
    /// the model's own logits; a right guess only means that the next logits are there already.
    fn pass(&mut self, generation: &mut Generation, host: &Host) -> Result<Option<Stop>> {
        let known = generation.tokens().len();
        let mut batch = generation.tokens()[known - 1..].to_vec();
        if let Some(drafter) = &mut self.drafter {
            batch.extend(drafter.draft(generation, host)?);
        }

        let began = Instant::now();
        self.cache.truncate(known - 1);
        let rows = self.decoder.forward(&mut self.cache, &batch, batch.len(), host)?;
        let took = began.elapsed();

        let mut stop = None;
        for (index, mut logits) in rows.into_iter().enumerate() {
            stop = generation.step(&mut logits, host)?;
            if stop.is_some() || generation.tokens().last() != batch.get(index + 1) {
                break;
            }
        }
        if let Some(drafter) = &mut self.drafter {
            drafter.learn(&generation.tokens()[known..], batch.len(), took);
        }
        Ok(stop)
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
        let mut prompt = self.template.render(&request.messages, &[])?;
        // One piece, so that it splits into the tokens that it will have once it is history.
        match prompt.last_mut() {
            Some(Piece::Text(text)) => text.push_str(&request.opening),
            _ => prompt.push(Piece::Text(request.opening.clone())),
        }
        self.generate(&prompt, request, true, host)
    }
}

fn context(wanted: Option<usize>, config: &Config) -> Result<usize> {
    let most = config.context.min(MAX_CONTEXT);
    let context = wanted.unwrap_or(most.min(DEFAULT_CONTEXT));
    ensure!(context <= most, "its context is at most {most} tokens; lower --context");
    Ok(context)
}

fn template(gguf: &Gguf, tokenizer: &Tokenizer) -> Result<Template> {
    let text = |role: &str| {
        let token = gguf.count(&format!("tokenizer.ggml.{role}_token_id"));
        token.map_or_else(Default::default, |token| {
            String::from_utf8_lossy(tokenizer.bytes(token as u32))
        })
    };
    let source = gguf.text("tokenizer.chat_template").unwrap_or(CHATML);
    Template::new(
        source,
        &text("bos"),
        &text("eos"),
        tokenizer.controls().keys().cloned().collect(),
    )
}
