//! The one transformer, for every supported architecture.

use std::cell::RefCell;
use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use devcrew_common::{Host, ProgressUnit};

use super::block::TransformerBlock;
use super::cpu_attention::CpuAttention;
use super::gpu_layers::GpuLayers;
use super::layers::{Embedding, Linears, RmsNorm};
use super::loader::Loader;
use super::rope::Rope;
use super::{KvCache, LayerPlacement, ModelConfig, TensorSource};
use crate::kernels::{QuantisedMatrix, Region};
use crate::logits::Logits;

/// Prompt tokens in a pass on the CPU: enough to hide the wait for weights, few enough to stay in cache.
pub const CHUNK: usize = 96;
const GPU_CHUNK: usize = 512;

/// What it has read of a sequence is in a [`KvCache`].
pub struct Decoder {
    config: ModelConfig,
    placement: LayerPlacement,
    /// Before the blocks, which its graphs point into, so that it is dropped first.
    gpu: Option<RefCell<GpuLayers>>,
    embedding: Embedding,
    rope: Rope,
    blocks: Vec<TransformerBlock>,
    output_norm: RmsNorm,
    output: Linears<1>,
}

impl Decoder {
    pub fn load(
        source: &dyn TensorSource,
        config: ModelConfig,
        placement: impl Into<LayerPlacement>,
        host: &Host,
    ) -> Result<Self> {
        let (placement, ModelConfig { hidden, vocabulary, .. }) = (placement.into(), &config);
        let share = placement.share.as_ref();
        let mut loader = Loader::new(source, placement.set, host);
        let embedding = loader.embedding("token_embd", *vocabulary, *hidden)?;
        let rope = loader.rope(&config)?;
        let blocks = (0..config.layers).map(|layer| {
            loader.gpu = share.filter(|it| layer < it.layers).map(|it| it.gpu.device.clone());
            TransformerBlock::load(layer, &config, &mut loader)
        });
        let blocks = blocks.collect::<Result<_>>()?;
        // These stay where the last block went.
        let output_norm = loader.norm("output_norm", *hidden, &config)?;
        let output = loader.linears([source.output_name().into()], [*vocabulary], *hidden)?;
        loader.finish()?;
        let gpu = share.map(|it| GpuLayers::new(&it.gpu.device, it.layers, &config, it.context));
        let gpu = gpu.transpose()?.map(RefCell::new);
        Ok(Self { config, placement, gpu, embedding, rope, blocks, output_norm, output })
    }

    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    pub fn placement(&self) -> &LayerPlacement {
        &self.placement
    }

    /// How many shapes of pass a GPU replays from a recording.
    pub fn recordings(&self) -> usize {
        self.gpu.as_ref().map_or(0, |gpu| gpu.borrow().recordings())
    }

    /// The weights that a pass reads, unless candle holds some of them.
    pub fn weights(&self) -> Option<Vec<&Region>> {
        let matrices = self.blocks.iter().flat_map(TransformerBlock::our_matrices);
        matrices
            .chain(self.output.our_matrices())
            .map(|it| it.map(QuantisedMatrix::memory))
            .collect()
    }

    /// Makes `cache` hold exactly `prompt`. Returns how many tokens it had already, and the
    /// logits of the next one.
    pub fn prefill(
        &self,
        cache: &mut KvCache,
        prompt: &[u32],
        host: &Host,
    ) -> Result<(usize, Logits)> {
        ensure!(!prompt.is_empty(), "the prompt is empty");
        // The last token always runs: logits are not cached.
        let cached = cache.keep_prefix_of(&prompt[..prompt.len() - 1]);
        let (mut done, total) = (0, prompt.len() - cached);
        let size = if self.is_all_on_gpu() { GPU_CHUNK } else { CHUNK };
        let mut logits = Vec::new();
        for chunk in prompt[cached..].chunks(size) {
            host.progress("reading the prompt", ProgressUnit::Tokens, done as u64, total as u64);
            done += chunk.len();
            let feed = SequenceInput { cache, tokens: chunk, wanted: usize::from(done == total) };
            logits = self.forward(&mut [feed], host)?;
        }
        host.progress("reading the prompt", ProgressUnit::Tokens, total as u64, total as u64);
        Ok((cached, logits.swap_remove(0)))
    }

