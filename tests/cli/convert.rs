//! `pull` on safetensors checkpoints. candle reads the results.

use std::fs::{
    File, {self},
};
use std::path::Path;

use candle_core::quantized::GgmlDType::{F32, Q4K, Q6K, Q8_0};
use candle_core::quantized::gguf_file::Content;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::smol::smollm3;
use candle_transformers::models::{llama, qwen3};
use devcrew_common::Host;
use devcrew_engine as engine;
use devcrew_engine::{Decoder, Gguf, InstructionSet, KvCache, MemoryPlanner, ModelConfig};
use serde_json::{Value, json};

use crate::Scratch;
use crate::checkpoint::{Checkpoint, HEADS, KV_HEADS};
use crate::hub::Hub;
use crate::pull::pulled;

const PULL: &[&str] = &["pull", "tiny"];
const QWEN2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

fn header(path: &Path) -> Content {
    Content::read(&mut File::open(path).unwrap()).unwrap()
}

fn converted(checkpoint: &Checkpoint) -> Content {
    let scratch = Scratch::new();
    checkpoint.write(&scratch);
    header(&pulled(scratch.run(PULL)))
}

fn shown(gguf: &Content, key: &str) -> String {
    format!("{:?}", gguf.metadata[key])
}

fn relative_error(found: &Tensor, expected: &Tensor) -> candle_core::Result<f32> {
    let norm = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
    Ok(norm(&(found - expected)?)? / norm(expected)?)
}

/// Converts, and compares every tensor with its source.
fn round_trip(checkpoint: &Checkpoint) -> candle_core::Result<Content> {
    let scratch = Scratch::new();
    checkpoint.write(&scratch);
    let path = pulled(scratch.run(PULL));
    let gguf = header(&path);
    assert_eq!(gguf.tensor_infos.len(), checkpoint.tensors.len());
    for (source, original) in &checkpoint.tensors {
        let name = [
            ("model.embed_tokens", "token_embd"),
            ("model.norm", "output_norm"),
            ("lm_head", "output"),
            ("model.layers", "blk"),
            ("input_layernorm", "attn_norm"),
            ("post_attention_layernorm", "ffn_norm"),
            ("o_proj", "output"),
            ("self_attn.", "attn_"),
            ("mlp.", "ffn_"),
            ("_proj", ""),
        ]
        .iter()
        .fold(source.clone(), |name, (theirs, ours)| name.replace(theirs, ours));
        let mut expected = original.to_dtype(DType::F32)?;
        for (rotated, heads) in [("attn_q.", HEADS), ("attn_k.", KV_HEADS)] {
            if checkpoint.config["model_type"] == "llama" && name.contains(rotated) {
                let (rows, columns) = expected.dims2()?;
                let halves = expected.reshape((heads, 2, (), columns))?;
                expected = halves.transpose(1, 2)?.reshape((rows, columns))?;
            }
        }
        let stored = gguf.tensor(&mut File::open(&path)?, &name, &Device::Cpu)?;
        let error = relative_error(&stored.dequantize(&Device::Cpu)?, &expected)?;
        let bound = match stored.dtype() {
            Q4K => 0.07,
            Q6K => 0.02,
            Q8_0 => 0.005,
            _ => 0.0,
        };
        assert!(error <= bound, "{name} is off by {error}");
    }
    Ok(gguf)
}

#[test]
fn a_llama_gets_the_q4_k_m_mix_and_interleaved_heads() {
    let gguf = round_trip(&Checkpoint::new("llama", 256, 256, DType::BF16)).unwrap();
    for (name, dtype) in [
        ("token_embd", Q6K),
        ("output_norm", F32),
        ("blk.0.attn_v", Q4K),
        ("blk.0.ffn_down", Q4K),
        ("blk.1.attn_q", Q4K),
        ("blk.1.attn_v", Q6K),
        ("blk.1.ffn_down", Q6K),
    ] {
        assert_eq!(gguf.tensor_infos[&format!("{name}.weight")].ggml_dtype, dtype, "{name}");
    }
    assert_eq!(shown(&gguf, "llama.rope.freq_base"), "F32(5000.0)");
    assert_eq!(shown(&gguf, "llama.attention.head_count_kv"), "U32(2)");
}

