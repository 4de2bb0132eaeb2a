//! A decoder's shape, from a model file's metadata.

use anyhow::{Context, Result, bail, ensure};

use super::{Gguf, TensorSource};
use crate::kernels::{HeadConfig, LANES};

#[derive(Clone, Debug)]
pub struct ModelConfig {
    pub layers: usize,
    pub hidden: usize,
    pub feed_forward: usize,
    pub heads: HeadConfig,
    pub vocabulary: usize,
    /// The context that the model was trained for.
    pub context: usize,
    pub norm_epsilon: f32,
    pub rope_base: f32,
    pub rope_layout: RopeLayout,
    /// Every layer whose number, from 1, is a multiple of this has no position embedding (NoPE).
    pub nope_interval: Option<usize>,
    /// Whether each head's query and key are normalised before they rotate.
    pub normed_heads: bool,
}

/// Which two of a head's values rotate together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RopeLayout {
    Interleaved,
    Halves,
}

impl ModelConfig {
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let architecture = gguf.text("general.architecture").unwrap_or("unnamed");
        let (rope_layout, normed_heads) = match architecture {
            "qwen3" => (RopeLayout::Halves, true),
            "qwen2" => (RopeLayout::Halves, false),
            "llama" | "smollm3" => (RopeLayout::Interleaved, false),
            other => bail!(
                "the architecture {other:?} is not supported; use a qwen3, qwen2, llama or smollm3 model"
            ),
        };
        let key = |name: &str| format!("{architecture}.{name}");
        let optional =
            |name: &str| gguf.count(&key(name)).filter(|count| (1..1 << 31).contains(count));
        let count = |name: &str| {
            optional(name).with_context(|| format!("{} is missing or invalid", key(name)))
        };
        let positive = |name: &str, default| {
            let number = gguf.value(&key(name)).map_or(Some(default), |_| gguf.float(&key(name)));
            let number = number.filter(|it| it.is_finite() && *it > 0.0);
            number.with_context(|| format!("{} is invalid", key(name)))
        };

        let (hidden, query) = (count("embedding_length")?, count("attention.head_count")?);
        let heads = HeadConfig {
            query,
            key_value: optional("attention.head_count_kv").unwrap_or(query),
            size: optional("attention.key_length").unwrap_or(hidden / query),
        };
        let feed_forward = count("feed_forward_length")?;
        let scaled = match gguf.text(&key("rope.scaling.type")) {
            Some(kind) => kind != "none",
            None => ["rope.scaling.factor", "rope.scale_linear"]
                .iter()
                .any(|name| gguf.float(&key(name)).is_some_and(|by| by != 0.0 && by != 1.0)),
        };
        let unsupported = [
            (!feed_forward.is_multiple_of(LANES), "this feed-forward width"),
            (!query.is_multiple_of(heads.key_value), "uneven groups of heads"),
            (!heads.has_supported_size(), "this head size"),
            (optional("rope.dimension_count").is_some_and(|n| n != heads.size), "partial rotation"),
            (scaled, "scaled positions (YaRN or linear)"),
            (optional("expert_count").is_some(), "experts"),
        ];
        for (present, feature) in unsupported {
            ensure!(!present, "models with {feature} are not supported; use another model");
        }

        let embedding = gguf.kind("token_embd.weight").context("token_embd.weight is missing")?;
        Ok(Self {
            layers: count("block_count")?,
            hidden,
            feed_forward,
            heads,
            vocabulary: embedding.dims[0],
            context: count("context_length")?,
            norm_epsilon: positive("attention.layer_norm_rms_epsilon", 1e-5)?,
            rope_base: positive("rope.freq_base", 10_000.0)?,
            rope_layout,
            // The format has no key for it.
            nope_interval: (architecture == "smollm3").then_some(4),
            normed_heads,
        })
    }

    pub fn has_rope(&self, layer: usize) -> bool {
        self.nope_interval.is_none_or(|interval| !(layer + 1).is_multiple_of(interval))
    }

    /// The KV cache's size when it holds `tokens`.
    pub fn cache_bytes(&self, tokens: usize) -> u64 {
        let factors = [self.layers, self.heads.key_value, self.heads.size, 2 * size_of::<u16>()];
        factors.iter().fold(tokens as u64, |bytes, &factor| bytes.saturating_mul(factor as u64))
    }
}
