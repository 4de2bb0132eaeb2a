//! Random weights with Qwen2.5-Coder-7B's shape and quantisation, for timing and checking without the model.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use candle_core::quantized::GgmlDType::{
    F32, Q4_0, Q4K, Q6K, Q8_0, {self},
};
use half::f16;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::config::{ModelConfig, RopeLayout};
use super::tensor_source::{TensorKind, TensorSource};
use crate::kernels::HeadConfig;

/// The layers in which Q4_K_M keeps `attn_v` and `ffn_down` in six bits.
const FINER_LAYERS: [usize; 14] = [0, 1, 2, 5, 8, 11, 14, 17, 20, 23, 24, 25, 26, 27];

/// Made as they are read, so they take no room on disk.
pub struct RandomWeights {
    pub config: ModelConfig,
    tensors: HashMap<String, TensorKind>,
}

impl RandomWeights {
    pub const QWEN_7B: ModelConfig = ModelConfig {
        layers: 28,
        hidden: 3584,
        feed_forward: 18_944,
        heads: HeadConfig { query: 28, key_value: 4, size: 128 },
        vocabulary: 152_064,
        context: 32_768,
        norm_epsilon: 1e-6,
        rope_base: 1e6,
        rope_layout: RopeLayout::Halves,
        nope_interval: None,
        normed_heads: false,
    };

    /// In Q4_K_M's mix of types.
    pub fn new(config: ModelConfig) -> Self {
        Self::of_types(config, [Q4K, Q6K])
    }

    /// A small model that differs from the 7B in every way that another supported one can.
    pub fn unlike_qwen_7b() -> Self {
        let config = ModelConfig {
            layers: 2,
            hidden: 192,
            feed_forward: 320,
            heads: HeadConfig { query: 3, key_value: 3, size: 64 },
            vocabulary: 1000,
            rope_layout: RopeLayout::Interleaved,
            nope_interval: Some(2),
            normed_heads: true,
            ..Self::QWEN_7B
        };
        Self::of_types(config, [Q4_0, Q8_0])
    }

    fn of_types(config: ModelConfig, [coarse, fine]: [GgmlDType; 2]) -> Self {
        let ModelConfig { hidden, feed_forward, heads, vocabulary, .. } = config;
        let keys = heads.key_value * heads.size;
        let mut tensors = HashMap::new();
        let mut add = |name: String, dtype, dims: &[usize]| {
            tensors.insert(name, TensorKind { dtype, dims: dims.to_vec() });
        };
        add("token_embd.weight".into(), coarse, &[vocabulary, hidden]);
        add("output_norm.weight".into(), F32, &[hidden]);
        add("output.weight".into(), fine, &[vocabulary, hidden]);
        for layer in 0..config.layers {
            let name = |part: &str| format!("blk.{layer}.{part}");
            let mixed = if FINER_LAYERS.contains(&layer) { fine } else { coarse };
            for (part, dtype, rows) in
                [("q", coarse, hidden), ("k", coarse, keys), ("v", mixed, keys)]
            {
                add(name(&format!("attn_{part}.weight")), dtype, &[rows, hidden]);
                add(name(&format!("attn_{part}.bias")), F32, &[rows]);
            }
            if config.normed_heads {
                add(name("attn_q_norm.weight"), F32, &[heads.size]);
                add(name("attn_k_norm.weight"), F32, &[heads.size]);
            }
            add(name("attn_norm.weight"), F32, &[hidden]);
            add(name("attn_output.weight"), coarse, &[hidden, hidden]);
            add(name("ffn_norm.weight"), F32, &[hidden]);
            add(name("ffn_gate.weight"), coarse, &[feed_forward, hidden]);
            add(name("ffn_up.weight"), coarse, &[feed_forward, hidden]);
            add(name("ffn_down.weight"), mixed, &[hidden, feed_forward]);
        }
        Self { config, tensors }
    }
}

impl TensorSource for RandomWeights {
    fn kind(&self, name: &str) -> Option<TensorKind> {
        self.tensors.get(name).cloned()
    }

    /// Random bits under scales that keep activations in a real model's range. Each row has a seed
    /// of its own, so it is the same however it is read.
    fn read(&self, name: &str, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        let TensorKind { dtype, dims } = &self.tensors[name];
        let row_bytes = dims[dims.len() - 1] / dtype.block_size() * dtype.type_size();
        let gain = (Self::QWEN_7B.hidden as f32 / self.config.hidden as f32).sqrt();
        let half = |value: f32| f16::from_f32(gain * value).to_le_bytes();
        let (at, scales) = match dtype {
            Q4K => (0, [half(1e-4), half(7.5e-4)].concat()),
            Q6K => (208, half(1e-5).to_vec()),
            Q4_0 => (0, half(4e-3).to_vec()),
            Q8_0 => (0, half(2.5e-4).to_vec()),
            // The sign and most of the exponent: biases from 1/8 to 1/2, and norms from 1/2 to 2.
            _ => (3, vec![if name.ends_with(".bias") { 0x3e } else { 0x3f }]),
        };
        let seed = BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
        for (index, row) in (offset / row_bytes..).zip(buffer.chunks_mut(row_bytes)) {
            SmallRng::seed_from_u64(seed ^ index as u64).fill_bytes(row);
            for block in row.chunks_mut(dtype.type_size()) {
                block[at..][..scales.len()].copy_from_slice(&scales);
            }
        }
        Ok(())
    }

    fn names(&self) -> Vec<&str> {
        self.tensors.keys().map(String::as_str).collect()
    }
}
