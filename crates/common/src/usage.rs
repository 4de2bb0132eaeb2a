//! What replies cost.

use std::ops::{AddAssign, Sub};

use serde::{Deserialize, Serialize};

/// What one reply, or several, cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenUsage {
    /// All prompt tokens, the cached ones included.
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub generated_tokens: usize,
    /// Passes through the model after the prompt.
    pub passes: usize,
    pub prefill_s: f64,
    pub decode_s: f64,
    /// All time in the model.
    pub seconds: f64,
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.generated_tokens = self.generated_tokens.saturating_add(other.generated_tokens);
        self.passes = self.passes.saturating_add(other.passes);
        self.prefill_s += other.prefill_s;
        self.decode_s += other.decode_s;
        self.seconds += other.seconds;
    }
}

/// What was spent since an earlier count.
impl Sub for TokenUsage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens - earlier.prompt_tokens,
            cached_tokens: self.cached_tokens - earlier.cached_tokens,
            generated_tokens: self.generated_tokens - earlier.generated_tokens,
            passes: self.passes - earlier.passes,
            prefill_s: self.prefill_s - earlier.prefill_s,
            decode_s: self.decode_s - earlier.decode_s,
            seconds: self.seconds - earlier.seconds,
        }
    }
}
