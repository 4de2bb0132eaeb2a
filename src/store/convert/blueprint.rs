//! What a checkpoint's GGUF will hold, worked out from its small files alone.

use std::path::Path;

use anyhow::{Result, ensure};
use candle_core::quantized::GgmlDType;
use serde::Deserialize;
use serde_json::Value as Json;

use super::gguf::{self, Metadata, Value};
use super::vocabulary;
use crate::store::disk;

const ARCHITECTURES: [&str; 2] = ["qwen2", "llama"];
const MAX_LAYERS: u32 = 1024;
/// For every width, and for the vocabulary.
const MAX_EXTENT: u32 = 1 << 20;

pub struct Blueprint {
    config: Config,
    vocabulary: Metadata,
    pub tensors: Vec<Tensor>,
}

pub struct Tensor {
    pub name: String,
    /// Its name in the checkpoint.
    pub source: String,
    /// `[rows, columns]` or `[length]`.
    pub shape: Vec<usize>,
    pub dtype: GgmlDType,
    /// GGUF's llama rotates neighbouring rows together, where transformers pairs each head's two
    /// halves. This is the size of the heads whose halves must be interleaved.
    pub interleave: Option<usize>,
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

pub fn knows_architecture(folder: &Path) -> bool {
    architecture(folder).is_ok_and(|name| check_architecture(&name).is_ok())
}

pub fn check_architecture(name: &str) -> Result<()> {
    let known = ARCHITECTURES.join(" or ");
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
        Ok(Self { tensors: config.tensors(), config, vocabulary })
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
        let theta = config.rest["rope_parameters"]["rope_theta"].as_f64().map(|theta| theta as f32);
        let shape = [
            ("block_count", Value::Count(config.num_hidden_layers)),
            ("context_length", Value::Count(config.max_position_embeddings)),
            ("embedding_length", Value::Count(config.hidden_size)),
            ("feed_forward_length", Value::Count(config.intermediate_size)),
            ("attention.head_count", Value::Count(config.num_attention_heads)),
            ("attention.head_count_kv", Value::Count(config.kv_heads())),
            ("attention.layer_norm_rms_epsilon", Value::Real(config.rms_norm_eps.unwrap_or(1e-6))),
            ("rope.freq_base", Value::Real(theta.or(config.rope_theta).unwrap_or(10_000.0))),
            ("rope.dimension_count", Value::Count(config.head_size())),
        ];
        (general.into_iter().map(|(key, value)| (format!("general.{key}"), value)))
            .chain(shape.map(|(key, value)| (format!("{}.{key}", config.model_type), value)))
            .chain(self.vocabulary.iter().cloned())
            .collect()
    }
}

impl Tensor {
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
                && self.hidden_size.is_multiple_of(2 * heads)
                && heads.is_multiple_of(kv_heads),
            "the sizes in config.json are impossible or too large; get the model again"
        );
        let scales_rope = ["rope_scaling", "rope_parameters"].iter().any(|key| {
            let rope = &self.rest[key];
            rope.get("rope_type").or(rope.get("type")).is_some_and(|kind| kind != "default")
                || rope.get("factor").is_some_and(|factor| factor.as_f64() != Some(1.0))
        });
        let is_set = |key: &str| self.rest[key] == true;
        let unsupported = [
            (scales_rope, "rope scaling"),
            (!self.rest["quantization_config"].is_null(), "weights that are already quantised"),
            (is_set("use_sliding_window"), "sliding-window attention"),
            (is_set("mlp_bias") || self.is_llama() && is_set("attention_bias"), "extra biases"),
            (
                self.hidden_act.as_ref().is_some_and(|it| it != "silu"),
                "an activation other than silu",
            ),
            (self.head_dim.is_some_and(|size| size != self.head_size()), "a head size of its own"),
            (
                !self.hidden_size.is_multiple_of(32) || !self.intermediate_size.is_multiple_of(32),
                "a width that is no multiple of 32",
            ),
        ];
        for (present, feature) in unsupported {
            ensure!(!present, "it has {feature}, which cannot be converted; choose another model");
        }
        Ok(())
    }

    fn is_llama(&self) -> bool {
        self.model_type == "llama"
    }

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn head_size(&self) -> u32 {
        self.hidden_size / self.num_attention_heads
    }

    fn fits_k_quants(&self) -> bool {
        self.hidden_size.is_multiple_of(256)
    }

    /// In llama.cpp's Q4_K_M mix, with Q8_0 wherever its blocks of 256 do not fit.
    fn tensors(&self) -> Vec<Tensor> {
        use GgmlDType::{F32, Q4K, Q6K, Q8_0};
        let [hidden, inner, vocabulary, head, layers] = [
            self.hidden_size,
            self.intermediate_size,
            self.vocab_size,
            self.head_size(),
            self.num_hidden_layers,
        ]
        .map(|extent| extent as usize);
        let kv = head * self.kv_heads() as usize;
        let vector = |name: String, source: String, length| Tensor {
            name,
            source,
            shape: vec![length],
            dtype: F32,
            interleave: None,
        };
        let matrix = |name: &str, source: &str, rows, columns: usize, dtype| Tensor {
            name: format!("{name}.weight"),
            source: format!("{source}.weight"),
            shape: vec![rows, columns],
            dtype: if self.fits_k_quants() && columns.is_multiple_of(256) { dtype } else { Q8_0 },
            interleave: None,
        };
        let norm = |name: &str, source: &str| {
            vector(format!("{name}.weight"), format!("{source}.weight"), hidden)
        };

        let tied = self.tie_word_embeddings == Some(true);
        let embedding = if tied { Q6K } else { Q4K };
        let mut tensors = vec![
            matrix("token_embd", "model.embed_tokens", vocabulary, hidden, embedding),
            norm("output_norm", "model.norm"),
        ];
        tensors.extend((!tied).then(|| matrix("output", "lm_head", vocabulary, hidden, Q6K)));
        for layer in 0..layers {
            let fine = if deserves_more_bits(layer, layers) { Q6K } else { Q4K };
            let (ours, theirs) = (format!("blk.{layer}"), format!("model.layers.{layer}"));
            let names = |name, source| (format!("{ours}.{name}"), format!("{theirs}.{source}"));
            for (name, source) in [
                names("attn_norm", "input_layernorm"),
                names("ffn_norm", "post_attention_layernorm"),
            ] {
                tensors.push(norm(&name, &source));
            }
            for ((name, source), rows, dtype, rotated) in [
                (names("attn_q", "self_attn.q_proj"), hidden, Q4K, true),
                (names("attn_k", "self_attn.k_proj"), kv, Q4K, true),
                (names("attn_v", "self_attn.v_proj"), kv, fine, false),
            ] {
                let interleave = (rotated && self.is_llama()).then_some(head);
                tensors.push(Tensor { interleave, ..matrix(&name, &source, rows, hidden, dtype) });
                if !self.is_llama() {
                    tensors.push(vector(name + ".bias", source + ".bias", rows));
                }
            }
            for ((name, source), rows, columns, dtype) in [
                (names("attn_output", "self_attn.o_proj"), hidden, hidden, Q4K),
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

/// The first and last eighth of the layers, and every third one between them.
fn deserves_more_bits(layer: usize, layers: usize) -> bool {
    layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
}
