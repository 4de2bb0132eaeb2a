//! Text to tokens and back, with the vocabulary in the model file.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use devcrew_common::panics;
use tokenizers::NormalizerWrapper;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;

use super::model::Gguf;
use crate::chat::PromptPiece;

/// Tokens that end a reply whatever the metadata says: models' own files often list only one.
const STOPS: [&str; 5] =
    ["<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"];

// GGUF's token types.
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

pub struct Tokenizer {
    encoder: tokenizers::Tokenizer,
    /// Each token's text. Padding has none.
    bytes: Vec<Vec<u8>>,
    /// Tokens that plain text never encodes to.
    controls: HashMap<String, u32>,
    stops: Vec<u32>,
    /// The token that starts every prompt, if the model wants one.
    start: Option<u32>,
    /// The tokens that the file calls BOS and EOS.
    ends: [Option<u32>; 2],
    longest: usize,
}

impl Tokenizer {
    pub fn read(gguf: &Gguf) -> Result<Self> {
        let kind = gguf.text("tokenizer.ggml.model").unwrap_or("missing");
        ensure!(
            kind == "gpt2",
            "the tokenizer {kind:?} is not supported; use a model with byte-level BPE, such as \
             Qwen2.5, SmolLM2 or Llama 3"
        );
        let names = gguf.list("tokenizer.ggml.tokens").context("the vocabulary is missing")?;
        let types =
            gguf.list("tokenizer.ggml.token_type").context("the token types are missing")?;
        ensure!(names.len() == types.len(), "the tokens and their types differ in number");

        let alphabet = byte_alphabet();
        let (mut bytes, mut controls) = (Vec::with_capacity(names.len()), HashMap::new());
        for (id, (name, kind)) in (0..).zip(names.iter().zip(types)) {
            let name = name.to_string()?;
            bytes.push(match kind.to_i32()? {
                UNUSED => Vec::new(),
                CONTROL | USER_DEFINED => {
                    controls.insert(name.clone(), id);
                    name.clone().into_bytes()
                }
                _ => name.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect(),
            });
        }

        let id = |role: &str| {
            let id = gguf.count(&format!("tokenizer.ggml.{role}_token_id"));
            id.filter(|&id| id < bytes.len()).map(|id| id as u32)
        };
        let mut stops: Vec<_> = [id("eos"), id("eot")].into_iter().flatten().collect();
        stops.extend(STOPS.iter().filter_map(|name| controls.get(*name)));
        ensure!(!stops.is_empty(), "the vocabulary has no token that ends a reply");
        let wants_start = match gguf.value("tokenizer.ggml.add_bos_token") {
            Some(wants) => wants.to_bool()?,
            None => controls.contains_key("<|begin_of_text|>"),
        };
        let start = id("bos").filter(|_| wants_start);
        let (ends, longest) =
            ([id("bos"), id("eos")], bytes.iter().map(Vec::len).fold(1, usize::max));
        Ok(Self { encoder: encoder(gguf)?, bytes, controls, stops, start, ends, longest })
    }

    /// Control tokens' names in `text` stay text.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.encoder.encode_fast(text, false).map_err(|error| anyhow!(error))?;
        Ok(encoding.get_ids().to_vec())
    }

    /// A whole prompt, with the start token if the model wants one.
    pub fn encode_prompt(&self, pieces: &[PromptPiece]) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        for piece in pieces {
            match piece {
                PromptPiece::Control(name) => tokens.push(self.controls[name]),
                PromptPiece::Text(text) => tokens.extend(self.encode(text)?),
            }
        }
        tokens.splice(..0, self.start.filter(|start| tokens.first() != Some(start)));
        Ok(tokens)
    }

    /// May end in the middle of a character: see [`TextStream`].
    pub fn bytes(&self, token: u32) -> &[u8] {
        self.bytes.get(token as usize).map_or(&[], Vec::as_slice)
    }

    /// The most bytes that one token stands for.
    pub fn longest(&self) -> usize {
        self.longest
    }

    /// The text of the tokens that chat templates call `bos_token` and `eos_token`.
    pub fn ends(&self) -> [Cow<'_, str>; 2] {
        self.ends.map(|token| String::from_utf8_lossy(token.map_or(&[], |token| self.bytes(token))))
    }

    pub fn vocabulary(&self) -> usize {
        self.bytes.len()
    }

    pub fn controls(&self) -> &HashMap<String, u32> {
        &self.controls
    }

    pub fn stops(&self) -> &[u32] {
        &self.stops
    }
}

