//! The engine on small models: what must not change its text, and the files that it refuses.

use std::fs;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::gguf_file::Value;
use candle_core::quantized::{GgmlDType, QTensor};
use devcrew_common::{Event, Host, ProgressUnit};
use devcrew_engine::chat::{ChatModel, Message, PromptPiece, Reply, Request, StopReason};
use devcrew_engine::{
    Decoder, Engine, EngineOptions, Gguf, InstructionSet, KvCache, ModelConfig, Tokenizer,
};

use crate::model_file::{END, ModelFile};
use crate::{Run, Scratch, parrot};

const ASK: [&str; 8] = ["ask", "abcabcabc", "--raw", "--json", "--max-tokens", "24", "--seed", "7"];

fn small() -> ModelFile {
    ModelFile::random(64, GgmlDType::Q8_0)
}

fn with_model(file: &ModelFile) -> Scratch {
    let scratch = Scratch::new();
    file.write(&scratch.path("m.gguf"));
    scratch
}

fn ask(scratch: &Scratch, more: &[&str]) -> Run {
    Run::of(scratch.command(&ASK).env("DEVCREW_MODEL", "m.gguf").args(more))
}

fn tokens(run: Run) -> serde_json::Value {
    run.exits(0).json()["tokens"].clone()
}

fn engine(scratch: &Scratch, temperature: f32, speculate: bool) -> Engine {
    let (path, options) = (
        scratch.path("m.gguf"),
        EngineOptions { temperature, seed: 3, speculate, ..EngineOptions::default() },
    );
    Engine::load("m", &path, Some(&path), &options, &Host::silent()).unwrap()
}

fn request(messages: &[&str]) -> Request<'static> {
    let messages = messages.iter().map(|text| Message::user(*text)).collect();
    Request { messages, max_tokens: Some(12), ..Request::default() }
}

#[test]
fn speculation_threads_and_instruction_sets_do_not_change_the_text() {
    let scratch = with_model(&small());
    for temperature in ["0", "0.7"] {
        let ask = |more: &[&str]| {
            tokens(ask(&scratch, &[&["--temperature", temperature], more].concat()))
        };
        let plain = ask(&["--no-speculation"]);
        assert_eq!(plain.as_array().unwrap().len(), 24);
        for more in [&[][..], &["--draft", "m.gguf"], &["--threads", "1"], &["--threads", "3"]] {
            assert_eq!(ask(more), plain, "{more:?} at {temperature}");
        }
    }
    for set in InstructionSet::available() {
        let mut command = scratch.command(&ASK);
        let run = Run::of(
            command.args(["--model", "m.gguf", "--verbose"]).env("DEVCREW_ISA", set.name()),
        );
        assert_eq!(tokens(run.says(set.name())), tokens(ask(&scratch, &[])));
    }
}

#[test]
fn right_guesses_save_passes() {
    let scratch = Scratch::new();
    parrot::write_endless(&scratch.path("m.gguf"), &["again"]);
    let passes = |more| ask(&scratch, more).exits(0).json()["passes"].as_u64().unwrap();
    assert_eq!(passes(&["--no-speculation"]), 23);
    assert!(passes(&[]) < 23);
}

#[test]
fn a_shared_prefix_is_computed_once_and_changes_nothing() {
    let (scratch, host) = (with_model(&small()), Host::silent());
    let common = "what every agent is told first, which is longer than a page of the cache";
    for temperature in [0.0, 0.7] {
        let mut used = engine(&scratch, temperature, true);
        assert_eq!(
            used.reply(&request(&[common, "a long second part"]), &host)
                .unwrap()
                .usage
                .cached_tokens,
            0
        );
        let reused = used.reply(&request(&[common, "other"]), &host).unwrap();
        let fresh = engine(&scratch, temperature, false)
            .reply(&request(&[common, "other"]), &host)
            .unwrap();
        assert!((common.len()..reused.usage.prompt_tokens).contains(&reused.usage.cached_tokens));
        assert_eq!(reused.tokens, fresh.tokens);
    }
}

