//! What a checkpoint's GGUF will hold, worked out from its small files alone.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::GgmlDType;
use serde::Deserialize;
use serde_json::Value as Json;

use super::gguf::{self, Metadata, Value};
use super::vocabulary;
use crate::store::disk;

const ARCHITECTURES: [&str; 3] = ["qwen3", "qwen2", "llama"];
const MAX_LAYERS: u32 = 1024;
/// For every width, and for the vocabulary.
const MAX_EXTENT: u32 = 1 << 20;
/// The engine's limit, which is better met before the weights are downloaded.
const MAX_HEAD_SIZE: u32 = 128;

pub struct Blueprint {
    config: Config,
    vocabulary: Metadata,
    pub tensors: Vec<Tensor>,
}

pub struct Tensor {
    pub name: String,
    pub source: Source,
    /// `[rows, columns]` or `[length]`.
    pub shape: Vec<usize>,
    pub dtype: GgmlDType,
    /// GGUF's llama rotates neighbouring rows together, where transformers pairs each head's two
    /// halves. This is the size of the heads whose halves must be interleaved.
    pub interleave: Option<usize>,
}

pub enum Source {
    /// Its name in the checkpoint.
    Stored(String),
    /// A table that GGUF holds and transformers works out from `config.json`.
    Computed(Vec<f32>),
}

/// `config.json`, with transformers' defaults.
#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    vocab_size: u32,
    max_position_embeddings: u32,
    rms_norm_eps: Option<f32>,
    rope_theta: Option<f32>,
    hidden_act: Option<String>,
    tie_word_embeddings: Option<bool>,
    #[serde(flatten)]
    rest: Json,
}

/// How Llama 3.1 reaches past the context that it was first trained on.
#[derive(Deserialize)]
struct Llama3Rope {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

pub fn knows_architecture(folder: &Path) -> bool {
    architecture(folder).is_ok_and(|name| check_architecture(&name).is_ok())
}

pub fn check_architecture(name: &str) -> Result<()> {
    let [others @ .., last] = ARCHITECTURES;
    let known = format!("{} or {last}", others.join(", "));
    ensure!(ARCHITECTURES.contains(&name), "its architecture is {name:?}; choose a {known} model");
    Ok(())
}

fn architecture(folder: &Path) -> Result<String> {
    let config: Json = disk::read_json(&folder.join("config.json"))?;
    Ok(config["model_type"].as_str().unwrap_or("unknown").to_owned())
}

impl Blueprint {
    /// Refuses whatever the engine would not compute as transformers does.
    pub fn read(folder: &Path) -> Result<Self> {
        check_architecture(&architecture(folder)?)?;
        let config: Config = disk::read_json(&folder.join("config.json"))?;
        config.check()?;
        let vocabulary = vocabulary::read(folder, config.vocab_size as usize, &config.rest)?;
        let tensors = config.rope_table()?.into_iter().chain(config.tensors()).collect();
        Ok(Self { config, vocabulary, tensors })
    }

    /// Of the whole file.
    pub fn size(&self) -> u64 {
        let header = gguf::header(&self.metadata(""), &self.tensors).len() as u64;
        header + self.tensors.iter().map(Tensor::size).sum::<u64>()
    }

    pub fn mix(&self) -> &'static str {
        if self.config.fits_k_quants() { "Q4_K_M" } else { "Q8_0" }
    }

    pub fn metadata(&self, name: &str) -> Metadata {
        const MOSTLY_Q8_0: u32 = 7;
        const MOSTLY_Q4_K_M: u32 = 15;
        let config = &self.config;
        let file_type = if config.fits_k_quants() { MOSTLY_Q4_K_M } else { MOSTLY_Q8_0 };
        let general = [
            ("architecture", Value::Text(config.model_type.clone())),
            ("name", Value::Text(name.into())),
            ("file_type", Value::Count(file_type)),
            ("quantization_version", Value::Count(2)),
        ];
        let shape = [
            ("block_count", Value::Count(config.num_hidden_layers)),
            ("context_length", Value::Count(config.max_position_embeddings)),
            ("embedding_length", Value::Count(config.hidden_size)),
            ("feed_forward_length", Value::Count(config.intermediate_size)),
            ("attention.head_count", Value::Count(config.num_attention_heads)),
            ("attention.head_count_kv", Value::Count(config.kv_heads())),
            ("attention.key_length", Value::Count(config.head_size())),
            ("attention.value_length", Value::Count(config.head_size())),
            ("attention.layer_norm_rms_epsilon", Value::Real(config.rms_norm_eps.unwrap_or(1e-6))),
            ("rope.freq_base", Value::Real(config.rope_base())),
            ("rope.dimension_count", Value::Count(config.head_size())),
        ];
        (general.into_iter().map(|(key, value)| (format!("general.{key}"), value)))
            .chain(shape.map(|(key, value)| (format!("{}.{key}", config.model_type), value)))
            .chain(self.vocabulary.iter().cloned())
            .collect()
    }
}

impl Tensor {
    fn vector(name: String, source: Source, length: usize) -> Self {
        Self { name, source, shape: vec![length], dtype: GgmlDType::F32, interleave: None }
    }