    fn is_all_on_gpu(&self) -> bool {
        self.placement.layers_on_gpu() == self.blocks.len()
    }

    /// One pass over the tokens of several sequences. Returns the logits that each wants, in turn.
    pub fn forward(&self, feeds: &mut [SequenceInput], host: &Host) -> Result<Vec<Logits>> {
        let logits = match &self.placement.share {
            Some(share) => share.gpu.finish(|| self.logits(feeds, host))?,
            None => self.logits(feeds, host)?,
        };
        feeds.iter_mut().for_each(|feed| feed.cache.tokens.extend(feed.tokens));
        Ok(logits)
    }

    fn logits(&self, feeds: &mut [SequenceInput], host: &Host) -> Result<Vec<Logits>> {
        let Some(wanted) = self.run_blocks(feeds, host)? else { return Ok(Vec::new()) };
        let [logits] = self.output.forward(&self.output_norm.forward(&wanted)?)?; // [wanted, vocabulary]
        if self.is_all_on_gpu() { Logits::left_on_gpu(&logits) } else { Logits::fetched(&logits) }
    }

    /// Returns the last block's output for the wanted tokens, if there are any.
    fn run_blocks(&self, feeds: &mut [SequenceInput], host: &Host) -> Result<Option<Tensor>> {
        let tokens: Vec<_> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let positions: Vec<_> = feeds.iter().map(SequenceInput::positions).collect();
        let (angles, rows) = (&self.rope.at(&positions), wanted_rows(feeds));
        let wanted = |x: &Tensor| x.index_select(&Tensor::new(rows.as_slice(), x.device())?, 0);
        let mut x = self.embedding.rows(&tokens)?; // [tokens, hidden]

        let (on_gpu, on_cpu) = self.blocks.split_at(self.placement.layers_on_gpu());
        if let Some(gpu) = &self.gpu {
            host.check_cancelled()?;
            x = gpu.borrow_mut().run(on_gpu, feeds, &x, angles, host)?;
        }
        let Some((last, others)) = on_cpu.split_last() else {
            return Ok((!rows.is_empty()).then(|| wanted(&x)).transpose()?);
        };

        let attention = &mut CpuAttention { set: self.placement.set, feeds, positions, angles };
        x = x.to_device(&Device::Cpu)?;
        for block in others {
            host.check_cancelled()?;
            x = block.finish(&x, &block.begin(&x, attention)?, attention)?;
        }
        // Past the last keys and values, a token's work serves only its own logits.
        host.check_cancelled()?;
        let queries = last.begin(&x, attention)?;
        attention.keep_wanted();
        (!rows.is_empty())
            .then(|| last.finish(&wanted(&x)?, &wanted(&queries)?, attention))
            .transpose()
    }
}

/// One sequence's part in a pass.
pub struct SequenceInput<'a> {
    pub cache: &'a mut KvCache,
    /// They are appended to the KV cache.
    pub tokens: &'a [u32],
    /// For how many of the last of them logits are wanted.
    pub wanted: usize,
}

impl SequenceInput<'_> {
    fn positions(&self) -> Range<usize> {
        self.cache.tokens.len()..self.cache.tokens.len() + self.tokens.len()
    }
}

fn wanted_rows(feeds: &[SequenceInput]) -> Vec<u32> {
    let (mut rows, mut end) = (Vec::new(), 0);
    for feed in feeds {
        end += feed.tokens.len() as u32;
        rows.extend(end - feed.wanted as u32..end);
    }
    rows
}
