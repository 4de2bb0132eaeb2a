//! The cache on a GPU: one block of memory for all sequences, with a slot for each token.

use std::sync::Arc;

use anyhow::Result;
use candle_core::{DType, Device, Tensor};

use crate::engine::kernels::Heads;

/// How many slots are added when all are taken.
const GROWTH: usize = 1024;

/// A slot's index. It is taken for as long as any sequence holds a clone, and is written only once.
pub type Slot = Arc<usize>;

pub struct Slots {
    all: Vec<Slot>,
    /// Each layer's keys and values, as `[key heads, slots, size]`. They are 32-bit because candle's
    /// products are as coarse as their inputs, and Qwen's scores are too large for sixteen.
    pub layers: Vec<[Tensor; 2]>,
}

impl Slots {
    pub fn new(layers: usize, heads: Heads, count: usize, device: &Device) -> Result<Self> {
        let blank = || Tensor::zeros((heads.key_value, count, heads.size), DType::F32, device);
        let layers = (0..layers).map(|_| Ok([blank()?, blank()?])).collect::<Result<_>>()?;
        Ok(Self { all: (0..count).map(Arc::new).collect(), layers })
    }

    /// What a token takes in one layer.
    pub fn bytes_a_token(heads: Heads) -> u64 {
        (2 * heads.key_value * heads.size * size_of::<f32>()) as u64
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn taken(&self) -> usize {
        self.all.iter().filter(|slot| !is_free(slot)).count()
    }

    /// The lowest that are free, since attention reads all up to the highest that it needs.
    pub fn take(&mut self, count: usize) -> Result<Vec<Slot>> {
        let free = self.all.iter().filter(|slot| is_free(slot));
        let taken: Vec<_> = free.take(count).cloned().collect();
        if taken.len() == count {
            return Ok(taken);
        }
        drop(taken);
        let count_after = self.count() + GROWTH;
        for tensor in self.layers.as_flattened_mut() {
            *tensor = tensor.pad_with_zeros(1, 0, count_after - tensor.dim(1)?)?.contiguous()?;
        }
        self.all.extend((self.count()..count_after).map(Arc::new));
        self.take(count)
    }
}

fn is_free(slot: &Slot) -> bool {
    Arc::strong_count(slot) == 1
}