    pub fn size(&self) -> u64 {
        let blocks = self.shape.iter().product::<usize>() / self.dtype.block_size();
        (blocks * self.dtype.type_size()) as u64
    }
}

impl Config {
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

    fn is_llama(&self) -> bool {
        self.model_type == "llama"
    }

    fn is_qwen3(&self) -> bool {
        self.model_type == "qwen3"
    }

    fn has_biases(&self) -> bool {
        self.model_type == "qwen2"
    }

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn head_size(&self) -> u32 {
        let usual = if self.is_qwen3() { 128 } else { self.hidden_size / self.num_attention_heads };
        self.head_dim.unwrap_or(usual)
    }

    fn rope_base(&self) -> f32 {
        let theta = self.rest["rope_parameters"]["rope_theta"].as_f64().map(|theta| theta as f32);
        theta.or(self.rope_theta).unwrap_or(10_000.0)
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
    fn rope_table(&self) -> Result<Option<Tensor>> {
        let Some(rope) = self.rope_scalings().next() else { return Ok(None) };
        let rope = Llama3Rope::deserialize(rope).ok().filter(Llama3Rope::is_possible).context(
            "the rope scaling in config.json is incomplete or impossible; get the model again",
        )?;
        let (base, count) = (f64::from(self.rope_base()), self.head_size() as usize / 2);
        let divisors = (0..count).map(|at| rope.divisor(base.powf(-(at as f64) / count as f64)));
        let source = Source::Computed(divisors.collect());
        Ok(Some(Tensor::vector("rope_freqs.weight".into(), source, count)))
    }

    fn fits_k_quants(&self) -> bool {
        self.hidden_size.is_multiple_of(256)
    }

    /// In llama.cpp's Q4_K_M mix, with Q8_0 wherever its blocks of 256 do not fit.
    fn tensors(&self) -> Vec<Tensor> {
        use GgmlDType::{Q4K, Q6K, Q8_0};
        let [hidden, inner, vocabulary, head, layers] = [
            self.hidden_size,
            self.intermediate_size,
            self.vocab_size,
            self.head_size(),
            self.num_hidden_layers,
        ]
        .map(|extent| extent as usize);
        let [queries, kv] =
            [self.num_attention_heads, self.kv_heads()].map(|it| head * it as usize);
        let vector = |name, source, length| Tensor::vector(name, Source::Stored(source), length);
        let matrix = |name: &str, source: &str, rows, columns: usize, dtype| Tensor {
            name: format!("{name}.weight"),
            source: Source::Stored(format!("{source}.weight")),
            shape: vec![rows, columns],
            dtype: if self.fits_k_quants() && columns.is_multiple_of(256) { dtype } else { Q8_0 },
            interleave: None,
        };
        let norm = |name: &str, source: &str, length| {
            vector(format!("{name}.weight"), format!("{source}.weight"), length)
        };

        let tied = self.tie_word_embeddings == Some(true);
        let embedding = if tied { Q6K } else { Q4K };
        let mut tensors = vec![
            matrix("token_embd", "model.embed_tokens", vocabulary, hidden, embedding),
            norm("output_norm", "model.norm", hidden),
        ];
        tensors.extend((!tied).then(|| matrix("output", "lm_head", vocabulary, hidden, Q6K)));
        for layer in 0..layers {
            let fine = if deserves_more_bits(layer, layers) { Q6K } else { Q4K };
            let (ours, theirs) = (format!("blk.{layer}"), format!("model.layers.{layer}"));
            let names = |name, source| (format!("{ours}.{name}"), format!("{theirs}.{source}"));
            for ((name, source), length, present) in [
                (names("attn_norm", "input_layernorm"), hidden, true),
                (names("ffn_norm", "post_attention_layernorm"), hidden, true),
                (names("attn_q_norm", "self_attn.q_norm"), head, self.is_qwen3()),
                (names("attn_k_norm", "self_attn.k_norm"), head, self.is_qwen3()),
            ] {
                tensors.extend(present.then(|| norm(&name, &source, length)));
            }
            for ((name, source), rows, dtype, rotated) in [
                (names("attn_q", "self_attn.q_proj"), queries, Q4K, true),
                (names("attn_k", "self_attn.k_proj"), kv, Q4K, true),
                (names("attn_v", "self_attn.v_proj"), kv, fine, false),
            ] {
                let interleave = (rotated && self.is_llama()).then_some(head);
                tensors.push(Tensor { interleave, ..matrix(&name, &source, rows, hidden, dtype) });
                if self.has_biases() {
                    tensors.push(vector(name + ".bias", source + ".bias", rows));
                }
            }
            for ((name, source), rows, columns, dtype) in [
                (names("attn_output", "self_attn.o_proj"), hidden, queries, Q4K),
                (names("ffn_gate", "mlp.gate_proj"), inner, hidden, Q4K),
                (names("ffn_up", "mlp.up_proj"), inner, hidden, Q4K),
                (names("ffn_down", "mlp.down_proj"), hidden, inner, fine),
            ] {
                tensors.push(matrix(&name, &source, rows, columns, dtype));
            }
        }
        tensors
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

/// The first and last eighth of the layers, and every third one between them.
fn deserves_more_bits(layer: usize, layers: usize) -> bool {
    layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
}
