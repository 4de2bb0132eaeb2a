//! candle's own Qwen2 on the same weights and device: what a GPU's targets are set against.

use std::collections::HashMap;
use std::io::{
    Read, Seek, SeekFrom, {self},
};

use anyhow::Result;
use candle_core::quantized::gguf_file::{Content, TensorInfo, Value, VersionedMagic};
use candle_core::{D, Tensor};
use candle_transformers::models::quantized_qwen2::ModelWeights;
use serde::Serialize;

use super::{GPU_WARM_UPS, ROUNDS, median, seconds, some_tokens};
use crate::Gpu;
use crate::model::{RandomWeights, TensorSource};

/// Tokens a second, as in [`super::SpeedReport`].
#[derive(Debug, Serialize)]
pub struct BaselineSpeeds {
    pub prefill: f64,
    pub decode: f64,
}

/// It widens the embedding table to 32 bits, and keeps the KV cache and all scores so too.
pub fn bytes_needed(weights: &RandomWeights) -> u64 {
    weights.bytes() + (4 * weights.config.vocabulary * weights.config.hidden) as u64 * 3 / 2
}

pub fn measure(weights: &RandomWeights, prompt: usize, gpu: &Gpu) -> Result<BaselineSpeeds> {
    let mut file = AsFile { source: weights, names: weights.names(), position: 0 };
    let mut model = ModelWeights::from_gguf(header(&file, weights), &mut file, &gpu.device)?;
    let tokens = some_tokens(prompt + GPU_WARM_UPS + ROUNDS, &weights.config);
    // Starting from zero empties its cache.
    let mut time = |start: usize, count: usize| {
        seconds(|| {
            let input = Tensor::new(&tokens[start..][..count], &gpu.device)?.unsqueeze(0)?;
            Ok(model.forward(&input, start)?.argmax(D::Minus1)?.to_vec1::<u32>()?)
        })
    };
    time(0, prompt)?;
    let prefill = prompt as f64 / time(0, prompt)?;
    let mut passes = (prompt..tokens.len()).map(|at| time(at, 1)).collect::<Result<Vec<_>>>()?;
    Ok(BaselineSpeeds { prefill, decode: median(passes.split_off(GPU_WARM_UPS)).recip() })
}

fn header(file: &AsFile, weights: &RandomWeights) -> Content {
    let config = &weights.config;
    let count = |count: usize| Value::U32(count as u32);
    let metadata = [
        ("attention.head_count", count(config.heads.query)),
        ("attention.head_count_kv", count(config.heads.key_value)),
        ("embedding_length", count(config.hidden)),
        ("context_length", count(config.context)),
        ("block_count", count(config.layers)),
        ("attention.layer_norm_rms_epsilon", Value::F32(config.norm_epsilon)),
        ("rope.freq_base", Value::F32(config.rope_base)),
    ];
    let infos = (0..).zip(&file.names).filter_map(|(index, name)| {
        let kind = weights.kind(name)?;
        let info =
            TensorInfo { ggml_dtype: kind.dtype, shape: kind.dims.into(), offset: index * APART };
        Some((name.to_string(), info))
    });
    Content {
        magic: VersionedMagic::GgufV3,
        metadata: HashMap::from(metadata.map(|(key, value)| (format!("qwen2.{key}"), value))),
        tensor_infos: infos.collect(),
        tensor_data_offset: 0,
    }
}

/// How far each tensor starts from the one before.
const APART: u64 = 1 << 40;

/// For a reader that takes each tensor whole, as candle does.
struct AsFile<'a> {
    source: &'a dyn TensorSource,
    names: Vec<&'a str>,
    position: u64,
}

impl Read for AsFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(self.names[(self.position / APART) as usize], 0, buffer)?;
        Ok(buffer.len())
    }
}

impl Seek for AsFile<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(by) => (self.names.len() as u64 * APART).saturating_add_signed(by),
            SeekFrom::Current(by) => self.position.saturating_add_signed(by),
        };
        Ok(self.position)
    }
}
