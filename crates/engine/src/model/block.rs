//! One layer of the transformer, on any device.

use anyhow::Result;
use candle_core::Tensor;

use super::ModelConfig;
use super::layers::{Kernels, Linears, RmsNorm};
use super::loader::Loader;
use crate::kernels::QuantisedMatrix;

/// The positions of one pass, and the KV cache that they look back on.
pub trait Attention {
    /// Rotates queries and keys if the layer `has_rope`, stores keys and values, and returns the queries.
    fn remember(&mut self, layer: usize, has_rope: bool, qkv: [Tensor; 3]) -> Result<Tensor>;

    /// Returns `[tokens, heads × size]`.
    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor>;
}

pub struct TransformerBlock {
    layer: usize,
    has_rope: bool,
    kernels: Kernels,
    attention_norm: RmsNorm,
    query_key_value: Linears<3>,
    /// For queries, and for keys.
    head_norms: Option<[RmsNorm; 2]>,
    attention_output: Linears<1>,
    feed_forward_norm: RmsNorm,
    gate_up: Linears<2>,
    down: Linears<1>,
}

impl TransformerBlock {
    pub fn load(layer: usize, config: &ModelConfig, loader: &mut Loader) -> Result<Self> {
        let &ModelConfig { hidden, feed_forward, heads, .. } = config;
        let (queries, keys) = (heads.query * heads.size, heads.key_value * heads.size);
        let name = |part: &str| format!("blk.{layer}.{part}");
        let mut head_norm = |part| loader.norm(&name(part), heads.size, config);
        let head_norms = if config.normed_heads {
            Some([head_norm("attn_q_norm")?, head_norm("attn_k_norm")?])
        } else {
            None
        };
        Ok(Self {
            layer,
            has_rope: config.has_rope(layer),
            kernels: loader.kernels(),
            attention_norm: loader.norm(&name("attn_norm"), hidden, config)?,
            query_key_value: loader.linears(
                ["attn_q", "attn_k", "attn_v"].map(name),
                [queries, keys, keys],
                hidden,
            )?,
            head_norms,
            attention_output: loader.linears([name("attn_output")], [hidden], queries)?,
            feed_forward_norm: loader.norm(&name("ffn_norm"), hidden, config)?,
            gate_up: loader.linears(["ffn_gate", "ffn_up"].map(name), [feed_forward; 2], hidden)?,
            down: loader.linears([name("ffn_down")], [hidden], feed_forward)?,
        })
    }

    /// The part that later tokens need. Returns the queries of `x`, which is `[tokens, hidden]`.
    pub fn begin(&self, x: &Tensor, attention: &mut impl Attention) -> Result<Tensor> {
        let [mut queries, mut keys, values] =
            self.query_key_value.forward(&self.attention_norm.forward(x)?)?;
        if let Some([query_norm, key_norm]) = &self.head_norms {
            (queries, keys) = (query_norm.forward(&queries)?, key_norm.forward(&keys)?);
        }
        attention.remember(self.layer, self.has_rope, [queries, keys, values])
    }

    /// The rest, which gives the next layer's `x`.
    pub fn finish(
        &self,
        x: &Tensor,
        queries: &Tensor,
        attention: &impl Attention,
    ) -> Result<Tensor> {
        let [attended] = self.attention_output.forward(&attention.attend(self.layer, queries)?)?;
        let x = self.kernels.add(x, &attended)?;

        let [gates, values] = self.gate_up.forward(&self.feed_forward_norm.forward(&x)?)?;
        let [change] = self.down.forward(&self.kernels.swiglu(&gates, &values)?)?;
        self.kernels.add(&x, &change)
    }

    pub fn our_matrices(&self) -> impl Iterator<Item = Option<&QuantisedMatrix>> {
        (self.query_key_value.our_matrices())
            .chain(self.attention_output.our_matrices())
            .chain(self.gate_up.our_matrices())
            .chain(self.down.our_matrices())
    }
}
