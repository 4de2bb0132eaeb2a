//! Turning queries and keys by their positions.

use std::ops::Range;

use anyhow::Result;
use candle_core::Tensor;

use super::config::{Config, Pairs};
use super::lending::on_cpu;

/// Rotary position embedding.
pub struct Rotary {
    frequencies: Vec<f64>,
    pairs: Pairs,
}

/// The sine and cosine of each frequency at each position of a pass.
pub struct Turns {
    pub by_token: Vec<Vec<(f32, f32)>>,
    pub pairs: Pairs,
}

impl Rotary {
    /// `stretches` has a divisor for each frequency.
    pub fn new(config: &Config, stretches: Vec<f32>) -> Self {
        let count = stretches.len();
        let frequency = |(index, stretch): (usize, f32)| {
            f64::from(config.rotary_base).powf(-(index as f64) / count as f64) / f64::from(stretch)
        };
        let frequencies = stretches.into_iter().enumerate().map(frequency).collect();
        Self { frequencies, pairs: config.rotary_pairs }
    }

    pub fn at(&self, positions: &[Range<usize>]) -> Turns {
        let turns = |position: usize| {
            let angles = self.frequencies.iter().map(|frequency| position as f64 * frequency);
            angles.map(f64::sin_cos).map(|(sin, cos)| (sin as f32, cos as f32)).collect()
        };
        Turns {
            by_token: positions.iter().cloned().flatten().map(turns).collect(),
            pairs: self.pairs,
        }
    }
}

impl Turns {
    /// Rotates every head of `x`.
    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        on_cpu([x], |[x]| {
            let mut rotated = x.to_vec();
            for (row, turns) in rotated.chunks_mut(width).zip(&self.by_token) {
                let (stride, gap) = match self.pairs {
                    Pairs::Neighbours => (2, 1),
                    Pairs::Halves => (1, turns.len()),
                };
                for head in row.chunks_mut(2 * turns.len()) {
                    for (index, (sin, cos)) in turns.iter().enumerate() {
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
