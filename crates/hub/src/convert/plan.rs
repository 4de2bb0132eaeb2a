//! What a checkpoint's GGUF will hold, worked out from its small files alone.

use std::path::Path;

use anyhow::Result;
use candle_core::quantized::GgmlDType;

use super::config::CheckpointConfig;
use super::gguf::{
    Metadata, MetadataValue, {self},
};
use super::tensor::{PlannedTensor, TensorOrigin};
use super::vocabulary;

pub struct ConversionPlan {
    config: CheckpointConfig,
    vocabulary: Metadata,
    pub tensors: Vec<PlannedTensor>,
}

impl ConversionPlan {
    pub fn read(folder: &Path) -> Result<Self> {
        let config = CheckpointConfig::read(folder)?;
        let vocabulary = vocabulary::read(folder, config.vocab_size as usize, &config.rest)?;
        let rope_table = config.rope_divisors()?.map(|divisors| {
            let length = divisors.len();
            PlannedTensor::vector(
                "rope_freqs.weight".into(),
                TensorOrigin::Computed(divisors),
                length,
            )
        });
        let tensors = rope_table.into_iter().chain(config.tensors()).collect();
        Ok(Self { config, vocabulary, tensors })
    }

    /// Of the whole file.
    pub fn size(&self) -> u64 {
        let header = gguf::header(&self.metadata(""), &self.tensors).len() as u64;
        header + self.tensors.iter().map(PlannedTensor::size).sum::<u64>()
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
            ("architecture", MetadataValue::Text(config.model_type.clone())),
            ("name", MetadataValue::Text(name.into())),
            ("file_type", MetadataValue::Count(file_type)),
            ("quantization_version", MetadataValue::Count(2)),
        ];
        let shape = [
            ("block_count", MetadataValue::Count(config.num_hidden_layers)),
            ("context_length", MetadataValue::Count(config.max_position_embeddings)),
            ("embedding_length", MetadataValue::Count(config.hidden_size)),
            ("feed_forward_length", MetadataValue::Count(config.intermediate_size)),
            ("attention.head_count", MetadataValue::Count(config.num_attention_heads)),
            ("attention.head_count_kv", MetadataValue::Count(config.kv_heads())),
            ("attention.key_length", MetadataValue::Count(config.head_size())),
            ("attention.value_length", MetadataValue::Count(config.head_size())),
            (
                "attention.layer_norm_rms_epsilon",
                MetadataValue::Real(config.rms_norm_eps.unwrap_or(1e-6)),
            ),
            ("rope.freq_base", MetadataValue::Real(config.rope_base())),
            ("rope.dimension_count", MetadataValue::Count(config.head_size())),
        ];
        (general.into_iter().map(|(key, value)| (format!("general.{key}"), value)))
            .chain(shape.map(|(key, value)| (format!("{}.{key}", config.model_type), value)))
            .chain(self.vocabulary.iter().cloned())
            .collect()
    }
}

impl CheckpointConfig {
    fn fits_k_quants(&self) -> bool {
        self.hidden_size.is_multiple_of(256)
    }

    /// In llama.cpp's Q4_K_M mix, with Q8_0 wherever its blocks of 256 do not fit.
    fn tensors(&self) -> Vec<PlannedTensor> {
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
        let vector = |name, source, length| {
            PlannedTensor::vector(name, TensorOrigin::Stored(source), length)
        };
        let matrix = |name: &str, source: &str, rows, columns: usize, dtype| PlannedTensor {
            name: format!("{name}.weight"),
            source: TensorOrigin::Stored(format!("{source}.weight")),
            shape: vec![rows, columns],
            dtype: if self.fits_k_quants() && columns.is_multiple_of(256) { dtype } else { Q8_0 },
            interleave: None,
        };
        let norm = |name: &str, source: &str, length| {
            vector(format!("{name}.weight"), format!("{source}.weight"), length)
        };

        let tied = self.has_tied_embedding();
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
                let interleave = (rotated && self.interleaves_rope()).then_some(head);
                tensors.push(PlannedTensor {
                    interleave,
                    ..matrix(&name, &source, rows, hidden, dtype)
                });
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

/// The first and last eighth of the layers, and every third one between them.
fn deserves_more_bits(layer: usize, layers: usize) -> bool {
    layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
}