#[test]
fn a_sharded_qwen2_keeps_its_biases_and_output_matrix() {
    let checkpoint = Checkpoint { shards: 3, ..Checkpoint::new("qwen2", 256, 96, DType::F16) };
    let gguf = round_trip(&checkpoint).unwrap();
    for (name, dtype) in [("token_embd", Q4K), ("output", Q6K), ("blk.0.ffn_down", Q8_0)] {
        assert_eq!(gguf.tensor_infos[&format!("{name}.weight")].ggml_dtype, dtype, "{name}");
    }
}

#[test]
fn a_hidden_size_that_is_no_multiple_of_256_gets_q8_0_throughout() {
    let gguf = round_trip(&Checkpoint::new("llama", 96, 256, DType::F32)).unwrap();
    for (name, info) in gguf.tensor_infos {
        assert_eq!(info.ggml_dtype, if info.shape.rank() == 2 { Q8_0 } else { F32 }, "{name}");
    }
}

/// The logits after `tokens`, from candle's own models on the checkpoint as it is.
fn plain_logits(checkpoint: &Checkpoint, tokens: &[u32]) -> anyhow::Result<Tensor> {
    let tensors = checkpoint.tensors.clone().into_iter().collect();
    let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
    let (tokens, mut config) =
        (Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?, checkpoint.config.clone());
    let logits = if config["model_type"] == "llama" {
        let config = serde_json::from_value::<llama::LlamaConfig>(config)?.into_config(false);
        let mut cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
        llama::Llama::load(weights, &config)?.forward(&tokens, 0, &mut cache)?
    } else if config["model_type"] == "smollm3" {
        (config["hidden_act"], config["no_rope_layer_interval"]) = ("silu".into(), 4.into());
        smollm3::ModelForCausalLM::new(&serde_json::from_value(config)?, weights)?
            .forward(&tokens, 0)?
    } else {
        // candle has no defaults for these.
        (config["attention_bias"], config["use_sliding_window"]) = (false.into(), false.into());
        (config["hidden_act"], config["max_window_layers"]) = ("silu".into(), 0.into());
        qwen3::ModelForCausalLM::new(&serde_json::from_value(config)?, weights)?
            .forward(&tokens, 0)?
    };
    Ok(logits.flatten_all()?)
}