/// candle's tokenizer, put right where it differs from the models' own.
fn encoder(gguf: &Gguf) -> Result<tokenizers::Tokenizer> {
    let words = ByteLevel::new(false, true, true);
    let (family, splitter) = match gguf.text("tokenizer.ggml.pre").unwrap_or("default") {
        "qwen2" | "deepseek-r1-qwen" => ("qwen2", None),
        "llama3" | "llama-v3" | "llama-bpe" | "smaug-bpe" => ("llama3", None),
        // candle would put a space in front of these two, and not split SmolLM's numbers.
        "smollm" | "starcoder" => ("gpt2", Some(vec![Digits::new(true).into(), words.into()])),
        "gpt-2" | "default" => ("gpt2", Some(vec![words.into()])),
        other => {
            bail!("the tokenizer's splitting rule {other:?} is not supported; use another model")
        }
    };
    // With no token types or ids, no text can encode to a control token.
    let mut metadata: HashMap<_, _> = ["model", "tokens", "merges"]
        .map(|key| format!("tokenizer.ggml.{key}"))
        .into_iter()
        .filter_map(|key| gguf.value(&key).cloned().map(|value| (key, value)))
        .collect();
    metadata.insert("tokenizer.ggml.pre".into(), Value::String(family.into()));
    metadata.insert("tokenizer.ggml.ignore_merges".into(), Value::Bool(family == "llama3"));
    let header = Content { metadata, tensor_infos: HashMap::new(), ..gguf.header };

    // It overruns a buffer on a merge that is longer than any token.
    let mut encoder = panics::contain(|| tokenizers::Tokenizer::from_gguf(&header))
        .map_err(|error| anyhow!("its tokenizer is damaged ({error}); download it again"))?;
    // Normalising would change the user's files on their way through the model.
    encoder.with_normalizer(None::<NormalizerWrapper>).map_err(|error| anyhow!(error))?;
    if let Some(steps) = splitter {
        encoder.with_pre_tokenizer(Some(Sequence::new(steps)));
    }
    Ok(encoder)
}

/// Byte-level BPE spells visible Latin-1 bytes as themselves, and the rest from U+0100 on.
fn byte_alphabet() -> HashMap<char, u8> {
    let mut substitutes = '\u{100}'..;
    let spell = |byte: u8| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae.. => Some((char::from(byte), byte)),
        _ => substitutes.next().map(|letter| (letter, byte)),
    };
    (0..=u8::MAX).filter_map(spell).collect()
}

/// Gathers tokens' bytes into text, holding back a character until it is whole.
pub struct TextStream {
    decoder: encoding_rs::Decoder,
    pub text: String,
}

impl TextStream {
    pub fn new() -> Self {
        Self { decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(), text: String::new() }
    }

    /// Returns the text that `bytes` completed.
    pub fn push(&mut self, bytes: &[u8]) -> &str {
        let start = self.text.len();
        self.text.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut self.text, false);
        &self.text[start..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_never_splits_a_character() {
        let mut stream = TextStream::new();
        let pieces: Vec<_> = "é🦀!".bytes().map(|byte| stream.push(&[byte]).to_owned()).collect();
        assert_eq!(pieces, ["", "é", "", "", "", "🦀", "!"]);
        assert_eq!(stream.push(b"\xffa"), "\u{fffd}a");
    }
}
