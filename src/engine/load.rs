//! From files to an [`Engine`].

use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};

use super::batch::History;
use super::draft::{DraftFile, Drafter, Trail};
use super::kernels::{InstructionSet, threads};
use super::memory::{available_memory, ensure_room};
use super::model::{Cache, Config, Decoder, Gguf, Source};
use super::tokenizer::Tokenizer;
use super::{DEFAULT_CONTEXT, Engine, MAX_CONTEXT, Options};
use crate::chat::{CHATML, Template};
use crate::event::Host;

impl Engine {
    /// `draft` is a small model with the same vocabulary, to guess tokens with.
    pub fn load(
        name: &str,
        path: &Path,
        draft: Option<&Path>,
        options: &Options,
        host: &Host,
    ) -> Result<Self> {
        let draft = draft.filter(|_| options.speculate);
        load(name, path, draft, options, host).with_context(|| format!("cannot load {name}"))
    }
}

fn load(
    name: &str,
    path: &Path,
    draft: Option<&Path>,
    options: &Options,
    host: &Host,
) -> Result<Engine> {
    let set = InstructionSet::chosen()?;
    let gguf = Gguf::open(path)?;
    let config = Config::read(&gguf)?;
    let context = context(options.context, &config)?;
    let draft = draft.map(|path| DraftFile::open(path, &gguf)).transpose()?;

    let (mut weights, mut bytes_a_token) = (gguf.bytes(), config.cache_bytes(1));
    if let Some(draft) = &draft {
        weights += draft.bytes();
        bytes_a_token = bytes_a_token.saturating_add(draft.config.cache_bytes(1));
    }
    ensure_room(
        weights,
        bytes_a_token.saturating_mul(context as u64),
        context,
        available_memory(),
    )?;
    host.detail(format!("{} kernels, {} threads, context {context}", set.name(), threads()));

    // The tokenizer is one thread's work, and the weights fill in around it.
    let (language, decoders) = thread::scope(|scope| {
        let language = scope.spawn(|| language(&gguf, &config));
        let decoders = Decoder::load(&gguf, config.clone(), set, host).and_then(|decoder| {
            Ok((decoder, draft.map(|draft| draft.load(&config, set, host)).transpose()?))
        });
        (language.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), decoders)
    });
    let ((tokenizer, template), (decoder, small)) = (language?, decoders?);
    Ok(Engine {
        name: name.to_owned(),
        options: options.clone(),
        context,
        bytes_a_token,
        decoder,
        shelved: None,
        history: History { cache: Cache::new(&config), trail: Trail::default() },
        tokenizer: Arc::new(tokenizer),
        template,
        grammars: None,
        drafter: options.speculate.then(|| Drafter::new(small)),
    })
}

fn context(wanted: Option<usize>, config: &Config) -> Result<usize> {
    let most = config.context.min(MAX_CONTEXT);
    let context = wanted.unwrap_or(most.min(DEFAULT_CONTEXT));
    ensure!(context <= most, "its context is at most {most} tokens; lower --context");
    Ok(context)
}

fn language(gguf: &Gguf, config: &Config) -> Result<(Tokenizer, Template)> {
    let tokenizer = Tokenizer::read(gguf)?;
    ensure!(tokenizer.vocabulary() <= config.vocabulary, "it has more tokens than embeddings");
    let source = gguf.text("tokenizer.chat_template").unwrap_or(CHATML);
    let [bos, eos] = tokenizer.ends();
    let template =
        Template::new(source, &bos, &eos, tokenizer.controls().keys().cloned().collect())?;
    Ok((tokenizer, template))
}
