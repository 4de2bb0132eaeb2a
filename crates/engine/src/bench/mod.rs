//! This machine's speed on a model. `cargo bench` and the `bench` verb both run this.

mod candle_baseline;
pub mod estimate;
pub mod gpu_check;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use devcrew_common::{Host, ProgressUnit};
use serde::{Deserialize, Serialize};

use super::Gpu;
use super::kernels::{READ_AHEAD, reading_speed, threads};
use super::load::place;
use super::memory::peak_memory;
use super::model::{
    Decoder, Gguf, KvCache, ModelConfig, RandomWeights, SequenceInput, TensorSource,
};
use super::sampling::TOP_K;

/// What is timed by default if it is on disk, and what the random weights stand in for.
pub const HEADLINE_MODEL: &str = "qwen2.5-coder:7b";

const SHORT_PROMPT: usize = 16;
const PASS_SIZES: [usize; 5] = [1, 2, 4, 8, 16];
const ROUNDS: usize = 7;
/// A GPU loads its kernels as they are first needed, and records passes that have come a few times.
const GPU_WARM_UPS: usize = 4;

#[derive(Debug, Deserialize, Serialize)]
pub struct SpeedReport {
    pub model: String,
    /// `cpu`, or a GPU and its share of the layers.
    pub device: String,
    /// How many sizes of pass ran as CUDA graphs.
    pub graphs: usize,
    pub instruction_set: String,
    pub threads: usize,
    pub prompt_tokens: usize,
    /// Tokens a second over the prompt.
    pub prefill: f64,
    /// Tokens a second, one a pass, just after the prompt.
    pub decode: f64,
    /// The median pass over so many tokens, with logits for each, just after the prompt.
    pub pass_ms: BTreeMap<usize, f64>,
    /// Bytes a second that these threads can read from the weights, if all are in our kernels' types.
    pub memory_speed: Option<f64>,
    /// The decode speed if a pass took only the time to read its weights and its cache.
    pub decode_limit: Option<f64>,
    pub load_s: f64,
    /// From the start of loading to the logits that follow a short prompt.
    pub first_token_s: f64,
    pub peak_memory_bytes: Option<u64>,
}

pub fn of_file(
    name: &str,
    path: &Path,
    prompt: usize,
    gpu: Option<&Gpu>,
    host: &Host,
) -> Result<SpeedReport> {
    let began = Instant::now();
    let report = Gguf::open(path)
        .and_then(|gguf| measure(name, &gguf, ModelConfig::read(&gguf)?, prompt, gpu, began, host));
    report.with_context(|| format!("cannot time {name}"))
}

/// As fast and as large as the default model, without downloading it.
pub fn of_random_weights(prompt: usize, gpu: Option<&Gpu>, host: &Host) -> Result<SpeedReport> {
    let name = format!("random weights in the shape of {HEADLINE_MODEL}");
    let weights = RandomWeights::new(RandomWeights::QWEN_7B);
    let report =
        measure(&name, &weights, weights.config.clone(), prompt, gpu, Instant::now(), host);
    report.with_context(|| format!("cannot time {name}"))
}

