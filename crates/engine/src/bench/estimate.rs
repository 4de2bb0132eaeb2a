//! The speed to expect of the default model, from about a second on a few layers like its own.

use anyhow::Result;
use devcrew_common::Host;
use serde::Serialize;

use super::{GPU_WARM_UPS, ROUNDS, load, median, some_tokens, time_pass};
use crate::load::place;
use crate::model::{CHUNK, KvCache, ModelConfig, RandomWeights, TensorSource};
use crate::{DEFAULT_CONTEXT, Gpu};

/// Together they are far larger than a CPU's caches.
const LAYERS: usize = 4;

/// Tokens a second, with no speculation.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct SpeedEstimate {
    pub prefill: f64,
    pub decode: f64,
    pub layers: usize,
    pub layers_on_gpu: usize,
}

/// Fails if the model would not fit in memory.
pub fn of_default_model(
    context: Option<usize>,
    gpu: Option<&Gpu>,
    host: &Host,
) -> Result<SpeedEstimate> {
    let (whole, context) =
        (RandomWeights::new(RandomWeights::QWEN_7B), context.unwrap_or(DEFAULT_CONTEXT));
    let (placements, _) = place(&[(&whole, &whole.config)], context, gpu, &host.muted())?;
    let (layers, layers_on_gpu) = (whole.config.layers, placements[0].layers_on_gpu());

    let sample = RandomWeights::new(ModelConfig {
        layers: LAYERS,
        vocabulary: 64,
        ..RandomWeights::QWEN_7B
    });
    // A prompt takes the time of its arithmetic, and one token that of reading the weights.
    let embedding = whole.kind("token_embd.weight").and_then(|it| it.bytes()).unwrap_or_default();
    let more_bytes = (whole.bytes() - embedding as u64) as f64 / sample.bytes() as f64;
    let (mut prompt_s, mut pass_s) = (0.0, 0.0);
    for (gpu, count) in [(gpu, layers_on_gpu), (None, layers - layers_on_gpu)] {
        if count > 0 {
            let [prompt, pass] = seconds_a_token(&sample, gpu, &host.muted())?;
            prompt_s += prompt * count as f64 / LAYERS as f64;
            pass_s += pass * more_bytes * count as f64 / layers as f64;
        }
    }
    Ok(SpeedEstimate { prefill: prompt_s.recip(), decode: pass_s.recip(), layers, layers_on_gpu })
}

/// In a prompt, and alone.
fn seconds_a_token(sample: &RandomWeights, gpu: Option<&Gpu>, host: &Host) -> Result<[f64; 2]> {
    let gpu = gpu.map(|gpu| gpu.clone().with_most_layers(LAYERS));
    let decoder = load(sample, sample.config.clone(), CHUNK, gpu.as_ref(), host)?;
    let (tokens, mut cache) = (some_tokens(CHUNK, &sample.config), KvCache::new(&sample.config));
    let warm_ups = if gpu.is_some() { GPU_WARM_UPS } else { 0 };
    let mut time = |count: usize, rounds: usize| {
        let times =
            (0..warm_ups + rounds).map(|_| time_pass(&decoder, &mut cache, &tokens[..count], host));
        anyhow::Ok(median(times.collect::<Result<Vec<_>>>()?.split_off(warm_ups)) / count as f64)
    };
    let alone = time(1, ROUNDS)?;
    Ok([time(CHUNK, 1)?, alone])
}
