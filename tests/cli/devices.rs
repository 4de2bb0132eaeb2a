//! The path that GPUs take, on candle's CPU device; and what `doctor` says of this machine.

use candle_core::quantized::GgmlDType;
use devcrew_common::Host;
use devcrew_engine::chat::{ChatModel, Message, Request};
use devcrew_engine::{Device, Engine, EngineOptions, InstructionSet};

use crate::Scratch;
use crate::model_file::ModelFile;

const ON_GPU: [&str; 2] = ["--device", "candle-cpu"];

/// Unquantised, so that the devices differ too little to part ways.
fn with_model() -> Scratch {
    let scratch = Scratch::new();
    ModelFile::random(64, GgmlDType::F32).write(&scratch.path("m.gguf"));
    scratch
}

#[test]
fn all_some_or_no_layers_on_a_gpu_give_the_cpus_text() {
    let scratch = with_model();
    let ask =
        ["ask", "abcabcabc", "--model", "m.gguf", "--json", "--max-tokens", "24", "--seed", "7"];
    let ask = |more: &[&str]| scratch.run(&[&ask[..], more].concat()).exits(0);
    let expected = ask(&["--device", "cpu"]).json()["tokens"].take();
    for (more, said) in [
        (["--verbose", "--no-speculation"], "on candle's CPU device, 2 of 2 layers"),
        (["--draft", "m.gguf"], ""),
        (["--gpu-layers", "1"], "1 of 2 layers run on candle's CPU device and the rest on the CPU"),
        (["--gpu-layers", "0"], "0 of 2 layers"),
    ] {
        assert_eq!(ask(&[ON_GPU, more].concat()).says(said).json()["tokens"], expected, "{more:?}");
    }
}

#[test]
fn batches_grammars_drafts_and_reused_prefixes_work_on_a_gpu() {
    let (scratch, host) = (with_model(), Host::silent());
    let engine = |device: Device, speculate, context| {
        let (path, gpu) = (scratch.path("m.gguf"), device.open(&host).unwrap());
        let options =
            EngineOptions { context: Some(context), temperature: 0.7, seed: 3, speculate, gpu };
        Engine::load("m", &path, Some(&path), &options, &host).unwrap()
    };
    let common = "what they all start with, and is read once";
    let requests = (0..9).map(|sequence| Request {
        messages: [common, ["a", "another end", ""][sequence as usize % 3]]
            .map(Message::user)
            .into(),
        sequence,
        max_tokens: Some(12),
        grammar: (sequence % 4 == 3).then(|| r#"start: "number=" /[0-9]{4}/"#.to_owned()),
        ..Request::default()
    });
    let mut plain = engine(Device::Cpu, false, 2048);
    let alone = requests.clone().map(|request| plain.reply(&request, &host).unwrap().tokens);
    let alone: Vec<_> = alone.collect();
    // In the smaller cache they must take turns.
    for context in [2048, 128] {
        let replies =
            engine(Device::CandleCpu, true, context).replies(requests.clone(), &host).unwrap();
        assert!(replies[1..].iter().all(|reply| reply.usage.cached_tokens > common.len()));
        assert!(replies.iter().any(|reply| reply.usage.passes + 2 < reply.tokens.len()));
        assert_eq!(replies.into_iter().map(|reply| reply.tokens).collect::<Vec<_>>(), alone);
    }
}

#[test]
fn weights_that_are_not_numbers_are_an_error_on_a_gpu_too() {
    let (scratch, mut file) = (Scratch::new(), ModelFile::random(64, GgmlDType::Q8_0));
    file.set("output", &[258, 64], vec![f32::NAN; 258 * 64]);
    file.write(&scratch.path("m.gguf"));
    scratch
        .run(&[&["ask", "x", "--model", "m.gguf"], &ON_GPU[..]].concat())
        .exits(2)
        .says("damaged");
}

#[test]
fn bench_names_the_device() {
    let bench = ["bench", "--model", "m.gguf", "--prompt-tokens", "5", "--json"];
    let report = with_model().run(&[&bench[..], &ON_GPU].concat()).exits(0).json();
    assert_eq!(report["device"], "candle's CPU device, 2 of 2 layers");
    assert_eq!(report["graphs"], 4);
}

#[test]
#[cfg(not(any(feature = "cuda", feature = "metal")))]
fn a_gpu_that_the_build_lacks_names_the_feature() {
    let scratch = Scratch::new();
    scratch.run(&["ask", "Hi", "--device", "CUDA"]).exits(2).says("`--features cuda`");
    scratch.run(&["bench", "--device", "metal"]).exits(2).says("`--features metal`");
    scratch.run(&["check-gpu"]).exits(2).says("CPU only");
    scratch.run(&["check-gpu", "--device", "cpu"]).exits(2).says("no GPU");
}

#[test]
fn doctor_says_what_is_here_and_what_is_not() {
    let scratch = Scratch::new();
    let doctor = ["doctor", "--device", "cpu", "--no-speed"];
    let set = InstructionSet::chosen().unwrap().name();
    scratch.run(&doctor).exits(0).prints(set).prints("none: --device is cpu").prints("pull");

    let mut command = scratch.command(&doctor);
    let report =
        crate::Run::of(command.arg("--json").env("PATH", scratch.path("none"))).exits(0).json();
    assert!(report["toolchains"]["Go"]["lacking"].is_string(), "{report}");
    assert!(report["available_bytes"].as_u64() <= report["memory_bytes"].as_u64());
}
