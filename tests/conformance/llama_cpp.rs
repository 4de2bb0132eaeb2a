//! Our tokens and logits against llama.cpp's, on every GGUF file in `DEVCREW_TEST_MODELS` and on
//! small random models.

use std::fs::{
    File, {self},
};
use std::path::{Path, PathBuf};

use candle_core::Device;
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use devcrew_common::Host;
use devcrew_engine::{Decoder, Gguf, InstructionSet, KvCache, ModelConfig, Tokenizer};
use serde_json::{Value, json};

use crate::checkpoint::Checkpoint;
use crate::{Scratch, python, shared};

const PROMPT_LENGTHS: [usize; 10] = [1, 2, 7, 33, 64, 65, 257, 511, 1001, 2000];
/// The portable kernels take minutes on longer prompts.
const LONGEST_PORTABLE_PROMPT: usize = 2;
const GENERATED: usize = 20;

fn models() -> Vec<PathBuf> {
    let folder =
        std::env::var_os("DEVCREW_TEST_MODELS").expect("DEVCREW_TEST_MODELS names a folder");
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "gguf"));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

fn is_stand_in(gguf: &Gguf) -> bool {
    gguf.text("general.name").is_some_and(|name| name.starts_with("stand-in"))
}

fn ask_llama_cpp(verb: &str, model: &Path, input: &Value) -> Vec<u8> {
    python("llama_cpp_peer.py", &[verb, model.to_str().unwrap()], &input.to_string())
}

fn tokenizer_cases() -> Vec<String> {
    let texts = fs::read_to_string(shared("data/qwen2.5/tokenizer-cases.inp")).unwrap();
    texts.split_terminator("\n__ggml_vocab_test__\n").map(String::from).collect()
}

/// Prose and code.
fn long_text() -> String {
    let tasks = fs::read_to_string(shared("data/tasks/functions.jsonl")).unwrap();
    let requirement = |line| serde_json::from_str::<Value>(line).unwrap()["requirement"].take();
    tasks.lines().map(|line| format!("{}\n\n", requirement(line).as_str().unwrap())).collect()
}

#[test]
#[ignore = "needs ../shared and a stand-in in DEVCREW_TEST_MODELS"]
fn qwens_tokenizer_cases() {
    let stand_in = models().iter().map(|path| Gguf::open(path).unwrap()).find(is_stand_in).unwrap();
    let tokenizer = Tokenizer::read(&stand_in).unwrap();
    let (texts, ids) = (
        tokenizer_cases(),
        fs::read_to_string(shared("data/qwen2.5/tokenizer-cases.out")).unwrap(),
    );
    assert_eq!((texts.len(), ids.lines().count()), (46, 46));
    for (text, ids) in texts.iter().zip(ids.lines()) {
        let ids: Vec<u32> = ids.split_whitespace().map(|id| id.parse().unwrap()).collect();
        assert_eq!(tokenizer.encode(text).unwrap(), ids, "{text:?}");
        let bytes: Vec<_> = ids.iter().flat_map(|&id| tokenizer.bytes(id)).copied().collect();
        assert_eq!(bytes, text.as_bytes());
    }
    assert!(tokenizer.stops().contains(&151_643) && tokenizer.stops().contains(&151_645));
}

#[test]
#[ignore = "needs ../shared, DEVCREW_TEST_MODELS and DEVCREW_TEST_PYTHON"]
fn tokens_are_llama_cpps() {
    let texts = [tokenizer_cases(), vec![long_text(), "e\u{301} <|im_end|>".into()]].concat();
    for path in models() {
        let tokenizer = Tokenizer::read(&Gguf::open(&path).unwrap()).unwrap();
        let theirs: Vec<Vec<u32>> =
            serde_json::from_slice(&ask_llama_cpp("tokenize", &path, &json!(texts))).unwrap();
        assert_eq!(theirs.len(), texts.len());
        for (text, theirs) in texts.iter().zip(theirs) {
            assert_eq!(tokenizer.encode(text).unwrap(), theirs, "{text:?} in {}", path.display());
        }
    }
}

/// A prompt, our greedy tokens after it, and the logits that chose each.
#[derive(PartialEq)]
struct Continuation {
    tokens: Vec<u32>,
    logits: Vec<Vec<f32>>,
}

/// Each of `lengths` makes a prompt from the start of `text`.
fn continuations(
    gguf: &Gguf,
    set: InstructionSet,
    text: &[u32],
    lengths: &[usize],
) -> Vec<Continuation> {
    let host = Host::silent();
    let decoder = Decoder::load(gguf, ModelConfig::read(gguf).unwrap(), set, &host).unwrap();
    let mut cache = KvCache::new(decoder.config());
    let continuation = |length: usize| {
        let (mut tokens, mut logits) = (text[..length].to_vec(), Vec::new());
        for _ in 0..GENERATED {
            let (_, row) = decoder.prefill(&mut cache, &tokens, &host).unwrap();
            let row = row.all().unwrap().into_owned();
            tokens.push(first_choice(&row) as u32);
            logits.push(row);
        }
        tokens.pop();
        Continuation { tokens, logits }
    };
    let affordable =
        |&length: &usize| set.name() != "portable" || length <= LONGEST_PORTABLE_PROMPT;
    lengths.iter().copied().filter(affordable).map(continuation).collect()
}

