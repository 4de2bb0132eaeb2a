//! Writes a GGUF header. candle's writer wants every tensor in memory first.

use candle_core::quantized::GgmlDType;

use super::tensor::PlannedTensor;

const VERSION: u32 = 3;
const ALIGNMENT: u64 = 32;

#[derive(Clone)]
pub enum MetadataValue {
    Count(u32),
    Real(f32),
    Flag(bool),
    Text(String),
    Integers(Vec<i32>),
    Texts(Vec<String>),
}

pub type Metadata = Vec<(String, MetadataValue)>;

/// Everything before the first tensor's data. Each tensor's data is followed by its [`padding`].
pub fn header(metadata: &Metadata, tensors: &[PlannedTensor]) -> Vec<u8> {
    let mut out = Header(b"GGUF".to_vec());
    out.word(VERSION).length(tensors.len()).length(metadata.len());
    for (key, value) in metadata {
        out.text(key).value(value);
    }
    let mut offset = 0u64;
    for tensor in tensors {
        out.text(&tensor.name).word(tensor.shape.len() as u32);
        for &extent in tensor.shape.iter().rev() {
            out.length(extent);
        }
        out.word(type_code(tensor.dtype)).bytes(&offset.to_le_bytes());
        offset += tensor.size().next_multiple_of(ALIGNMENT);
    }
    out.bytes(&padding(out.0.len() as u64));
    out.0
}

pub fn padding(size: u64) -> Vec<u8> {
    vec![0; (size.next_multiple_of(ALIGNMENT) - size) as usize]
}

fn type_code(dtype: GgmlDType) -> u32 {
    match dtype {
        GgmlDType::F32 => 0,
        GgmlDType::Q8_0 => 8,
        GgmlDType::Q4K => 12,
        GgmlDType::Q6K => 14,
        other => unreachable!("no conversion uses {other:?}"),
    }
}

struct Header(Vec<u8>);

impl Header {
    fn value(&mut self, value: &MetadataValue) -> &mut Self {
        const U32: u32 = 4;
        const I32: u32 = 5;
        const F32: u32 = 6;
        const BOOL: u32 = 7;
        const STRING: u32 = 8;
        const ARRAY: u32 = 9;
        match value {
            MetadataValue::Count(count) => self.word(U32).word(*count),
            MetadataValue::Real(real) => self.word(F32).word(real.to_bits()),
            MetadataValue::Flag(flag) => self.word(BOOL).bytes(&[u8::from(*flag)]),
            MetadataValue::Text(text) => self.word(STRING).text(text),
            MetadataValue::Integers(items) => {
                self.word(ARRAY).word(I32).length(items.len());
                items.iter().fold(self, |out, item| out.bytes(&item.to_le_bytes()))
            }
            MetadataValue::Texts(items) => {
                self.word(ARRAY).word(STRING).length(items.len());
                items.iter().fold(self, |out, item| out.text(item))
            }
        }
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.length(text.len()).bytes(text.as_bytes())
    }

    fn length(&mut self, length: usize) -> &mut Self {
        self.bytes(&(length as u64).to_le_bytes())
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.bytes(&word.to_le_bytes())
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}
