//! The KV cache on a GPU: one block of memory for all sequences, with a slot for each token.

use std::sync::Arc;

use anyhow::Result;
use candle_core::{Device, Tensor};

use crate::kernels::HeadConfig;

/// How many slots are added when all are taken.
const GROWTH: usize = 1024;

/// A slot's index. It is taken for as long as any sequence holds a clone, and is written only once.
pub type TokenSlot = Arc<usize>;

pub struct GpuKvCache {
    all: Vec<TokenSlot>,
    /// Each layer's keys and values, as `[key heads, slots, size]`. They are 32-bit because candle's
    /// products are as coarse as their inputs, and Qwen's scores are too large for sixteen.
    pub layers: Vec<[Tensor; 2]>,
    /// How often those have been moved to make room.
    pub moves: usize,
}

impl GpuKvCache {
    pub fn new(layers: usize, heads: HeadConfig, count: usize, device: &Device) -> Result<Self> {
        let blank = || zeroes((heads.key_value, count, heads.size), device);
        let layers = (0..layers).map(|_| Ok([blank()?, blank()?])).collect::<Result<_>>()?;
        Ok(Self { all: (0..count).map(Arc::new).collect(), layers, moves: 0 })
    }

    /// What a token takes in one layer.
    pub fn kv_bytes_per_token(heads: HeadConfig) -> u64 {
        (2 * heads.key_value * heads.size * size_of::<f32>()) as u64
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// The lowest that are free, since attention reads all up to the highest that it needs.
    pub fn take(&mut self, count: usize) -> Result<Vec<TokenSlot>> {
        let free = self.all.iter().filter(|slot| Arc::strong_count(slot) == 1);
        let taken: Vec<_> = free.take(count).cloned().collect();
        if taken.len() == count {
            return Ok(taken);
        }
        drop(taken);
        self.grow()?;
        self.take(count)
    }

    fn grow(&mut self) -> Result<()> {
        let count = self.count() + GROWTH;
        self.moves += 1;
        for tensor in self.layers.as_flattened_mut() {
            let larger = zeroes((tensor.dim(0)?, count, tensor.dim(2)?), tensor.device())?;
            larger.slice_set(tensor, 1, 0)?;
            *tensor = larger;
            // Frees the old one before the next is made.
            tensor.device().synchronize()?;
        }
        self.all.extend((self.count()..count).map(Arc::new));
        Ok(())
    }
}

/// Uploaded, because Metal would round `Tensor::zeros` up to a power of two.
fn zeroes(shape: (usize, usize, usize), device: &Device) -> Result<Tensor> {
    Ok(Tensor::from_vec(vec![0.0_f32; shape.0 * shape.1 * shape.2], shape, device)?)
}
