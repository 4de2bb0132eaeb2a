//! The KV cache of one sequence.

use super::ModelConfig;
use super::gpu_kv_cache::TokenSlot;
use crate::kernels::LayerKvCache;

/// Clones share their memory up to where they come to differ.
#[derive(Clone)]
pub struct KvCache {
    /// The tokens whose keys and values are valid. The layers may hold stale ones beyond.
    pub(super) tokens: Vec<u32>,
    /// Those that are on a GPU stay empty.
    pub(super) layers: Vec<LayerKvCache>,
    /// Where a GPU has each token.
    pub(super) slots: Vec<TokenSlot>,
}

impl KvCache {
    pub fn new(config: &ModelConfig) -> Self {
        let layers = (0..config.layers).map(|_| LayerKvCache::new(config.heads)).collect();
        Self { tokens: Vec::new(), layers, slots: Vec::new() }
    }

    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Forgets all but the first `length` tokens.
    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.slots.truncate(length);
        self.layers.iter_mut().for_each(|layer| layer.truncate(length));
    }

    /// Cuts back to what the KV cache shares with the start of `tokens`, and returns its length.
    pub fn keep_prefix_of(&mut self, tokens: &[u32]) -> usize {
        let shared = common_prefix(&self.tokens, tokens);
        self.truncate(shared);
        shared
    }
}

/// How many tokens two sequences start with alike.
pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