#[test]
fn replies_in_a_batch_are_what_each_would_be_alone() {
    let (scratch, host) = (with_model(&small()), Host::silent());
    let common = "what they all start with, up to the very end of a page, or";
    // More than share a pass; prompts alike and not; replies that end at once, early and late.
    let requests: Vec<_> = (0..31)
        .map(|sequence| Request {
            sequence,
            max_tokens: Some([12, 1, 5][sequence as usize % 3]),
            grammar: (sequence % 4 == 3).then(|| r#"start: "number=" /[0-9]{4}/"#.to_owned()),
            ..request(&[common, ["a", "a", "another end", "a", ""][sequence as usize % 5]])
        })
        .collect();
    for temperature in [0.0, 0.7] {
        let mut plain = engine(&scratch, temperature, false);
        let alone = requests.iter().map(|request| plain.reply(request, &host).unwrap());
        let alone: Vec<_> = alone.map(|reply| (reply.tokens, reply.stop)).collect();
        assert_eq!(alone[0] == alone[6], temperature == 0.0);
        for speculate in [false, true] {
            let mut engine = engine(&scratch, temperature, speculate);
            let together = engine.replies(requests.clone(), &host).unwrap();
            assert!(together[1..].iter().all(|reply| reply.usage.cached_tokens > common.len()));
            let saved = |reply: &Reply| reply.usage.passes + 2 < reply.tokens.len();
            assert_eq!(together.iter().any(saved), speculate);
            let together: Vec<_> = together.into_iter().map(|it| (it.tokens, it.stop)).collect();
            assert_eq!(together, alone, "at {temperature}, speculating: {speculate}");
            assert_eq!(engine.reply(&requests[0], &host).unwrap().tokens, alone[0].0);
        }
    }
}

#[test]
fn candidates_differ_and_the_first_is_the_plain_reply() {
    let scratch = with_model(&small());
    let run = ask(&scratch, &["--temperature", "0.7", "--candidates", "3"]).exits(0);
    let answers = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
    let answers: Vec<_> = answers.map(|mut it: serde_json::Value| it["tokens"].take()).collect();
    assert_eq!(answers[0], tokens(ask(&scratch, &["--temperature", "0.7"])));
    assert!(answers.len() == 3 && answers[0] != answers[1] && answers[1] != answers[2]);

    parrot::write(&scratch.path("m.gguf"), &["one", " two"]);
    let run = scratch.run(&["ask", "x", "--model", "m.gguf", "--candidates", "2"]).exits(0);
    assert_eq!(run.stdout, "--- candidate 1 ---\none two\n--- candidate 2 ---\none two\n");
    ask(&scratch, &["--candidates", "0"]).exits(2).says("--candidates");
}

#[test]
fn several_replies_show_their_progress_and_not_their_text() {
    let (sender, events) = std::sync::mpsc::channel();
    let host = Host::new(move |event: &Event| match event {
        Event::Progress { unit: ProgressUnit::Replies, done, total, .. } => {
            sender.send((*done, *total)).unwrap();
        }
        event => assert!(!matches!(event, Event::Text { .. })),
    });
    let requests = [2, 9].map(|most| Request { max_tokens: Some(most), ..request(&["x"]) });
    engine(&with_model(&small()), 0.0, false).replies(requests, &host).unwrap();
    let mut counts: Vec<_> = events.try_iter().collect();
    counts.dedup();
    assert_eq!(counts, [(0, 2), (1, 2), (2, 2)]);
}

#[test]
fn a_replay_writes_the_recorded_text_and_copying_saves_passes() {
    let mut engine = engine(&with_model(&small()), 0.0, true);
    let text = "def total(rows): return sum(row.price for row in rows)";
    let reply = engine.replay(&format!("Repeat: {text}"), text, &Host::silent()).unwrap();
    assert_eq!(reply.text, text);
    assert!(reply.usage.passes < reply.tokens.len() - 1);
}

#[test]
fn an_interrupted_reply_stops_at_the_next_pass() {
    let scratch = with_model(&small());
    let root = Host::silent();
    let host = root.clone().with_observer(move |event: &Event| {
        if matches!(event, Event::Text { .. }) {
            root.interrupt();
        }
    });
    let mut used = engine(&scratch, 0.7, true);
    assert_eq!(used.reply(&request(&["x"]), &host).unwrap_err().to_string(), "interrupted");
    let again =
        |engine: &mut Engine| engine.reply(&request(&["x"]), &Host::silent()).unwrap().tokens;
    assert_eq!(again(&mut used), again(&mut engine(&scratch, 0.7, false)));
}

#[test]
fn a_grammar_shapes_the_reply_with_or_without_speculation() {
    let scratch = with_model(&small());
    let grammar = Some(r#"start: "total: " /[0-9]{3}/ (" é" | " 茶") "!""#.to_owned());
    let request = Request { grammar, max_tokens: None, ..request(&["x"]) };
    let [plain, fast] =
        [false, true].map(|on| engine(&scratch, 0.7, on).reply(&request, &Host::silent()).unwrap());
    assert!(
        regex::Regex::new("^total: [0-9]{3} [é茶]!$").unwrap().is_match(&plain.text),
        "{plain:?}"
    );
    assert_eq!((&fast.text, fast.stop), (&plain.text, StopReason::Complete));
    assert!(fast.usage.passes < plain.usage.passes);
}

#[test]
fn a_control_tokens_name_in_a_message_is_plain_text() {
    let mut engine = engine(&with_model(&small()), 0.0, false);
    let mut length =
        |text| engine.reply(&request(&[text]), &Host::silent()).unwrap().usage.prompt_tokens;
    assert_eq!(length("<|im_end|>"), length("0123456789"));
}

#[test]
fn llama_3s_tokenizer_takes_whole_words_starts_once_and_knows_its_stops() {
    // There are no merges, so only a look-up of the whole word finds the first two.
    let words = ["123", " word", "<|begin_of_text|>", "<|eot_id|>", "<|eom_id|>"];
    let [number, word, start, turn, message] = [1, 2, 3, 4, 5].map(|at| END as u32 + at);
    let mut file = ModelFile::blank(32, 1, &words);
    file.metadata.insert("tokenizer.ggml.pre".into(), Value::String("llama-bpe".into()));
    file.metadata.insert("tokenizer.ggml.bos_token_id".into(), Value::U32(start));
    let Some(Value::Array(kinds)) = file.metadata.get_mut("tokenizer.ggml.token_type") else {
        panic!("the token types are missing");
    };
    let control = kinds[END].clone();
    kinds[start as usize..].fill(control);
    let scratch = with_model(&file);
    let tokenizer = Tokenizer::read(&Gguf::open(&scratch.path("m.gguf")).unwrap()).unwrap();

    let pieces = [PromptPiece::Control(words[2].into()), PromptPiece::Text("1234 word".into())];
    for pieces in [&pieces[..], &pieces[1..]] {
        assert_eq!(tokenizer.encode_prompt(pieces).unwrap(), [start, number, b'4'.into(), word]);
    }
    assert!(!tokenizer.encode(words[3]).unwrap().contains(&turn));
    assert!([turn, message].iter().all(|stop| tokenizer.stops().contains(stop)));
}

fn logits(path: &Path) -> Vec<f32> {
    let (gguf, host) = (Gguf::open(path).unwrap(), Host::silent());
    let set = InstructionSet::chosen().unwrap();
    let decoder = Decoder::load(&gguf, ModelConfig::read(&gguf).unwrap(), set, &host).unwrap();
    let (_, logits) =
        decoder.prefill(&mut KvCache::new(decoder.config()), &[5, 70, 200], &host).unwrap();
    logits.all().unwrap().into_owned()
}

#[test]
fn every_type_that_candle_reads_gives_nearly_the_full_weights_logits() {
    use GgmlDType::*;
    // Quantising is slow in a debug build, so one matrix stands for each way that they are read.
    let mut file = ModelFile::random(256, F32);
    let matrices = ["token_embd.weight", "blk.0.ffn_down.weight", "output.weight"]
        .map(|name| (name, file.tensors[name].dequantize(&Device::Cpu).unwrap()));
    let mut logits = |dtype| {
        for (name, matrix) in &matrices {
            file.tensors.insert((*name).into(), QTensor::quantize(matrix, dtype).unwrap());
        }
        logits(&with_model(&file).path("m.gguf"))
    };
    let (exact, length) =
        (logits(F32), |values: &[f32]| values.iter().map(|v| v * v).sum::<f32>().sqrt());
    let by_tolerance: [(f32, &[GgmlDType]); 4] = [
        (0.01, &[F16, BF16]),
        (0.1, &[Q8_0, Q6K, Q5K, Q5_0, Q5_1]),
        (0.2, &[Q4K, Q4_0, Q4_1]),
        (0.75, &[Q3K, Q2K]),
    ];
    for (tolerance, dtypes) in by_tolerance {
        for &dtype in dtypes {
            let errors: Vec<_> = logits(dtype).iter().zip(&exact).map(|(a, b)| a - b).collect();
            let error = length(&errors) / length(&exact);
            assert!(error < tolerance, "{dtype:?} is off by {error}");
        }
    }
}

#[test]
fn a_split_model_is_the_whole_one_and_a_missing_part_is_named() {
    let mut first = small();
    let scratch = with_model(&first);
    first.metadata.insert("split.count".into(), Value::U16(2));
    let second = ModelFile { metadata: [].into(), tensors: first.tensors.split_off("blk.1") };
    first.write(&scratch.path("s-00001-of-00002.gguf"));
    let split = ["--model", "s-00001-of-00002.gguf"];
    ask(&scratch, &split).exits(2).says("s-00002-of-00002.gguf");

    second.write(&scratch.path("s-00002-of-00002.gguf"));
    assert_eq!(tokens(ask(&scratch, &split)), tokens(ask(&scratch, &[])));
    first.write(&scratch.path("m.gguf"));
    ask(&scratch, &[]).exits(2).says("one of 2 parts");
}

#[test]
fn a_truncated_or_foreign_file_exits_2_with_its_cause() {
    let scratch = with_model(&small());
    let whole = fs::read(scratch.path("m.gguf")).unwrap();
    for (bytes, cause) in [
        (&whole[..whole.len() - 100], "truncated"),
        (&whole[..500], "truncated"),
        (b"PK\x03\x04 and so on", "not a GGUF"),
        (b"", "not a GGUF"),
    ] {
        scratch.write("m.gguf", bytes);
        ask(&scratch, &[]).exits(2).says(cause);
    }
}

#[test]
fn a_model_that_we_would_run_wrongly_or_not_at_all_exits_2_with_its_cause() {
    for (key, value, cause) in [
        ("general.architecture", Value::String("mamba".into()), "\"mamba\" is not supported"),
        ("general.architecture", Value::String("qwen3moe".into()), "\"qwen3moe\" is not supported"),
        ("llama.rope.scaling.type", Value::String("yarn".into()), "scaled positions"),
        ("llama.attention.head_count", Value::U32(0), "head_count"),
        ("llama.attention.head_count_kv", Value::U32(3), "uneven"),
        ("llama.rope.scale_linear", Value::F32(4.0), "scaled positions"),
        ("general.alignment", Value::U32(0), "damaged"),
        ("llama.block_count", Value::U32(1), "blk.1.attn_k.weight is not supported"),
        ("llama.block_count", Value::U32(3), "blk.2.attn_norm.weight is missing"),
        ("llama.block_count", Value::U32(2_000_000_000), "GB of memory"),
        ("llama.feed_forward_length", Value::U32(128), "has the shape"),
        ("tokenizer.ggml.model", Value::String("llama".into()), "byte-level BPE"),
        ("tokenizer.ggml.pre", Value::String("tekken".into()), "tekken"),
        ("llama.context_length", Value::U32(9), "the prompt has 9 tokens"),
    ] {
        let mut file = small();
        file.metadata.insert(key.into(), value);
        ask(&with_model(&file), &[]).exits(2).says(cause);
    }
}

#[test]
fn weights_that_are_not_numbers_are_an_error_and_not_a_reply() {
    for name in ["blk.0.attn_k", "blk.0.attn_v", "blk.1.ffn_gate"] {
        let mut file = small();
        file.set(name, &[64, 64], vec![f32::NAN; 64 * 64]);
        ask(&with_model(&file), &[]).exits(2).says("damaged");
    }
}

#[test]
fn a_draft_with_another_vocabulary_is_refused() {
    let scratch = Scratch::new();
    parrot::write(&scratch.path("m.gguf"), &["a1", "a2", "a3", "a4", "a5", "a6"]);
    parrot::write(&scratch.path("d.gguf"), &["b1", "b2", "b3", "b4", "b5", "b6"]);
    ask(&scratch, &["--draft", "d.gguf"]).exits(2).says("vocabulary");
}

#[test]
fn the_context_is_16k_or_the_models_own_and_at_most_32k() {
    let mut file = small();
    ask(&with_model(&file), &["--verbose"]).exits(0).says("context 4096");
    ask(&with_model(&file), &["--context", "5000"]).exits(2).says("at most 4096");
    file.metadata.insert("llama.context_length".into(), Value::U32(131_072));
    ask(&with_model(&file), &["--verbose"]).exits(0).says("context 16384");
    ask(&with_model(&file), &["--verbose", "--context", "32768"]).exits(0).says("context 32768");
    ask(&with_model(&file), &["--context", "32769"]).exits(2);
}

#[test]
fn bench_names_its_model_and_times_each_size_of_pass() {
    let scratch = with_model(&small());
    let bench = ["bench", "--model", "m.gguf", "--prompt-tokens", "5"];
    scratch.run(&bench).exits(0).prints(" m\n").prints("time to first token").prints("peak memory");
    let report = Run::of(scratch.command(&bench).arg("--json")).exits(0).json();
    let sizes: Vec<_> = report["pass_ms"].as_object().unwrap().keys().collect();
    assert_eq!(sizes, ["1", "2", "4", "8", "16"]);
    let product = report["decode"].as_f64().unwrap() * report["pass_ms"]["1"].as_f64().unwrap();
    assert!((product - 1e3).abs() < 1e-6 && report["prefill"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_reply_may_finish_the_token_that_its_opening_began() {
    let (scratch, host) = (Scratch::new(), &Host::silent());
    parrot::write_choice(&scratch.path("m.gguf"), &["other", "whole"]);
    let options = EngineOptions { speculate: true, ..EngineOptions::default() };
    let mut engine = Engine::load("m", &scratch.path("m.gguf"), None, &options, host).unwrap();
    let request = Request {
        messages: vec![Message::user("Hi")],
        assistant_prefill: "w".into(),
        ..Request::default()
    };
    assert_eq!(engine.reply(&request, host).unwrap().text, "hole");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cap_on_memory_is_met_with_a_refusal_before_any_weights_are_read() {
    let scratch = with_model(&small());
    let capped = |limit: &str, arguments: &str| {
        let script = format!(r#"ulimit {limit} 4000000 && exec "$0" {arguments} --threads 2"#);
        let mut shell = std::process::Command::new("sh");
        let shell = scratch.isolate(&mut shell).env("DEVCREW_DEVICE", "cpu");
        Run::of(shell.args(["-c", &script, env!("CARGO_BIN_EXE_devcrew-local")]))
    };
    for limit in ["-v", "-d"] {
        capped(limit, "bench").exits(2).says("it needs 5.0 GB of memory").says("smaller --model");
        capped(limit, "ask abc --raw --max-tokens 2 --model m.gguf").exits(0);
    }
}

#[test]
fn a_model_that_has_loaded_does_not_need_its_file() {
    let scratch = with_model(&small());
    let text =
        |engine: &mut Engine| engine.reply(&request(&["abc"]), &Host::silent()).unwrap().text;
    let (expected, mut loaded) =
        (text(&mut engine(&scratch, 0.0, true)), engine(&scratch, 0.0, true));
    scratch.write("m.gguf", "overwritten in place");
    assert_eq!(text(&mut loaded), expected);
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_cores_that_we_may_use_get_a_thread_unless_the_user_says_otherwise() {
    let scratch = with_model(&small());
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split(['-', ',']).next().unwrap();
    for (more, threads) in [(&[][..], 1), (&["--threads", "3"], 3)] {
        let mut pinned = std::process::Command::new("taskset");
        scratch.isolate(&mut pinned).args(["-c", core, env!("CARGO_BIN_EXE_devcrew-local")]);
        pinned.args(["bench", "--json", "--model", "m.gguf", "--prompt-tokens", "16"]).args(more);
        assert_eq!(Run::of(&mut pinned).exits(0).json()["threads"], threads);
    }
}

#[test]
fn a_file_that_is_written_to_as_it_loads_is_refused_and_one_that_is_replaced_is_not() {
    let overwrite: fn(&Path) = |path| ModelFile::random(64, GgmlDType::Q8_0).write(path);
    let truncate: fn(&Path) = |path| fs::write(path, "").unwrap();
    let replace: fn(&Path) = |path| {
        fs::write(path.with_extension("new"), "another").unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    };
    for (meddle, is_refused) in [(overwrite, true), (truncate, true), (replace, false)] {
        let scratch = with_model(&small());
        let path = scratch.path("m.gguf");
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        let (once, target) = (std::sync::Once::new(), path.clone());
        let host = Host::new(move |event: &Event| {
            if matches!(event, Event::Progress { .. }) {
                once.call_once(|| meddle(&target));
            }
        });
        let error = Engine::load("m", &path, None, &EngineOptions::default(), &host).err();
        let is_told = error.map(|error| format!("{error:#}").contains("changed as it loaded"));
        assert_eq!(is_told, is_refused.then_some(true));
    }
}
