//! What the decoder remembers of one sequence.

use super::Config;
use crate::engine::kernels::LayerCache;

pub struct Cache {
    /// The tokens whose keys and values are valid. The layers may hold stale ones beyond.
    pub(super) tokens: Vec<u32>,
    pub(super) layers: Vec<LayerCache>,
}

impl Cache {
    pub fn new(config: &Config) -> Self {
        let layers = (0..config.layers).map(|_| LayerCache::new(config.heads)).collect();
        Self { tokens: Vec::new(), layers }
    }

    /// Forgets all but the first `length` tokens.
    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
    }

    /// Cuts back to what the cache shares with the start of `tokens`, and returns its length.
    pub fn keep_prefix_of(&mut self, tokens: &[u32]) -> usize {
        let shared = self.tokens.iter().zip(tokens).take_while(|(old, new)| old == new).count();
        self.truncate(shared);
        shared
    }
}
