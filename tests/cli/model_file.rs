//! Small GGUF models, made on the spot.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use candle_core::quantized::gguf_file::{
    Value, {self},
};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// The vocabulary is every byte, `<|im_start|>`, this `<|im_end|>`, and then any words.
pub const END: usize = 257;

const NORMAL: i32 = 1;
const CONTROL: i32 = 3;

pub struct ModelFile {
    pub metadata: BTreeMap<String, Value>,
    pub tensors: BTreeMap<String, QTensor>,
}

impl ModelFile {
    /// A `llama` model whose matrices are all zeroes, with heads of 32.
    pub fn blank(width: usize, layers: usize, words: &[&str]) -> Self {
        let mut tokens: Vec<String> = (0..=u8::MAX).map(|byte| spell(byte).into()).collect();
        tokens.extend(["<|im_start|>".into(), "<|im_end|>".into()]);
        tokens.extend(words.iter().map(|word| word.bytes().map(spell).collect()));
        let count = tokens.len();
        let kinds = (0..count).map(|id| if (256..=END).contains(&id) { CONTROL } else { NORMAL });
        let metadata = [
            ("general.architecture", Value::String("llama".into())),
            ("llama.block_count", Value::U32(layers as u32)),
            ("llama.context_length", Value::U32(4096)),
            ("llama.embedding_length", Value::U32(width as u32)),
            ("llama.feed_forward_length", Value::U32(width as u32)),
            ("llama.attention.head_count", Value::U32(width as u32 / 32)),
            ("tokenizer.ggml.model", Value::String("gpt2".into())),
            ("tokenizer.ggml.token_type", Value::Array(kinds.map(Value::I32).collect())),
            (
                "tokenizer.ggml.tokens",
                Value::Array(tokens.into_iter().map(Value::String).collect()),
            ),
            ("tokenizer.ggml.merges", Value::Array(Vec::new())),
            ("tokenizer.ggml.eos_token_id", Value::U32(END as u32)),
        ];
        let metadata = metadata.map(|(key, value)| (key.to_owned(), value)).into();

        let mut file = Self { metadata, tensors: BTreeMap::new() };
        file.set("output_norm", &[width], vec![1.0; width]);
        for name in ["token_embd", "output"] {
            file.set(name, &[count, width], vec![0.0; count * width]);
        }
        for layer in 0..layers {
            for name in ["attn_norm", "ffn_norm"] {
                file.set(&format!("blk.{layer}.{name}"), &[width], vec![1.0; width]);
            }
            for name in
                ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
            {
                file.set(&format!("blk.{layer}.{name}"), &[width, width], vec![0.0; width * width]);
            }
        }
        file
    }

    /// The same random weights every time, stored as `dtype`. It never ends a reply by itself.
    pub fn random(width: usize, dtype: GgmlDType) -> Self {
        let mut file = Self::blank(width, 2, &[]);
        let (mut rng, reach) = (StdRng::seed_from_u64(1), (6.0 / width as f32).sqrt());
        for tensor in file.tensors.values_mut().filter(|tensor| tensor.rank() == 2) {
            let mut values = vec![0.0; tensor.shape().elem_count()];
            values
                .iter_mut()
                .take(256 * width)
                .for_each(|value| *value = rng.random_range(-reach..reach));
            *tensor = quantise(tensor.shape().dims(), values, dtype);
        }
        file
    }

    pub fn set(&mut self, name: &str, dims: &[usize], values: Vec<f32>) {
        self.tensors.insert(format!("{name}.weight"), quantise(dims, values, GgmlDType::F32));
    }

    pub fn write(&self, path: &Path) {
        let metadata: Vec<_> = self.metadata.iter().map(|(key, value)| (&**key, value)).collect();
        let tensors: Vec<_> = self.tensors.iter().map(|(name, tensor)| (&**name, tensor)).collect();
        gguf_file::write(&mut File::create(path).unwrap(), &metadata, &tensors).unwrap();
    }
}

fn quantise(dims: &[usize], values: Vec<f32>, dtype: GgmlDType) -> QTensor {
    QTensor::quantize(&Tensor::from_vec(values, dims, &Device::Cpu).unwrap(), dtype).unwrap()
}

/// Byte-level BPE's letter for a byte.
fn spell(byte: u8) -> char {
    let is_visible = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let substitute = 0x100 + (0..byte).filter(|earlier| !is_visible(earlier)).count() as u32;
    if is_visible(&byte) { byte.into() } else { char::from_u32(substitute).unwrap() }
}
