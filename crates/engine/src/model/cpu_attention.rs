//! Attention on the CPU, where each sequence has pages of its own.

use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;

use super::SequenceInput;
use super::block::Attention;
use super::rope::RopeAngles;
use super::tensor_slices::{on_cpu, with_floats};
use crate::kernels::{
    InstructionSet, QuerySpan, {self},
};

/// The rows of its tensors are those of each feed in turn.
pub struct CpuAttention<'a, 'b> {
    pub set: InstructionSet,
    pub feeds: &'a mut [SequenceInput<'b>],
    /// For each feed.
    pub positions: Vec<Range<usize>>,
    pub angles: &'a RopeAngles,
}

impl CpuAttention<'_, '_> {
    /// From now on, only the tokens whose logits are wanted have queries.
    pub fn keep_wanted(&mut self) {
        for (feed, positions) in self.feeds.iter().zip(&mut self.positions) {
            positions.start = positions.end - feed.wanted;
        }
    }
}

impl Attention for CpuAttention<'_, '_> {
    fn remember(&mut self, layer: usize, has_rope: bool, qkv: [Tensor; 3]) -> Result<Tensor> {
        let [mut queries, mut keys, values] = qkv;
        if has_rope {
            (queries, keys) = (self.angles.apply(&queries)?, self.angles.apply(&keys)?);
        }
        let (width, mut start) = (keys.dim(1)?, 0);
        with_floats([&keys, &values], |[keys, values]| {
            for (feed, positions) in self.feeds.iter_mut().zip(&self.positions) {
                let own = start..start + positions.len() * width;
                start = own.end;
                feed.cache.layers[layer].write(positions.start, &keys[own.clone()], &values[own]);
            }
        })?;
        Ok(queries)
    }

    fn attend(&self, layer: usize, queries: &Tensor) -> Result<Tensor> {
        let asking = self.feeds.iter().zip(&self.positions).filter(|(_, it)| !it.is_empty());
        let spans: Vec<_> = asking
            .map(|(feed, it)| QuerySpan { cache: &feed.cache.layers[layer], positions: it.clone() })
            .collect();
        on_cpu([queries], |[queries]| kernels::attend(self.set, &spans, queries))
    }
}
