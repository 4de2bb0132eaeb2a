//! A checkpoint's `config.json`, and whether the engine can compute what it describes.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::{architecture, disk};

const MAX_LAYERS: u32 = 1024;
/// For every width, and for the vocabulary.
const MAX_EXTENT: u32 = 1 << 20;
/// The engine's limit, which is better met before the weights are downloaded.
const MAX_HEAD_SIZE: u32 = 128;

/// `config.json`, with transformers' defaults.
#[derive(Deserialize)]
pub struct CheckpointConfig {
    pub model_type: String,
    pub hidden_size: u32,
    pub intermediate_size: u32,
    pub num_hidden_layers: u32,
    pub num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    pub vocab_size: u32,
    pub max_position_embeddings: u32,
    pub rms_norm_eps: Option<f32>,
    rope_theta: Option<f32>,
    hidden_act: Option<String>,
    tie_word_embeddings: Option<bool>,
    #[serde(flatten)]
    pub rest: Json,
}

/// How Llama 3.1 reaches past the context that it was first trained on.
#[derive(Deserialize)]
struct Llama3Rope {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl CheckpointConfig {
    /// Refuses whatever the engine would not compute as transformers does.
    pub fn read(folder: &Path) -> Result<Self> {
        architecture::check(&architecture::of(folder)?)?;
        let config: Self = disk::read_json(&folder.join("config.json"))?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let (heads, kv_heads) = (self.num_attention_heads, self.kv_heads());
        let extents = [self.hidden_size, self.intermediate_size, self.vocab_size, heads, kv_heads];
        ensure!(
            extents.iter().all(|extent| (1..=MAX_EXTENT).contains(extent))
                && (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
                && self.head_size() > 0
                && self.head_size().is_multiple_of(2)
                && self.head_size() <= MAX_EXTENT / heads
                && heads.is_multiple_of(kv_heads),
            "the sizes in config.json are impossible or too large; get the model again"
        );
        let widths = [self.hidden_size, self.intermediate_size, heads * self.head_size()];
        let is_set = |key: &str| self.rest[key] == true;
        let unsupported = [
            (
                self.rope_scalings().any(|rope| !self.is_llama3_rope(rope)),
                "rope scaling other than Llama 3's",
            ),
            (!self.rest["quantization_config"].is_null(), "weights that are already quantised"),
            (self.has_unusual_nope_layers(), "NoPE layers other than every fourth"),
            (is_set("use_sliding_window"), "sliding-window attention"),
            (is_set("mlp_bias") || !self.has_biases() && is_set("attention_bias"), "extra biases"),
            (
                self.hidden_act.as_ref().is_some_and(|it| it != "silu"),
                "an activation other than silu",
            ),
            (self.head_size() > MAX_HEAD_SIZE, &format!("a head size above {MAX_HEAD_SIZE}")),
            (widths.iter().any(|it| !it.is_multiple_of(32)), "a width that is no multiple of 32"),
        ];
        for (present, feature) in unsupported {
            ensure!(!present, "it has {feature}, which cannot be converted; choose another model");
        }
        Ok(())
    }

    /// GGUF has no key for them, so readers assume SmolLM3-3B's.
    fn has_unusual_nope_layers(&self) -> bool {
        let usual: Json = (1..=self.num_hidden_layers).map(|at| u32::from(at % 4 != 0)).collect();
        let is_usual = match (&self.rest["no_rope_layers"], &self.rest["no_rope_layer_interval"]) {
            (Json::Null, interval) => interval.is_null() || interval == 4,
            (layers, _) => *layers == usual,
        };
        self.is_smollm3() && !is_usual
    }

    /// Whether GGUF's architecture rotates neighbouring values, where transformers pairs halves.
    pub fn interleaves_rope(&self) -> bool {
        self.is_llama() || self.is_smollm3()
    }

    pub fn has_tied_embedding(&self) -> bool {
        self.tie_word_embeddings.unwrap_or(self.is_smollm3())
    }

    fn is_llama(&self) -> bool {
        self.model_type == "llama"
    }

    fn is_smollm3(&self) -> bool {
        self.model_type == "smollm3"
    }

    pub fn is_qwen3(&self) -> bool {
        self.model_type == "qwen3"
    }

    pub fn has_biases(&self) -> bool {
        self.model_type == "qwen2"
    }

    pub fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> u32 {
        let usual = if self.is_qwen3() { 128 } else { self.hidden_size / self.num_attention_heads };
        self.head_dim.unwrap_or(usual)
    }

    pub fn rope_base(&self) -> f32 {
        let theta = self.rest["rope_parameters"]["rope_theta"].as_f64().map(|theta| theta as f32);
        theta.or(self.rope_theta).unwrap_or(if self.is_smollm3() { 2e6 } else { 1e4 })
    }

    /// The settings, under their old name or their new, that change the rotary frequencies.
    fn rope_scalings(&self) -> impl Iterator<Item = &Json> {
        [&self.rest["rope_scaling"], &self.rest["rope_parameters"]].into_iter().filter(|rope| {
            rope_kind(rope).is_some_and(|kind| kind != "default")
                || rope.get("factor").is_some_and(|factor| factor.as_f64() != Some(1.0))
        })
    }

    /// Only GGUF's llama has a place for the table.
    fn is_llama3_rope(&self, rope: &Json) -> bool {
        self.is_llama() && rope_kind(rope).is_some_and(|kind| kind == "llama3")
    }

    /// A divisor for each rotary frequency, if they are scaled.
    pub fn rope_divisors(&self) -> Result<Option<Vec<f32>>> {
        let Some(rope) = self.rope_scalings().next() else { return Ok(None) };
        let rope = Llama3Rope::deserialize(rope).ok().filter(Llama3Rope::is_possible).context(
            "the rope scaling in config.json is incomplete or impossible; get the model again",
        )?;
        let (base, count) = (f64::from(self.rope_base()), self.head_size() as usize / 2);
        let divisors = (0..count).map(|at| rope.divisor(base.powf(-(at as f64) / count as f64)));
        Ok(Some(divisors.collect()))
    }
}

fn rope_kind(rope: &Json) -> Option<&Json> {
    rope.get("rope_type").or(rope.get("type"))
}

impl Llama3Rope {
    fn is_possible(&self) -> bool {
        self.factor >= 1.0
            && self.low_freq_factor < self.high_freq_factor
            && self.original_max_position_embeddings > 0.0
    }

    /// A frequency that turned often in the first context is kept, one that hardly did is slowed by
    /// the whole factor, and those between are blended.
    fn divisor(&self, frequency: f64) -> f32 {
        let turns = self.original_max_position_embeddings * frequency / TAU;
        let (low, high) = (self.low_freq_factor, self.high_freq_factor);
        let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
        (kept + (1.0 - kept) / self.factor).recip() as f32
    }
}
