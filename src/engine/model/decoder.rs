//! The one transformer, for every supported architecture.

use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};

use super::layers::{Embedding, Linear, Norm, Rotary, add, attend, remember, swiglu};
use super::loader::Loader;
use super::{Cache, Config, Source};
use crate::engine::kernels::{InstructionSet, Matrix, Region};
use crate::event::{Host, Unit};

/// Prompt tokens in a pass: enough to hide the wait for weights, few enough to stay in cache.
pub const CHUNK: usize = 96;

/// Weights only. All that changes is in a [`Cache`].
pub struct Decoder {
    config: Config,
    set: InstructionSet,
    embedding: Embedding,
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
    /// For queries, and for keys.
    head_norms: Option<[Norm; 2]>,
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
        let embedding = loader.embedding("token_embd", vocabulary, hidden)?;
        let blocks = (0..config.layers).map(|index| {
            let name = |part: &str| format!("blk.{index}.{part}");
            let mut head_norm = |part| loader.norm(&name(part), heads.size, &config);
            let head_norms = if config.normed_heads {
                Some([head_norm("attn_q_norm")?, head_norm("attn_k_norm")?])
            } else {
                None
            };
            Ok(Block {
                attention_norm: loader.norm(&name("attn_norm"), hidden, &config)?,
                query: loader.linear(&name("attn_q"), queries, hidden)?,
                key: loader.linear(&name("attn_k"), keys, hidden)?,
                value: loader.linear(&name("attn_v"), keys, hidden)?,
                head_norms,
                attention_output: loader.linear(&name("attn_output"), hidden, queries)?,
                feed_forward_norm: loader.norm(&name("ffn_norm"), hidden, &config)?,
                gate: loader.linear(&name("ffn_gate"), feed_forward, hidden)?,
                up: loader.linear(&name("ffn_up"), feed_forward, hidden)?,
                down: loader.linear(&name("ffn_down"), hidden, feed_forward)?,
            })
        });
        let blocks = blocks.collect::<Result<_>>()?;
        let rotary = loader.rotary(&config)?;
        let output_norm = loader.norm("output_norm", hidden, &config)?;
        let output = if loader.has("output.weight") { "output" } else { "token_embd" };
        let output = loader.linear(output, vocabulary, hidden)?;
        loader.finish()?;
        Ok(Self { config, set, embedding, rotary, blocks, output_norm, output })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The weights that a pass reads, unless candle holds some of them.
    pub fn weights(&self) -> Option<Vec<&Region>> {
        let layers = self.blocks.iter().flat_map(|block| {
            let Block { query, key, value, attention_output, gate, up, down, .. } = block;
            [query, key, value, attention_output, gate, up, down]
        });
        layers.chain([&self.output]).map(|layer| layer.our_matrix().map(Matrix::memory)).collect()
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
            let feed = Feed { cache, tokens: chunk, wanted: usize::from(done == total) };
            logits = self.forward(&mut [feed], host)?;
        }
        host.progress("reading the prompt", Unit::Tokens, total as u64, total as u64);
        Ok((cached, logits.swap_remove(0)))
    }

    /// One pass over the tokens of several sequences. Returns the logits that each wants, in turn.
    pub fn forward(&self, feeds: &mut [Feed], host: &Host) -> Result<Vec<Vec<f32>>> {
        let tokens: Vec<_> = feeds.iter().flat_map(|feed| feed.tokens).copied().collect();
        let mut positions: Vec<_> = feeds.iter().map(Feed::positions).collect();
        let turns = self.rotary.at(&positions);
        let mut x = self.embedding.rows(&tokens)?; // [tokens, hidden]

        for (index, block) in self.blocks.iter().enumerate() {
            host.proceed()?;
            let normed = block.attention_norm.forward(&x)?;
            let [mut queries, mut keys, values] =
                Linear::forward_all([&block.query, &block.key, &block.value], &normed)?;
            if let Some([query_norm, key_norm]) = &block.head_norms {
                (queries, keys) = (query_norm.forward(&queries)?, key_norm.forward(&keys)?);
            }
            let layers = feeds.iter_mut().map(|feed| &mut feed.cache.layers[index]);
            remember(layers.zip(&positions), &turns.apply(&keys)?, &values)?;
            queries = turns.apply(&queries)?;

            // Past the last keys and values, a token's work serves only its own logits.
            if index + 1 == self.blocks.len() {
                let rows = wanted_rows(feeds);
                for (feed, positions) in feeds.iter_mut().zip(&mut positions) {
                    feed.cache.tokens.extend(feed.tokens);
                    positions.start = positions.end - feed.wanted;
                }
                if rows.is_empty() {
                    return Ok(Vec::new());
                }
                let rows = Tensor::new(rows, &Device::Cpu)?;
                (x, queries) = (x.index_select(&rows, 0)?, queries.index_select(&rows, 0)?);
            }

            let layers = feeds.iter().map(|feed| &feed.cache.layers[index]);
            let attended = attend(self.set, layers.zip(&positions), &queries)?;
            x = add(&x, &block.attention_output.forward(&attended)?)?;

            let normed = block.feed_forward_norm.forward(&x)?;
            let [gates, values] = Linear::forward_all([&block.gate, &block.up], &normed)?;
            x = add(&x, &block.down.forward(&swiglu(self.set, &gates, &values)?)?)?;
        }
        Ok(self.output.forward(&self.output_norm.forward(&x)?)?.to_vec2()?) // [wanted, vocabulary]
    }
}

/// One sequence's part in a pass.
pub struct Feed<'a> {
    pub cache: &'a mut Cache,
    /// They are appended to the cache.
    pub tokens: &'a [u32],
    /// For how many of the last of them logits are wanted.
    pub wanted: usize,
}

impl Feed<'_> {
    fn positions(&self) -> Range<usize> {
        self.cache.tokens.len()..self.cache.tokens.len() + self.tokens.len()
    }
}

fn wanted_rows(feeds: &[Feed]) -> Vec<u32> {
    let (mut rows, mut end) = (Vec::new(), 0);
    for feed in feeds {
        end += feed.tokens.len() as u32;
        rows.extend(end - feed.wanted as u32..end);
    }
    rows
}