fn measure(
    name: &str,
    source: &dyn TensorSource,
    config: ModelConfig,
    prompt: usize,
    gpu: Option<&Gpu>,
    began: Instant,
    host: &Host,
) -> Result<SpeedReport> {
    let length = prompt + PASS_SIZES[PASS_SIZES.len() - 1];
    let most = config.context.min(super::MAX_CONTEXT);
    ensure!(prompt <= most, "its context is at most {most} tokens; time a shorter prompt");
    let (tokens, mut cache) = (some_tokens(length, &config), KvCache::new(&config));
    // Twice as much, so that a GPU reads as many spare slots as it would in use.
    let decoder = load(source, config, if gpu.is_some() { 2 * length } else { length }, gpu, host)?;
    let set = decoder.placement().set;
    let load_s = began.elapsed().as_secs_f64();
    decoder.prefill(&mut cache, &tokens[..SHORT_PROMPT], host)?;
    let first_token_s = began.elapsed().as_secs_f64();

    if decoder.placement().share.is_some() {
        time_prompt(&decoder, &mut cache, &tokens[..prompt], host)?;
        for size in PASS_SIZES.repeat(GPU_WARM_UPS) {
            time_pass(&decoder, &mut cache, &tokens[prompt..][..size], host)?;
        }
    }
    let prefill = prompt as f64 / time_prompt(&decoder, &mut cache, &tokens[..prompt], host)?;

    // All take turns, so that a slow spell of the machine falls on them alike. The weights themselves
    // are read because some of a machine's memory can be much further away than the rest.
    let (weights, mut speeds) = (decoder.weights(), READ_AHEAD.map(|ahead| (ahead, Vec::new())));
    let mut times = PASS_SIZES.map(|size| (size, Vec::new()));
    for round in 1..=ROUNDS {
        for (ahead, speeds) in &mut speeds {
            speeds.extend(weights.iter().map(|weights| reading_speed(set, weights, *ahead)));
        }
        for (size, times) in &mut times {
            times.push(time_pass(&decoder, &mut cache, &tokens[prompt..][..*size], host)?);
        }
        let tokens_a_round: usize = PASS_SIZES.iter().sum();
        host.progress(
            "timing passes",
            ProgressUnit::Tokens,
            (round * tokens_a_round) as u64,
            (ROUNDS * tokens_a_round) as u64,
        );
    }
    let pass_ms = BTreeMap::from(times.map(|(size, times)| (size, median(times) * 1e3)));
    let limits = weights.map(|weights| {
        let speed = speeds.into_iter().map(|(_, speeds)| median(speeds)).fold(0.0, f64::max);
        let bytes: u64 = weights.iter().map(|region| region.len() as u64).sum();
        (speed, speed / (bytes + decoder.config().cache_bytes(prompt)) as f64)
    });
    let (memory_speed, decode_limit) = limits.unzip();

    Ok(SpeedReport {
        model: name.to_owned(),
        device: decoder.placement().to_string(),
        graphs: decoder.recordings(),
        instruction_set: set.name().to_owned(),
        threads: threads(),
        prompt_tokens: prompt,
        prefill,
        decode: 1e3 / pass_ms[&1],
        pass_ms,
        memory_speed,
        decode_limit,
        load_s,
        first_token_s,
        peak_memory_bytes: peak_memory(),
    })
}

fn load(
    source: &dyn TensorSource,
    config: ModelConfig,
    context: usize,
    gpu: Option<&Gpu>,
    host: &Host,
) -> Result<Decoder> {
    let placement = place(&[(source, &config)], context, gpu, host)?.0.remove(0);
    Decoder::load(source, config, placement, host)
}

fn some_tokens(count: usize, config: &ModelConfig) -> Vec<u32> {
    (0..count).map(|at| ((100 + 37 * at) % config.vocabulary) as u32).collect()
}

fn time_prompt(decoder: &Decoder, cache: &mut KvCache, prompt: &[u32], host: &Host) -> Result<f64> {
    cache.truncate(0);
    seconds(|| decoder.prefill(cache, prompt, host))
}

/// Up to having the choices for one token in hand. It leaves the KV cache as it was.
fn time_pass(decoder: &Decoder, cache: &mut KvCache, tokens: &[u32], host: &Host) -> Result<f64> {
    let length = cache.tokens().len();
    let feed = SequenceInput { cache, tokens, wanted: tokens.len() };
    let taken = seconds(|| decoder.forward(&mut [feed], host)?[0].likeliest(TOP_K));
    cache.truncate(length);
    taken
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok(began.elapsed().as_secs_f64())
}

impl fmt::Display for SpeedReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut row = |label: &str, value: String| writeln!(f, "{label:<22}{value}");
        row("model", self.model.clone())?;
        row("device", self.device.clone())?;
        if self.graphs > 0 {
            row("recorded", format!("{} sizes of pass", self.graphs))?;
        }
        row("kernels", format!("{}, {} threads", self.instruction_set, self.threads))?;
        row(&format!("prompt of {}", self.prompt_tokens), format!("{:.1} tokens/s", self.prefill))?;
        row("decode", format!("{:.1} tokens/s, one a pass", self.decode))?;
        if let Some((speed, limit)) = self.memory_speed.zip(self.decode_limit) {
            let (speed, share) = (speed / 1e9, 100.0 * self.decode / limit);
            row("memory", format!("{speed:.1} GB/s, of which decode uses {share:.0}%"))?;
        }
        for (size, ms) in &self.pass_ms {
            row(
                &format!("pass over {size}"),
                format!("{ms:.1} ms ({:.2}x)", ms / self.pass_ms[&1]),
            )?;
        }
        let first = format!("{:.2} s, of which {:.2} s loading", self.first_token_s, self.load_s);
        row("time to first token", first)?;
        let peak = self.peak_memory_bytes.map(|bytes| format!("{:.2} GB", bytes as f64 / 1e9));
        row("peak memory", peak.unwrap_or_else(|| "not known on this system".into()))
    }
}
