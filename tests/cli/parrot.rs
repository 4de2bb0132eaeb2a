//! A real model file, a few kilobytes large, that gives one reply whatever it is asked.
//!
//! Its one layer is all zeroes, so the next token depends on the last alone: any byte leads to the
//! first word, and each word to the next. A word is one token, whatever its length.

use std::fs::File;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};

const WIDTH: usize = 32;
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;

/// The model says `words` and stops.
pub fn write(path: &Path, words: &[&str]) {
    write_model(path, words, false);
}

/// The model says `words`, and then the last of them for ever.
pub fn write_endless(path: &Path, words: &[&str]) {
    write_model(path, words, true);
}

fn write_model(path: &Path, words: &[&str], endless: bool) {
    let mut tokens: Vec<String> = (0..=u8::MAX).map(|byte| spell(byte).into()).collect();
    tokens.extend(["<|im_start|>".into(), "<|im_end|>".into()]);
    let first_word = tokens.len();
    let end = first_word - 1;
    tokens.extend(words.iter().map(|word| word.bytes().map(spell).collect()));
    let kinds =
        (0..tokens.len()).map(|id| if (256..first_word).contains(&id) { CONTROL } else { NORMAL });

    // A token's state is how many words have been said, as a unit vector.
    let mut embedding = vec![0f32; tokens.len() * WIDTH];
    let mut output = embedding.clone();
    for id in 0..tokens.len() {
        embedding[id * WIDTH + id.saturating_sub(end)] = 1.0;
    }
    let last = if endless { tokens.len() - 1 } else { end };
    for (state, next) in (first_word..tokens.len()).chain([last]).enumerate() {
        output[next * WIDTH + state] = 10.0;
    }

    let table = |values| Tensor::from_vec(values, (tokens.len(), WIDTH), &Device::Cpu).unwrap();
    let mut tensors =
        vec![("token_embd".to_owned(), table(embedding)), ("output".into(), table(output))];
    for name in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"] {
        tensors.push((name.into(), Tensor::ones(WIDTH, DType::F32, &Device::Cpu).unwrap()));
    }
    for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"] {
        let zeroes = Tensor::zeros((WIDTH, WIDTH), DType::F32, &Device::Cpu).unwrap();
        tensors.push((format!("blk.0.{name}"), zeroes));
    }
    let tensors: Vec<_> = (tensors.iter())
        .map(|(name, values)| {
            (format!("{name}.weight"), QTensor::quantize(values, GgmlDType::F32).unwrap())
        })
        .collect();

    let metadata = [
        ("general.architecture", Value::String("llama".into())),
        ("llama.block_count", Value::U32(1)),
        ("llama.context_length", Value::U32(4096)),
        ("llama.embedding_length", Value::U32(WIDTH as u32)),
        ("llama.feed_forward_length", Value::U32(WIDTH as u32)),
        ("llama.attention.head_count", Value::U32(1)),
        ("tokenizer.ggml.model", Value::String("gpt2".into())),
        ("tokenizer.ggml.token_type", Value::Array(kinds.map(Value::I32).collect())),
        ("tokenizer.ggml.tokens", Value::Array(tokens.into_iter().map(Value::String).collect())),
        ("tokenizer.ggml.merges", Value::Array(Vec::new())),
        ("tokenizer.ggml.eos_token_id", Value::U32(end as u32)),
    ];
    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    gguf_file::write(&mut File::create(path).unwrap(), &metadata, &tensors).unwrap();
}

/// Byte-level BPE's letter for a byte.
fn spell(byte: u8) -> char {
    let is_visible = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let substitute = 0x100 + (0..byte).filter(|earlier| !is_visible(earlier)).count() as u32;
    if is_visible(&byte) { byte.into() } else { char::from_u32(substitute).unwrap() }
}