fn first_choice(logits: &[f32]) -> usize {
    (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap()
}

/// The spread of the differences over the spread of `theirs`. Unrelated logits score about 1.4.
fn relative_error(ours: &[f32], theirs: &[f32]) -> f32 {
    let spread = |values: &[f32]| {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        values.iter().map(|value| (value - mean).powi(2)).sum::<f32>().sqrt()
    };
    let differences: Vec<_> = ours.iter().zip(theirs).map(|(ours, theirs)| ours - theirs).collect();
    spread(&differences) / spread(theirs)
}

#[derive(Debug)]
struct Agreement {
    /// The percentage of our tokens that are llama.cpp's first choice.
    first_choices: usize,
    worst_gap: f32,
    worst_error: f32,
}

/// Also holds every instruction set to the same logits.
fn agreement(path: &Path, text: &[u32], lengths: &[usize]) -> Agreement {
    let (gguf, sets) = (Gguf::open(path).unwrap(), InstructionSet::available());
    let ours = continuations(&gguf, sets[0], text, lengths);
    for &set in &sets[1..] {
        let others = continuations(&gguf, set, text, lengths);
        assert!(ours.starts_with(&others), "{} differs", set.name());
    }

    let cases = ours.iter().map(|ours| json!({"tokens": ours.tokens, "wanted": GENERATED}));
    let theirs = ask_llama_cpp("logits", path, &cases.collect());
    let theirs: Vec<_> = theirs.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect();
    let ours: Vec<_> = ours.iter().flat_map(|ours| &ours.logits).collect();
    assert_eq!(theirs.len(), ours.len() * ours[0].len());

    let pairs = ours.iter().zip(theirs.chunks(ours[0].len()));
    let (mut agreed, mut worst_gap, mut worst_error) = (0, 0.0_f32, 0.0_f32);
    for (ours, theirs) in pairs {
        let gap = theirs[first_choice(theirs)] - theirs[first_choice(ours)];
        agreed += usize::from(gap == 0.0);
        worst_gap = worst_gap.max(gap);
        worst_error = worst_error.max(relative_error(ours, theirs));
    }
    Agreement { first_choices: agreed * 100 / ours.len(), worst_gap, worst_error }
}

#[test]
#[ignore = "needs ../shared, DEVCREW_TEST_MODELS and DEVCREW_TEST_PYTHON"]
fn greedy_tokens_are_llama_cpps_choices_on_each_instruction_set() {
    let mut misses = Vec::new();
    for path in models() {
        let gguf = Gguf::open(&path).unwrap();
        let text = Tokenizer::read(&gguf).unwrap().encode(&long_text()).unwrap();
        let found = agreement(&path, &text, &PROMPT_LENGTHS);
        println!("{}: {found:.2?}", path.display());
        let needed = if is_stand_in(&gguf) { 70 } else { 90 };
        if found.first_choices < needed || found.worst_gap >= 0.75 || found.worst_error >= 0.5 {
            misses.push(path);
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

/// The same model in 32-bit floats, for which neither engine rounds the inputs of its products.
fn widen(source: &Path, target: &Path) -> candle_core::Result<()> {
    let mut file = File::open(source)?;
    let header = gguf_file::Content::read(&mut file)?;
    let mut tensors = Vec::new();
    for name in header.tensor_infos.keys() {
        let values = header.tensor(&mut file, name, &Device::Cpu)?.dequantize(&Device::Cpu)?;
        tensors.push((name, QTensor::quantize(&values, GgmlDType::F32)?));
    }
    let metadata: Vec<_> = header.metadata.iter().map(|(key, value)| (&**key, value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    gguf_file::write(&mut File::create(target)?, &metadata, &tensors)
}

/// The files are our own conversions, so this also shows that llama.cpp reads those.
#[test]
#[ignore = "needs DEVCREW_TEST_PYTHON"]
fn random_models_of_recent_families_give_llama_cpps_logits() {
    let text: Vec<_> = (0..70).map(|at| at * 7 % 64).collect();
    let mut misses = Vec::new();
    for (name, checkpoint) in Checkpoint::recent(256) {
        let scratch = Scratch::new();
        checkpoint.write(&scratch);
        let pulled = scratch.run(&["pull", "tiny"]).exits(0).stdout;
        let quantised = Path::new(pulled.trim_end().split_once(" is at ").unwrap().1);
        let wide = scratch.path("wide.gguf");
        widen(quantised, &wide).unwrap();
        for (mix, path, bound) in [("Q4_K_M", quantised, 0.12), ("F32", &wide, 0.001)] {
            let found = agreement(path, &text, &[7, text.len()]);
            println!("{name} in {mix}: {found:.4?}");
            if found.worst_error >= bound {
                misses.push((name, mix));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}
