//! Layers on a GPU, in candle's kernels.
//!
//! All of a pass's tokens attend to the same [`GpuKvCache`] in one product, and a mask hides those of other
//! sequences. So a shared prefix is read once, and what a pass launches depends only on its [`PassShape`].

use anyhow::Result;
use candle_core::{D, DType, Device, Tensor};
use candle_nn::ops::{softmax, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use devcrew_common::Host;

use super::block::{Attention, TransformerBlock};
use super::config::RopeLayout;
use super::gpu_kv_cache::GpuKvCache;
use super::rope::RopeAngles;
use super::{ModelConfig, SequenceInput};
use crate::gpu::{CudaGraphs, GRAPH_ROWS};
use crate::kernels::HeadConfig;

/// The most attention scores to work on at once. Three copies can be alive. Tests take few, to have
/// them split.
const MOST_SCORES: usize = if cfg!(test) { 1 << 15 } else { 32 << 20 };
/// Room for those, for activations and logits, and for the KV cache to overrun a little.
pub const WORKING_BYTES: u64 = 800_000_000;

pub struct GpuLayers {
    device: Device,
    heads: HeadConfig,
    /// Before the slots, which its graphs point into, so that it is dropped first.
    graphs: CudaGraphs<PassShape>,
    slots: GpuKvCache,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PassShape {
    tokens: usize,
    /// How many slots are read.
    span: usize,
    /// Of the slots, whose addresses a recording holds.
    moves: usize,
}

impl GpuLayers {
    pub fn new(
        device: &Device,
        layers: usize,
        config: &ModelConfig,
        context: usize,
    ) -> Result<Self> {
        let slots = GpuKvCache::new(layers, config.heads, context, device)?;
        Ok(Self {
            device: device.clone(),
            heads: config.heads,
            graphs: CudaGraphs::new(device),
            slots,
        })
    }

    pub fn recordings(&self) -> usize {
        self.graphs.count()
    }

    /// Takes `x`, which is on the CPU, through `blocks`. The result holds until the next pass.
    pub fn run(
        &mut self,
        blocks: &[TransformerBlock],
        feeds: &mut [SequenceInput],
        x: &Tensor,
        angles: &RopeAngles,
        host: &Host,
    ) -> Result<Tensor> {
        let mut targets = Vec::new();
        for SequenceInput { cache, tokens, .. } in &mut *feeds {
            // A pass that was interrupted leaves some.
            cache.slots.truncate(cache.tokens.len());
            let taken = self.slots.take(tokens.len())?;
            targets.extend(taken.iter().map(|slot| **slot));
            cache.slots.extend(taken);
        }
        let (tokens, hidden) = x.dims2()?;
        let is_short = tokens <= GRAPH_ROWS;
        let highest = feeds.iter().flat_map(|feed| &feed.cache.slots).map(|slot| **slot).max();
        let span = round_up(highest.unwrap_or(0) + 1, is_short).min(self.slots.count());
        let shape = PassShape { tokens, span, moves: self.slots.moves };

        // One upload.
        let scale = input_scale(self.heads);
        let mut upload = x.flatten_all()?.to_vec1::<f32>()?;
        upload.extend(angles.by_token.iter().flatten().map(|(sin, _)| sin * scale));
        upload.extend(angles.by_token.iter().flatten().map(|(_, cos)| cos * scale));
        add_mask(&mut upload, feeds, span);
        upload.extend(targets.iter().map(|&slot| slot as f32));
        let upload = Tensor::from_vec(upload, ((),), &self.device)?;

        let is_one_run = targets.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let (heads, slots) = (self.heads, &self.slots);
        let work = |upload: &Tensor| {
            let mut start = 0;
            let mut next = |width: usize| {
                start += tokens * width;
                upload.narrow(0, start - tokens * width, tokens * width)?.reshape((tokens, width))
            };
            let (mut x, sines, cosines) =
                (next(hidden)?, next(heads.size / 2)?, next(heads.size / 2)?);
            let mask = next(span)?;
            let target = if is_one_run && !is_short {
                SlotTarget::From(targets[0])
            } else {
                let each = (heads.key_value, tokens, heads.size);
                SlotTarget::Each(next(1)?.to_dtype(DType::U32)?.broadcast_as(each)?.contiguous()?)
            };
            let mut attention =
                GpuAttention { heads, slots, pairs: angles.pairs, sines, cosines, mask, target };
            for block in blocks {
                let queries = block.begin(&x, &mut attention)?;
                x = block.finish(&x, &queries, &attention)?;
            }
            Ok(x)
        };
        if is_short { self.graphs.run(shape, &upload, &work, host) } else { work(&upload) }
    }
}

/// Scaling both queries and keys by this as they rotate saves scaling the scores.
fn input_scale(heads: HeadConfig) -> f32 {
    (heads.size as f32).powf(-0.25)
}

/// Passes that may be replayed take few sizes: 256, 384, 512, 768 and so on.
fn round_up(span: usize, is_short: bool) -> usize {
    span.next_multiple_of(if is_short { (span.next_power_of_two() / 4).max(128) } else { 64 })
}

/// Adds a row for each token: zero at the slots that it sees, and minus infinity at the others.
fn add_mask(values: &mut Vec<f32>, feeds: &[SequenceInput], span: usize) {
    for SequenceInput { cache, .. } in feeds {
        let mut row = vec![f32::NEG_INFINITY; span];
        for (position, slot) in cache.slots.iter().enumerate() {
            row[**slot] = 0.0;
            if position >= cache.tokens.len() {
                values.extend(&row);
            }
        }
    }
}

/// Where a pass's keys and values go.
enum SlotTarget {
    /// Neighbouring slots. candle's scatter takes one token after another, which is slow for many.
    From(usize),
    /// A slot for each value.
    Each(Tensor),
}

struct GpuAttention<'a> {
    heads: HeadConfig,
    slots: &'a GpuKvCache,
    pairs: RopeLayout,
    sines: Tensor,
    cosines: Tensor,
    /// `[tokens, span]`
    mask: Tensor,
    target: SlotTarget,
}

impl GpuAttention<'_> {
    /// From `[tokens, heads × size]` to `[heads, tokens, size]`, which for one token is no work.
    fn by_head(&self, x: &Tensor) -> Result<Tensor> {
        Ok(x.unfold(1, self.heads.size, self.heads.size)?.transpose(0, 1)?.contiguous()?)
    }

    /// Queries or keys by head, scaled, and rotated if the layer `has_rope`.
    fn positioned(&self, x: &Tensor, has_rope: bool) -> Result<Tensor> {
        if !has_rope {
            return Ok((self.by_head(x)? * f64::from(input_scale(self.heads)))?);
        }
        let rotate = match self.pairs {
            RopeLayout::Interleaved => rope_i,
            RopeLayout::Halves => rope,
        };
        Ok(rotate(&self.by_head(x)?.unsqueeze(0)?, &self.cosines, &self.sines)?.squeeze(0)?)
    }
}

