//! Whether a GPU gives the CPU's logits, and how fast, on weights that are made on the spot.

use std::fmt;

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;
use serde::Serialize;

use super::candle_baseline::{
    BaselineSpeeds, {self},
};
use super::{SpeedReport, load, of_random_weights, some_tokens};
use crate::Gpu;
use crate::logits::likeliest;
use crate::model::{Decoder, KvCache, ModelConfig, RandomWeights, SequenceInput};
use crate::sampling::TOP_K;

/// Enough to have every type of matrix, and few enough for a CPU and a small card.
const LAYERS: usize = 4;
const LONG_PROMPT: usize = 600;
/// Short, so that a mistake about one token is not lost among the others.
const SHORT_PROMPT: usize = 12;
/// Past the pass at which a shape is recorded.
const REPEATS: usize = 5;
/// Each side rounds the inputs of its products in its own way, which costs up to about half of this.
const TOLERANCE: f32 = 0.2;

const TIMED_PROMPT: usize = 512;

#[derive(Debug, Serialize)]
pub struct GpuCheck {
    pub passed: bool,
    pub agreement: Vec<LogitAgreement>,
    /// Not measured on a GPU that is wrong.
    pub speed: Option<SpeedReport>,
    /// Nor on one that is too small for candle's own model.
    #[serde(rename = "stock")]
    pub baseline: Option<BaselineSpeeds>,
}

#[derive(Debug, Serialize)]
pub struct LogitAgreement {
    pub model: String,
    pub what: &'static str,
    /// At the worst token: the size of the differences in logits, over that of the CPU's.
    pub error: f32,
    pub passed: bool,
}

pub fn of(gpu: &Gpu, host: &Host) -> Result<GpuCheck> {
    let like = RandomWeights::new(ModelConfig { layers: LAYERS, ..RandomWeights::QWEN_7B });
    let compare = |name, weights: &RandomWeights| {
        compare(name, weights, &weights.config, LONG_PROMPT, gpu, host)
            .with_context(|| format!("cannot check {}", gpu.name))
    };
    let mut agreement = compare("the 7B's shape", &like)?;
    agreement.extend(compare("another shape", &RandomWeights::unlike_qwen_7b())?);
    let passed = agreement.iter().all(|it| it.passed);
    let mut check = GpuCheck { passed, agreement, speed: None, baseline: None };
    if passed && let Err(error) = check.time(gpu, host) {
        host.check_cancelled()?;
        host.notice(format!("{error:#}"));
        check.passed = false;
    }
    Ok(check)
}

impl GpuCheck {
    fn time(&mut self, gpu: &Gpu, host: &Host) -> Result<()> {
        self.speed = Some(of_random_weights(TIMED_PROMPT, Some(gpu), host)?);
        let whole = RandomWeights::new(RandomWeights::QWEN_7B);
        if candle_baseline::bytes_needed(&whole) <= gpu.free_memory()? {
            let baseline = candle_baseline::measure(&whole, TIMED_PROMPT, gpu);
            self.baseline = Some(baseline.context("cannot time candle's own model")?);
        }
        Ok(())
    }
}

/// The GPU takes `weights` to have the shape `config`, with all layers and then with half.
fn compare(
    name: &str,
    weights: &RandomWeights,
    config: &ModelConfig,
    long: usize,
    gpu: &Gpu,
    host: &Host,
) -> Result<Vec<LogitAgreement>> {
    let expected = exercise(&load(weights, weights.config.clone(), long, None, host)?, long, host)?;
    let mut agreement = Vec::new();
    for (layers, manner) in [(config.layers, ""), (config.layers / 2, ", half on the CPU")] {
        let gpu = gpu.clone().with_most_layers(layers);
        // Too small a cache, so that it has to grow.
        let decoder = load(weights, config.clone(), long / 2, Some(&gpu), &host.muted())?;
        let fitted = decoder.placement().layers_on_gpu();
        ensure!(fitted == layers, "too little of its memory is free; close other programs");
        for (&(what, ref actual), (_, expected)) in
            exercise(&decoder, long, host)?.iter().zip(&expected)
        {
            let errors = actual.iter().zip(expected).map(|(a, b)| relative_error(a, b));
            let error = errors.max_by(f32::total_cmp).context("no logits came")?;
            let model = format!("{name}{manner}");
            agreement.push(LogitAgreement { model, what, error, passed: error <= TOLERANCE });
        }
    }
    Ok(agreement)
}

type LogitRows = Vec<Vec<f32>>;

