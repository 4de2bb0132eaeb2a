//! The one transformer, for every supported architecture.

use anyhow::{Result, ensure};
use candle_core::quantized::QTensor;
use candle_core::{Device, Tensor};

use super::layers::{Linear, Loader, Norm, Rotary, add, attend, remember, swiglu};
use super::{Cache, Config, Source};
use crate::engine::kernels::InstructionSet;
use crate::event::{Host, Unit};

/// Prompt tokens in a pass: enough to hide the wait for weights, few enough to stay in cache.
const CHUNK: usize = 64;

/// Weights only. All that changes is in a [`Cache`].
pub struct Decoder {
    config: Config,
    set: InstructionSet,
    embedding: QTensor,
    rotary: Rotary,
    blocks: Vec<Block>,
    output_norm: Norm,
    output: Linear,
}

struct Block {
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    feed_forward_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Decoder {
    pub fn load(
        source: &dyn Source,
        config: Config,
        set: InstructionSet,
        host: &Host,
    ) -> Result<Self> {
        let Config { hidden, feed_forward, heads, vocabulary, .. } = config;
        let (queries, keys) = (heads.query * heads.size, heads.key_value * heads.size);
        let mut loader = Loader::new(source, set, host);
        // First, because candle holds it twice for a moment.
        let embedding = loader.quantised("token_embd.weight", &[vocabulary, hidden])?;
        let blocks = (0..config.layers).map(|index| {
            let name = |part: &str| format!("blk.{index}.{part}");
            Ok(Block {
                attention_norm: loader.norm(&name("attn_norm"), &config)?,
                query: loader.linear(&name("attn_q"), queries, hidden)?,
                key: loader.linear(&name("attn_k"), keys, hidden)?,
                value: loader.linear(&name("attn_v"), keys, hidden)?,
                attention_output: loader.linear(&name("attn_output"), hidden, queries)?,
                feed_forward_norm: loader.norm(&name("ffn_norm"), &config)?,
                gate: loader.linear(&name("ffn_gate"), feed_forward, hidden)?,
                up: loader.linear(&name("ffn_up"), feed_forward, hidden)?,
                down: loader.linear(&name("ffn_down"), hidden, feed_forward)?,
            })
        });
        let blocks = blocks.collect::<Result<_>>()?;
        let rotary = Rotary::load(&mut loader, &config)?;
        let output_norm = loader.norm("output_norm", &config)?;
        let output = if loader.has("output.weight") { "output" } else { "token_embd" };
        let output = loader.linear(output, vocabulary, hidden)?;
        loader.finish()?;
        Ok(Self { config, set, embedding, rotary, blocks, output_norm, output })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Makes `cache` hold exactly `prompt`. Returns how many tokens it had already, and the
    /// logits of the next one.
    pub fn prefill(
        &self,
        cache: &mut Cache,
        prompt: &[u32],
        host: &Host,
    ) -> Result<(usize, Vec<f32>)> {
        ensure!(!prompt.is_empty(), "the prompt is empty");
        // The last token always runs: logits are not cached.
        let cached = cache.keep_prefix_of(&prompt[..prompt.len() - 1]);
        let (mut done, total) = (0, prompt.len() - cached);
        let mut logits = Vec::new();
        for chunk in prompt[cached..].chunks(CHUNK) {
            host.progress("reading the prompt", Unit::Tokens, done as u64, total as u64);
            done += chunk.len();
            logits = self.forward(cache, chunk, usize::from(done == total), host)?;
        }
        host.progress("reading the prompt", Unit::Tokens, total as u64, total as u64);
        Ok((cached, logits.swap_remove(0)))
    }

    /// One pass: appends `tokens` to `cache`, and returns logits for the last `wanted` of them.
    pub fn forward(
        &self,
        cache: &mut Cache,
        tokens: &[u32],
        wanted: usize,
        host: &Host,
    ) -> Result<Vec<Vec<f32>>> {
        let (first, end) = (cache.tokens.len(), cache.tokens.len() + tokens.len());
        let turns = self.rotary.at(first..end);
        let mut x = self.embedding.embedding(&Tensor::new(tokens, &Device::Cpu)?)?; // [tokens, hidden]

        for (index, (block, layer)) in self.blocks.iter().zip(&mut cache.layers).enumerate() {
            host.proceed()?;
            let mut normed = block.attention_norm.forward(&x)?;
            let keys = turns.apply(&block.key.forward(&normed)?)?;
            remember(layer, first, &keys, &block.value.forward(&normed)?)?;

            // Past the last keys and values, a token's work serves only its own logits.
            if index + 1 == self.blocks.len() {
                cache.tokens.extend(tokens);
                if wanted == 0 {
                    return Ok(Vec::new());
                }
                x = x.narrow(0, tokens.len() - wanted, wanted)?;
                normed = normed.narrow(0, tokens.len() - wanted, wanted)?;
            }

            let queries = turns.apply(&block.query.forward(&normed)?)?;
            let attended = attend(self.set, layer, end - x.dim(0)?, &queries)?;
            x = add(&x, &block.attention_output.forward(&attended)?)?;

            let normed = block.feed_forward_norm.forward(&x)?;
            let gated =
                swiglu(self.set, &block.gate.forward(&normed)?, &block.up.forward(&normed)?)?;
            x = add(&x, &block.down.forward(&gated)?)?;
        }
        Ok(self.output.forward(&self.output_norm.forward(&x)?)?.to_vec2()?) // [wanted, vocabulary]
    }
}
