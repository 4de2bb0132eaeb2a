//! What describes a model: a GGUF header, a checkpoint's small files, or a chat template.

use std::fs;

use devcrew_engine::chat::{ChatModel, ChatTemplate, Message, PromptPiece, Request};
use devcrew_engine::{Engine, EngineOptions, Gguf, ModelConfig, Tokenizer};
use devcrew_hub::ConversionPlan;
use tempfile::TempDir;

use super::unpack;
use crate::event::Host;

const CHECKPOINT: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
/// Zeroes after a header, for all of its tensors to share.
const WEIGHTS: [u8; 8192] = [0; _];

pub fn models(input: &[u8]) {
    match input {
        [b'G', ..] => gguf(input),
        [b'=', ..] => checkpoint(input),
        _ => template(&String::from_utf8_lossy(input)),
    }
}

fn gguf(header: &[u8]) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("model.gguf");
    fs::write(&path, [header, &WEIGHTS].concat()).unwrap();
    let Ok(gguf) = Gguf::open(&path) else { return };
    let Ok(config) = ModelConfig::read(&gguf) else { return };
    // Other values would not fail, but fill the logits with NaN.
    assert!([config.norm_epsilon, config.rope_base].iter().all(|it| it.is_finite() && *it > 0.0));

    let (options, host) = (EngineOptions::default(), Host::silent());
    let Ok(mut engine) = Engine::load("model", &path, None, &options, &host) else { return };
    let tokenizer = Tokenizer::read(&gguf).unwrap();
    let tokens = tokenizer.encode("ab <s>é").unwrap();
    assert!(tokens.iter().chain(tokenizer.stops()).all(|it| (*it as usize) < config.vocabulary));
    let messages = vec![Message::user("ab")];
    let request = Request { messages, max_tokens: Some(2), ..Request::default() };
    assert!(engine.reply(&request, &host).iter().all(|reply| reply.tokens.len() <= 2));
}

fn checkpoint(files: &[u8]) {
    let folder = TempDir::new().unwrap();
    unpack(files, &CHECKPOINT, folder.path());
    let Ok(plan) = ConversionPlan::read(folder.path()) else { return };
    for tensor in &plan.tensors {
        assert!(tensor.shape.last().unwrap().is_multiple_of(tensor.dtype.block_size()));
        assert!(tensor.size() > 0);
    }
}

fn template(source: &str) {
    let controls = ["<s>", "<|user's|>"].map(String::from);
    let Ok(template) = ChatTemplate::new(source, "<s>", "<s>", controls.to_vec()) else { return };
    let messages = [Message::system("a\nb"), Message::user(&controls[1])];
    let pieces = template.render(&messages, &[]).unwrap_or_default();
    let is_forged = pieces.contains(&PromptPiece::Control(controls[1].clone()));
    assert!(!is_forged || source.contains("user's"), "a message wrote a control token");
}
