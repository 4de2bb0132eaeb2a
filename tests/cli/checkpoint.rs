//! A tiny safetensors checkpoint with seeded weights.

use std::collections::BTreeMap;
use std::path::PathBuf;

use candle_core::{DType, Device, Tensor};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::Scratch;

pub const HEADS: usize = 4;
pub const KV_HEADS: usize = 2;
const LAYERS: usize = 2;
const TOKENS: usize = 8;

pub struct Checkpoint {
    pub config: Value,
    pub tokenizer: Value,
    pub settings: Value,
    pub tensors: BTreeMap<String, Tensor>,
    pub shards: usize,
}

impl Checkpoint {
    /// A llama has tied embeddings; a qwen2 has an output matrix and biases.
    pub fn new(architecture: &str, hidden: usize, inner: usize, dtype: DType) -> Self {
        Self::of(config(architecture, hidden, inner), dtype)
    }

    /// Llama 3.1's layout and Qwen3's, each with an output matrix and without, and SmolLM3's.
    pub fn recent(hidden: usize) -> [(&'static str, Self); 5] {
        // So short a first context that a few dozen tokens show the kept, blended and slowed waves.
        let rope = json!({
            "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        });
        [
            ("llama 3.1", "llama", false, "rope_scaling", rope.clone()),
            ("llama 3.2", "llama", true, "rope_scaling", rope),
            ("qwen3", "qwen3", false, "head_dim", 16.into()),
            ("tied qwen3", "qwen3", true, "head_dim", 128.into()),
            ("smollm3", "smollm3", true, "num_hidden_layers", 4.into()),
        ]
        .map(|(name, architecture, tied, key, value)| {
            let mut config = config(architecture, hidden, hidden);
            config["vocab_size"] = 64.into();
            config["max_position_embeddings"] = 4096.into();
            config["tie_word_embeddings"] = tied.into();
            config[key] = value;
            (name, Self::of(config, DType::F32))
        })
    }

    fn of(config: Value, dtype: DType) -> Self {
        let size = |key: &str| config[key].as_u64().map(|size| size as usize);
        let [hidden, inner, tokens] =
            ["hidden_size", "intermediate_size", "vocab_size"].map(|key| size(key).unwrap());
        let head = size("head_dim").unwrap_or(hidden / HEADS);
        let (tied, kv) = (config["tie_word_embeddings"] == true, head * KV_HEADS);
        let mut shapes = vec![
            ("model.embed_tokens.weight".to_owned(), vec![tokens, hidden]),
            ("model.norm.weight".to_owned(), vec![hidden]),
        ];
        shapes.extend((!tied).then(|| ("lm_head.weight".to_owned(), vec![tokens, hidden])));
        for layer in 0..size("num_hidden_layers").unwrap() {
            for (name, shape) in [
                ("input_layernorm", vec![hidden]),
                ("post_attention_layernorm", vec![hidden]),
                ("self_attn.q_proj", vec![head * HEADS, hidden]),
                ("self_attn.k_proj", vec![kv, hidden]),
                ("self_attn.v_proj", vec![kv, hidden]),
                ("self_attn.o_proj", vec![hidden, head * HEADS]),
                ("mlp.gate_proj", vec![inner, hidden]),
                ("mlp.up_proj", vec![inner, hidden]),
                ("mlp.down_proj", vec![hidden, inner]),
            ] {
                let is_input = name.starts_with("self_attn") && !name.ends_with("o_proj");
                if is_input && config["model_type"] == "qwen2" {
                    shapes.push((format!("model.layers.{layer}.{name}.bias"), vec![shape[0]]));
                }
                shapes.push((format!("model.layers.{layer}.{name}.weight"), shape));
            }
            if config["model_type"] == "qwen3" {
                let name = |part| format!("model.layers.{layer}.self_attn.{part}_norm.weight");
                shapes.extend(["q", "k"].map(|part| (name(part), vec![head])));
            }
        }
        let mut random = StdRng::seed_from_u64(1);
        let tensors = shapes.into_iter().map(|(name, shape)| {
            // Norms near one and products that keep their input's size, so that every part counts.
            let (middle, reach) = match shape[..] {
                [_, columns] => (0.0, (3.0 / columns as f32).sqrt()),
                _ => (1.0, 0.5),
            };
            let values = (0..shape.iter().product())
                .map(|_: usize| middle + random.random_range(-reach..reach));
            let tensor = Tensor::from_iter(values, &Device::Cpu).unwrap();
            (name, tensor.reshape(shape).unwrap().to_dtype(dtype).unwrap())
        });
        Self {
            config,
            tokenizer: json!({
                "model": { "type": "BPE", "vocab": { "a": 0, "b": 1, "ab": 2 }, "merges": [["a", "b"]] },
                "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": false },
                "added_tokens": [
                    { "id": 3, "content": "<s>", "special": true },
                    { "id": 4, "content": "<|end|>", "special": false },
                    { "id": 5, "content": "<tool_call>", "special": false },
                ],
            }),
            settings: json!({ "eos_token": { "content": "<|end|>" }, "chat_template": "{{ 1 }}" }),
            tensors: tensors.collect(),
            shards: 1,
        }
    }

    pub fn small() -> Self {
        Self::new("llama", 32, 32, DType::F32)
    }

    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let mut files: Vec<_> = [
            ("config.json", &self.config),
            ("tokenizer.json", &self.tokenizer),
            ("tokenizer_config.json", &self.settings),
        ]
        .map(|(name, json)| (name.into(), json.to_string().into()))
        .into();
        for shard in 0..self.shards {
            let name = match self.shards {
                1 => "model.safetensors".into(),
                count => format!("model-{:05}-of-{count:05}.safetensors", shard + 1),
            };
            let tensors = self.tensors.iter().skip(shard).step_by(self.shards);
            files.push((name, safetensors::serialize(tensors, None).unwrap()));
        }
        files
    }

    /// Writes the folder `tiny`.
    pub fn write(&self, scratch: &Scratch) -> PathBuf {
        for (name, bytes) in self.files() {
            scratch.write(format!("tiny/{name}"), bytes);
        }
        scratch.path("tiny")
    }
}

fn config(architecture: &str, hidden: usize, inner: usize) -> Value {
    json!({
        "model_type": architecture, "hidden_size": hidden, "intermediate_size": inner,
        "num_hidden_layers": LAYERS, "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS, "vocab_size": TOKENS, "rms_norm_eps": 1e-5,
        "max_position_embeddings": 64, "rope_theta": 5000, "rope_scaling": null,
        "tie_word_embeddings": architecture == "llama", "bos_token_id": 3, "eos_token_id": 3,
    })
}