/// Each thing that the engine does with a decoder, and the logits that it gave.
fn exercise(decoder: &Decoder, long: usize, host: &Host) -> Result<Vec<(&'static str, LogitRows)>> {
    let tokens = some_tokens(long, decoder.config());
    let mut fresh = tokens.iter().rev().copied().cycle();
    let mut pass = |caches: &mut [KvCache], count: usize, kept: usize, rows: &mut LogitRows| {
        let inputs: Vec<Vec<_>> =
            caches.iter().map(|_| fresh.by_ref().take(count).collect()).collect();
        let feeds = caches.iter_mut().zip(&inputs);
        let feeds = feeds.map(|(cache, tokens)| SequenceInput { cache, tokens, wanted: count });
        for logits in decoder.forward(&mut feeds.collect::<Vec<_>>(), host)? {
            let all = logits.all()?.into_owned();
            let picks_rightly = logits.likeliest(TOP_K)? == likeliest(&all, TOP_K);
            rows.push(if picks_rightly { all } else { vec![f32::NAN; all.len()] });
        }
        caches.iter_mut().for_each(|it| it.truncate(it.tokens().len() - (count - kept)));
        anyhow::Ok(())
    };

    let (mut prefix, mut results) = (KvCache::new(decoder.config()), Vec::new());
    for (what, prompt, branches, count, kept) in [
        ("a long prompt, and on from it", long, 1, 1, 1),
        ("a reused prefix, and on from it", SHORT_PROMPT, 1, 1, 1),
        ("draft tokens, some rejected", SHORT_PROMPT, 1, 8, 2),
        ("a batch", SHORT_PROMPT, 3, 2, 1),
        ("a batch with draft tokens", SHORT_PROMPT, 3, 4, 2),
    ] {
        let (_, logits) = decoder.prefill(&mut prefix, &tokens[..prompt], host)?;
        let (mut caches, mut rows) =
            (vec![prefix.clone(); branches], vec![logits.all()?.into_owned()]);
        for _ in 0..REPEATS {
            pass(&mut caches, count, kept, &mut rows)?;
        }
        results.push((what, rows));
    }
    Ok(results)
}

/// Infinite if any logit is not a number.
fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    let squares: f32 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (squares / expected.iter().map(|it| it * it).sum::<f32>()).sqrt();
    if error.is_nan() { f32::INFINITY } else { error }
}

impl fmt::Display for GpuCheck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Error against the CPU on random weights, of at most {TOLERANCE}")?;
        for parts in self.agreement.chunk_by(|a, b| a.model == b.model) {
            writeln!(f, "{}", parts[0].model)?;
            for LogitAgreement { what, error, passed, .. } in parts {
                writeln!(f, "  {what:<34}{error:.3}  {}", if *passed { "ok" } else { "failed" })?;
            }
        }
        let Some(speed) = &self.speed else {
            return writeln!(f, "\nThe check failed. Use --device cpu, and please report this.");
        };
        writeln!(f, "\n{speed}")?;
        let Some(BaselineSpeeds { prefill, decode }) = self.baseline else {
            return writeln!(f, "candle's own Qwen2 was not timed: it needs 8 GB on the GPU.");
        };
        writeln!(f, "candle's own Qwen2: prompt {prefill:.1} tokens/s, decode {decode:.1}")?;
        for (what, lead, target) in
            [("prompt", speed.prefill / prefill, 1.0), ("decode", speed.decode / decode, 2.0)]
        {
            let verdict = if lead >= target { "met" } else { "missed" };
            writeln!(f, "{what}: {lead:.2}x that; the target on an H100 is {target}x: {verdict}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::kernels::HeadConfig;
    use crate::model::RopeLayout;

    const SMALL: ModelConfig = ModelConfig {
        layers: 2,
        hidden: 256,
        feed_forward: 256,
        heads: HeadConfig { query: 8, key_value: 2, size: 32 },
        vocabulary: 128,
        ..RandomWeights::QWEN_7B
    };

    fn gpu() -> Gpu {
        Device::CandleCpu.open(&Host::silent()).unwrap().unwrap()
    }

    fn agreement(config: ModelConfig) -> Vec<LogitAgreement> {
        compare("", &RandomWeights::new(SMALL), &config, 110, &gpu(), &Host::silent()).unwrap()
    }

    #[test]
    fn the_gpus_path_gives_the_cpus_logits() {
        let (mut agreement, unlike) = (agreement(SMALL), RandomWeights::unlike_qwen_7b());
        agreement
            .extend(compare("", &unlike, &unlike.config, 40, &gpu(), &Host::silent()).unwrap());
        assert!(agreement.len() == 20 && agreement.iter().all(|it| it.passed), "{agreement:#?}");
    }

    #[test]
    fn a_gpu_that_rotates_wrongly_fails_every_part_of_the_check() {
        let agreement = agreement(ModelConfig { rope_layout: RopeLayout::Interleaved, ..SMALL });
        assert!(agreement.iter().all(|it| !it.passed), "{agreement:#?}");
    }

    #[test]
    fn candles_own_model_takes_the_same_weights() {
        let speeds = candle_baseline::measure(&RandomWeights::new(SMALL), 9, &gpu()).unwrap();
        assert!(speeds.prefill > 0.0 && speeds.decode > 0.0);
    }
}
