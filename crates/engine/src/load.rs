//! From files to an [`Engine`].

use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;
use devcrew_common::memory::available_memory;

use super::batch::SequenceState;
use super::kernels::{InstructionSet, threads};
use super::memory::ensure_room;
use super::model::{
    Decoder, Gguf, KvCache, LayerPlacement, MemoryPlanner, ModelConfig, TensorSource,
};
use super::speculation::{DraftFile, DraftState, Drafter};
use super::tokenizer::Tokenizer;
use super::{DEFAULT_CONTEXT, Engine, EngineOptions, Gpu, MAX_CONTEXT};
use crate::chat::{CHATML, ChatTemplate};

impl Engine {
    /// `draft` is a small model with the same vocabulary, to draft tokens with.
    pub fn load(
        name: &str,
        path: &Path,
        draft: Option<&Path>,
        options: &EngineOptions,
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
    options: &EngineOptions,
    host: &Host,
) -> Result<Engine> {
    let gguf = Gguf::open(path)?;
    let config = ModelConfig::read(&gguf)?;
    let context = context(options.context, &config)?;
    let draft = draft.map(|path| DraftFile::open(path, &gguf)).transpose()?;

    let mut models = vec![(&gguf as &dyn TensorSource, &config)];
    models.extend(draft.iter().map(|draft| (&draft.weights as &dyn TensorSource, &draft.config)));
    let (placements, kv_bytes_per_token) = place(&models, context, options.gpu.as_ref(), host)?;
    let placement = &placements[0];
    let kernels = format!("{} kernels, {} threads", placement.set.name(), threads());
    host.detail(format!("on {placement}; {kernels}, context {context}"));

    // The tokenizer is one thread's work, and the weights fill in around it.
    let (language, decoders) = thread::scope(|scope| {
        let language = scope.spawn(|| language(&gguf, &config));
        let decoders =
            Decoder::load(&gguf, config.clone(), placement.clone(), host).and_then(|decoder| {
                let draft_model =
                    draft.map(|draft| draft.load(&config, placements[1].clone(), host));
                Ok((decoder, draft_model.transpose()?))
            });
        (language.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), decoders)
    });
    let ((tokenizer, template), (decoder, draft_model)) = (language?, decoders?);
    Ok(Engine {
        name: name.to_owned(),
        options: options.clone(),
        context,
        kv_bytes_per_token,
        decoder,
        saved_prefix: None,
        history: SequenceState { cache: KvCache::new(&config), draft_state: DraftState::default() },
        tokenizer: Arc::new(tokenizer),
        template,
        grammars: None,
        drafter: options.speculate.then(|| Drafter::new(draft_model)),
    })
}

/// Where each of a model and its draft goes, and what a token then takes in the CPU's KV caches.
/// Fails if they do not fit in memory.
pub(super) fn place(
    models: &[(&dyn TensorSource, &ModelConfig)],
    context: usize,
    gpu: Option<&Gpu>,
    host: &Host,
) -> Result<(Vec<LayerPlacement>, u64)> {
    let card = gpu.zip(gpu.map(Gpu::free_memory).transpose()?);
    let mut planner = MemoryPlanner::new(InstructionSet::chosen()?, context, card);
    let placements: Vec<_> =
        models.iter().map(|(source, config)| planner.place(*source, config)).collect();
    let MemoryPlanner { weights, kv_bytes_per_token, reserved, .. } = planner;
    let caches = kv_bytes_per_token.saturating_mul(context as u64).saturating_add(reserved);
    ensure_room(weights, caches, context, available_memory())?;

    let (placed, layers) = (placements[0].layers_on_gpu(), models[0].1.layers);
    if let Some((gpu, free)) = card.filter(|_| placed < layers) {
        let cause = if placed == gpu.most_layers {
            "as --gpu-layers asks".into()
        } else {
            format!("as {:.1} GB is free there; a lower --context fits more", free as f64 / 1e9)
        };
        host.notice(format!(
            "{placed} of {layers} layers run on {} and the rest on the CPU, {cause}",
            gpu.name
        ));
    }
    Ok((placements, kv_bytes_per_token))
}

fn context(wanted: Option<usize>, config: &ModelConfig) -> Result<usize> {
    let most = config.context.min(MAX_CONTEXT);
    let context = wanted.unwrap_or(most.min(DEFAULT_CONTEXT));
    ensure!(context <= most, "its context is at most {most} tokens; lower --context");
    Ok(context)
}

fn language(gguf: &Gguf, config: &ModelConfig) -> Result<(Tokenizer, ChatTemplate)> {
    let tokenizer = Tokenizer::read(gguf)?;
    ensure!(tokenizer.vocabulary() <= config.vocabulary, "it has more tokens than embeddings");
    let source = gguf.text("tokenizer.chat_template").unwrap_or(CHATML);
    let [bos, eos] = tokenizer.ends();
    let template =
        ChatTemplate::new(source, &bos, &eos, tokenizer.controls().keys().cloned().collect())?;
    Ok((tokenizer, template))
}
