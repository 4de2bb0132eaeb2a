//! One tensor of the GGUF file that is to be written.

use candle_core::quantized::GgmlDType;

pub struct PlannedTensor {
    pub name: String,
    pub source: TensorOrigin,
    /// `[rows, columns]` or `[length]`.
    pub shape: Vec<usize>,
    pub dtype: GgmlDType,
    /// GGUF's llama rotates neighbouring rows together, where transformers pairs each head's two
    /// halves. This is the size of the heads whose halves must be interleaved.
    pub interleave: Option<usize>,
}

pub enum TensorOrigin {
    /// Its name in the checkpoint.
    Stored(String),
    /// A table that GGUF holds and transformers works out from `config.json`.
    Computed(Vec<f32>),
}

impl PlannedTensor {
    pub fn vector(name: String, source: TensorOrigin, length: usize) -> Self {
        Self { name, source, shape: vec![length], dtype: GgmlDType::F32, interleave: None }
    }

    pub fn size(&self) -> u64 {
        let blocks = self.shape.iter().product::<usize>() / self.dtype.block_size();
        (blocks * self.dtype.type_size()) as u64
    }
}