impl Attention for GpuAttention<'_> {
    fn remember(&mut self, layer: usize, has_rope: bool, qkv: [Tensor; 3]) -> Result<Tensor> {
        let [queries, keys, values] = qkv;
        let new = [self.positioned(&keys, has_rope)?, self.by_head(&values)?];
        for (all, new) in self.slots.layers[layer].iter().zip(&new) {
            match &self.target {
                SlotTarget::From(first) => all.slice_set(new, 1, *first)?,
                SlotTarget::Each(slots) => all.scatter_set(slots, new, 1)?,
            }
        }
        self.positioned(&queries, has_rope)
    }

    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor> {
        let (tokens, span) = self.mask.dims2()?;
        let at_once = (MOST_SCORES / (self.heads.query * span)).max(1);
        let parts = (0..tokens).step_by(at_once).map(|first| {
            let count = at_once.min(tokens - first);
            let (queries, mask) =
                (queries.narrow(1, first, count)?, self.mask.narrow(0, first, count)?);
            attend(self.heads, &queries, &self.slots.layers[layer], &mask)
        });
        Ok(Tensor::cat(&parts.collect::<Result<Vec<_>>>()?, 0)?)
    }
}

/// Grouped-query attention: the heads of a group are rows of one matmul, so no key is repeated.
fn attend(
    heads: HeadConfig,
    queries: &Tensor,
    [keys, values]: &[Tensor; 2],
    mask: &Tensor,
) -> Result<Tensor> {
    let (HeadConfig { query, key_value, size }, (tokens, span)) = (heads, mask.dims2()?);
    let mut scores =
        queries.reshape((key_value, (), size))?.matmul(&keys.narrow(1, 0, span)?.t()?)?;
    scores = scores.reshape((query, tokens, span))?.broadcast_add(mask)?;
    // CUDA's fused softmax gives a row only 32 threads, which leaves the card idle on a few long ones.
    let is_few_and_long = scores.device().is_cuda() && tokens <= GRAPH_ROWS && span >= 2048;
    scores =
        if is_few_and_long { softmax(&scores, D::Minus1)? } else { softmax_last_dim(&scores)? };
    let outputs = scores.reshape((key_value, (), span))?.matmul(&values.narrow(1, 0, span)?)?;
    Ok(outputs.reshape((query, tokens, size))?.transpose(0, 1)?.reshape((tokens, query * size))?)
}