#[test]
fn recent_families_give_their_checkpoints_logits_in_any_batch() -> anyhow::Result<()> {
    let (host, tokens): (_, Vec<u32>) = (Host::silent(), (0..40).map(|at| at * 7 % 64).collect());
    for (name, checkpoint) in Checkpoint::recent(128) {
        let scratch = Scratch::new();
        checkpoint.write(&scratch);
        let gguf = Gguf::open(&pulled(scratch.run(PULL)))?;
        let config = ModelConfig::read(&gguf)?;
        let expected = plain_logits(&checkpoint, &tokens)?;
        let gpu = engine::Device::CandleCpu.open(&host)?;
        for gpu in [None, gpu.as_ref().map(|gpu| (gpu, u64::MAX))] {
            let placement =
                MemoryPlanner::new(InstructionSet::chosen()?, 64, gpu).place(&gguf, &config);
            let decoder = Decoder::load(&gguf, config.clone(), placement, &host)?;
            let mut cache = KvCache::new(&config);
            let mut read = || {
                let (cached, logits) = decoder.prefill(&mut cache, &tokens, &host)?;
                anyhow::Ok((cached, logits.all()?.into_owned()))
            };
            // The second time, the last token has a pass to itself.
            let ((_, together), (cached, alone)) = (read()?, read()?);
            assert!(cached == 39 && (together == alone || gpu.is_some()), "{name}");
            for logits in [together, alone] {
                let error = relative_error(&Tensor::new(logits, &Device::Cpu)?, &expected)?;
                assert!(error < 0.06, "{name} is off by {error} on {gpu:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_tokenizer_is_carried_over() {
    let gguf = converted(&Checkpoint::small());
    let list = |key: &str| gguf.metadata[&format!("tokenizer.ggml.{key}")].to_vec().unwrap().iter();
    let tokens: Vec<_> = list("tokens").map(|token| token.to_string().unwrap()).collect();
    assert_eq!(tokens, ["a", "b", "ab", "<s>", "<|end|>", "<tool_call>", "[PAD6]", "[PAD7]"]);
    let kinds: Vec<_> = list("token_type").map(|kind| kind.to_i32().unwrap()).collect();
    assert_eq!(kinds, [1, 1, 1, 3, 3, 4, 5, 5]);
    for (key, value) in [
        ("ggml.pre", r#"String("gpt-2")"#),
        ("ggml.merges", r#"Array([String("a b")])"#),
        ("ggml.bos_token_id", "U32(3)"),
        ("ggml.eos_token_id", "U32(4)"),
        ("ggml.add_bos_token", "Bool(false)"),
        ("chat_template", r#"String("{{ 1 }}")"#),
    ] {
        assert_eq!(shown(&gguf, &format!("tokenizer.{key}")), value);
    }
}

#[test]
fn each_known_tokenizer_is_told_by_how_it_splits() {
    let split = |pattern: &str| json!({ "type": "Split", "pattern": { "Regex": pattern } });
    for (name, first, use_regex) in [
        ("qwen2", split(QWEN2), false),
        ("llama-bpe", split(&QWEN2.replace(r"|\p{N}|", r"|\p{N}{1,3}|")), false),
        ("smollm", json!({ "type": "Digits", "individual_digits": true }), true),
    ] {
        let mut checkpoint = Checkpoint::small();
        let steps = [first, json!({ "type": "ByteLevel", "use_regex": use_regex })];
        checkpoint.tokenizer["pre_tokenizer"] =
            json!({ "type": "Sequence", "pretokenizers": steps });
        assert_eq!(
            converted(&checkpoint).metadata["tokenizer.ggml.pre"].to_string().unwrap(),
            name
        );
    }
}

#[test]
fn newer_checkpoints_keep_their_settings_elsewhere() {
    let (scratch, mut checkpoint) = (Scratch::new(), Checkpoint::small());
    checkpoint.config["rope_parameters"] = json!({ "rope_type": "default", "rope_theta": 7.0 });
    checkpoint.tokenizer["post_processor"] =
        json!({ "processors": [{ "single": [{ "SpecialToken": { "id": "<s>" } }] }] });
    checkpoint.write(&scratch);
    scratch.write("tiny/chat_template.jinja", "a\r\nb");
    scratch.write("tiny/config.json", format!("\u{feff}{}", checkpoint.config));
    let gguf = header(&pulled(scratch.run(PULL)));
    assert_eq!(shown(&gguf, "llama.rope.freq_base"), "F32(7.0)");
    assert_eq!(shown(&gguf, "tokenizer.ggml.add_bos_token"), "Bool(true)");
    assert_eq!(shown(&gguf, "tokenizer.chat_template"), r#"String("a\nb")"#);
}

#[test]
fn a_folder_is_converted_once_and_again_when_it_changes() {
    let (scratch, mut checkpoint) = (Scratch::new(), Checkpoint::small());
    let folder = checkpoint.write(&scratch);
    let first = pulled(scratch.run(PULL).says("quantising"));
    assert!(first.starts_with(scratch.home().join("devcrew")));
    for name in ["./tiny/", folder.to_str().unwrap(), "tiny/model.safetensors"] {
        let run = scratch.run(&["pull", name]);
        assert_eq!(run.stderr, "");
        assert_eq!(pulled(run), first);
    }
    checkpoint.config["max_position_embeddings"] = 128.into();
    checkpoint.write(&scratch);
    let second = pulled(scratch.run(PULL));
    assert_eq!(shown(&header(&second), "llama.context_length"), "U32(128)");
    assert!(!first.exists());
}

#[test]
fn two_pulls_at_once_convert_once() {
    let scratch = Scratch::new();
    Checkpoint::small().write(&scratch);
    let runs = crate::Run::together([(); 2].map(|()| scratch.command(PULL)));
    assert_eq!(runs.iter().filter(|run| run.stderr.contains("done once")).count(), 1);
    let [first, second] = runs.map(pulled);
    assert_eq!(first, second);
}

#[test]
fn a_hub_checkpoint_is_converted_and_then_outlives_its_download() {
    let checkpoint = Checkpoint { shards: 2, ..Checkpoint::small() };
    let (scratch, hub) = (Scratch::new(), Hub::new(checkpoint.files()));
    let path = pulled(hub.run(&scratch, &["pull", "acme/tiny"]));
    assert_eq!(header(&path).tensor_infos.len(), checkpoint.tensors.len());
    assert_eq!(pulled(scratch.run(&["pull", "acme/tiny"])), path);
    fs::remove_dir_all(scratch.home().join("huggingface")).unwrap();
    assert_eq!(pulled(scratch.run(&["pull", "Acme/Tiny"])), path);
}

#[test]
fn what_cannot_be_converted_is_refused_before_the_weights_download() {
    let config = |key: &str, value: Value| {
        let mut checkpoint = Checkpoint::small();
        checkpoint.config[key] = value;
        checkpoint
    };
    let mut nope = config("model_type", "smollm3".into());
    nope.config["no_rope_layers"] = json!([0, 1]);
    let mut sentencepiece = Checkpoint::small();
    sentencepiece.tokenizer["pre_tokenizer"] = json!({ "type": "Metaspace" });
    for (checkpoint, cause) in [
        (config("model_type", "bert".into()), "architecture is \"bert\""),
        (config("model_type", "qwen3_moe".into()), "architecture is \"qwen3_moe\""),
        (config("rope_scaling", json!({ "rope_type": "llama3" })), "incomplete"),
        (config("rope_scaling", json!({ "type": "yarn", "factor": 4.0 })), "rope scaling other"),
        (config("quantization_config", json!({ "bits": 4 })), "already quantised"),
        (config("attention_bias", true.into()), "biases"),
        (config("head_dim", 256.into()), "head size"),
        (config("head_dim", (1_u32 << 31).into()), "too large"),
        (config("num_attention_heads", 0.into()), "impossible"),
        (config("num_hidden_layers", u32::MAX.into()), "too large"),
        (config("vocab_size", 4.into()), "only 4 tokens"),
        (nope, "NoPE layers"),
        (sentencepiece, "tokenizer cannot be converted"),
    ] {
        let hub = Hub::new(checkpoint.files());
        hub.run(&Scratch::new(), &["pull", "acme/tiny"]).exits(2).says(cause);
        assert!(hub.downloads().iter().all(|request| request.path.ends_with(".json")), "{cause}");
    }
}

#[test]
fn a_damaged_checkpoint_leaves_no_model() {
    let with = |name: &str, tensor: Option<Tensor>| {
        let mut checkpoint = Checkpoint::small();
        checkpoint.tensors.remove(name);
        checkpoint.tensors.extend(tensor.map(|tensor| (name.into(), tensor)));
        checkpoint.files().pop().unwrap().1
    };
    let (norm, full) =
        ("model.norm.weight", |value: f32, n| Tensor::full(value, n, &Device::Cpu).ok());
    let whole = with(norm, full(1.0, 32));
    for (weights, cause) in [
        (with(norm, None), "no tensor model.norm.weight"),
        (with(norm, full(1.0, 64)), "has shape [64]"),
        (with(norm, full(f32::NAN, 32)), "not finite"),
        (with(norm, Tensor::zeros(32, DType::U8, &Device::Cpu).ok()), "BF16, F16 or F32"),
        (with("model.q_norm.weight", full(1.0, 32)), "model.q_norm.weight has no place"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "not a safetensors file"),
        (Vec::new(), "damaged"),
    ] {
        let scratch = Scratch::new();
        Checkpoint::small().write(&scratch);
        scratch.write("tiny/model.safetensors", weights);
        scratch.run(PULL).exits(2).says(cause);
        assert!(!scratch.run(&["models"]).stdout.contains("converted"), "{cause}");
    }
}
