//! Rotary position embedding (RoPE).

use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;

use super::config::{ModelConfig, RopeLayout};
use super::tensor_slices::on_cpu;

pub struct Rope {
    frequencies: Vec<f64>,
    pairs: RopeLayout,
}

/// The sine and cosine of each frequency at each position of a pass.
pub struct RopeAngles {
    pub by_token: Vec<Vec<(f32, f32)>>,
    pub pairs: RopeLayout,
}

impl Rope {
    /// `stretches` has a divisor for each frequency.
    pub fn new(config: &ModelConfig, stretches: Vec<f32>) -> Self {
        let count = stretches.len();
        let frequency = |(index, stretch): (usize, f32)| {
            f64::from(config.rope_base).powf(-(index as f64) / count as f64) / f64::from(stretch)
        };
        let frequencies = stretches.into_iter().enumerate().map(frequency).collect();
        Self { frequencies, pairs: config.rope_layout }
    }

    pub fn at(&self, positions: &[Range<usize>]) -> RopeAngles {
        let sin_cos = |position: usize| {
            let angles = self.frequencies.iter().map(|frequency| position as f64 * frequency);
            angles.map(f64::sin_cos).map(|(sin, cos)| (sin as f32, cos as f32)).collect()
        };
        RopeAngles {
            by_token: positions.iter().cloned().flatten().map(sin_cos).collect(),
            pairs: self.pairs,
        }
    }
}

impl RopeAngles {
    /// Rotates every head of `x`.
    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        on_cpu([x], |[x]| {
            let mut rotated = x.to_vec();
            for (row, angles) in rotated.chunks_mut(width).zip(&self.by_token) {
                let (stride, gap) = match self.pairs {
                    RopeLayout::Interleaved => (2, 1),
                    RopeLayout::Halves => (1, angles.len()),
                };
                for head in row.chunks_mut(2 * angles.len()) {
                    for (index, (sin, cos)) in angles.iter().enumerate() {
                        let (a, b) = (head[index * stride], head[index * stride + gap]);
                        head[index * stride] = a * cos - b * sin;
                        head[index * stride + gap] = a * sin + b * cos;
                    }
                }
            }
            rotated
        })
    }
}
