//! The decoder's building blocks: candle tensors in and out, our kernels between.

use std::ops::Range;

use anyhow::{Result, bail};
use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor};
use candle_core::{Device, Module, Storage, Tensor};

use super::config::{Config, Pairs};
use crate::engine::kernels::{self, InstructionSet, LayerCache, Matrix, Region, Span};

/// Each token's vector, quantised as the file has it.
pub struct Embedding {
    pub(super) bytes: Region,
    pub(super) dtype: GgmlDType,
    pub(super) width: usize,
}

impl Embedding {
    pub fn rows(&self, tokens: &[u32]) -> Result<Tensor> {
        let length = self.width / self.dtype.block_size() * self.dtype.type_size();
        let rows: Vec<_> =
            tokens.iter().map(|&token| &self.bytes[token as usize * length..][..length]).collect();
        let storage = QStorage::from_data(rows.concat().into(), &Device::Cpu, self.dtype)?;
        Ok(QTensor::new(storage, (tokens.len(), self.width))?.dequantize(&Device::Cpu)?)
    }
}

pub struct Linear {
    pub(super) weights: Weights,
    pub(super) bias: Option<Tensor>,
}

pub(super) enum Weights {
    Ours(Matrix),
    Candle(QMatMul),
}

impl Linear {
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.add_bias(match &self.weights {
            Weights::Ours(matrix) => on_cpu([x], |[x]| kernels::multiply(&[matrix], x))?,
            Weights::Candle(matrix) => matrix.forward(x)?,
        })
    }

    /// Several layers on one input, which is quicker than one at a time.
    pub fn forward_all<const N: usize>(layers: [&Self; N], x: &Tensor) -> Result<[Tensor; N]> {
        let mut outputs = std::array::from_fn(|_| x.clone());
        let matrices: Option<Vec<_>> = layers.iter().map(|layer| layer.our_matrix()).collect();
        let Some(matrices) = matrices else {
            for (output, layer) in outputs.iter_mut().zip(layers) {
                *output = layer.forward(x)?;
            }
            return Ok(outputs);
        };
        let products = with_floats([x], |[x]| kernels::multiply(&matrices, x))?;
        let products = Tensor::from_vec(products, ((),), &Device::Cpu)?;
        let (tokens, mut start) = (x.dim(0)?, 0);
        for ((output, layer), matrix) in outputs.iter_mut().zip(layers).zip(matrices) {
            let product = products.narrow(0, start, tokens * matrix.rows())?;
            start += product.elem_count();
            *output = layer.add_bias(product.reshape((tokens, matrix.rows()))?)?;
        }
        Ok(outputs)
    }

    pub fn our_matrix(&self) -> Option<&Matrix> {
        match &self.weights {
            Weights::Ours(matrix) => Some(matrix),
            Weights::Candle(_) => None,
        }
    }

    fn add_bias(&self, product: Tensor) -> Result<Tensor> {
        match &self.bias {
            Some(bias) => add(&product, bias),
            None => Ok(product),
        }
    }
}

/// Normalises each run of values that is as long as its weights: a whole row, or each head in it.
pub struct Norm {
    pub(super) weights: Tensor,
    pub(super) epsilon: f32,
}

impl Norm {
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        on_cpu([x, &self.weights], |[x, weights]| kernels::rms_norm(x, weights, self.epsilon))
    }
}

/// candle's own would wake a second pool of threads, which then spins on our cores.
pub fn add(x: &Tensor, other: &Tensor) -> Result<Tensor> {
    let width = x.dim(1)?;
    on_cpu([x, other], |[x, other]| kernels::add(x, other, width))
}

pub fn swiglu(set: InstructionSet, gates: &Tensor, values: &Tensor) -> Result<Tensor> {
    let width = gates.dim(1)?;
    on_cpu([gates, values], |[gates, values]| kernels::swiglu(set, gates, values, width))
}

/// Stores keys and values, whose rows are those of each sequence in turn.
pub fn remember<'a>(
    sequences: impl Iterator<Item = (&'a mut LayerCache, &'a Range<usize>)>,
    keys: &Tensor,
    values: &Tensor,
) -> Result<()> {
    let (width, mut start) = (keys.dim(1)?, 0);
    with_floats([keys, values], |[keys, values]| {
        for (cache, positions) in sequences {
            let own = start..start + positions.len() * width;
            start = own.end;
            cache.write(positions.start, &keys[own.clone()], &values[own]);
        }
    })
}

pub fn attend<'a>(
    set: InstructionSet,
    sequences: impl Iterator<Item = (&'a LayerCache, &'a Range<usize>)>,
    queries: &Tensor,
) -> Result<Tensor> {
    let asking = sequences.filter(|(_, positions)| !positions.is_empty());
    let spans: Vec<_> =
        asking.map(|(cache, positions)| Span { cache, positions: positions.clone() }).collect();
    on_cpu([queries], |[queries]| kernels::attend(set, &spans, queries))
}

/// Rotary position embedding.
pub struct Rotary {
    frequencies: Vec<f64>,
    pairs: Pairs,
}

/// The sine and cosine of each frequency at each position of a pass.
pub struct Turns {
    by_token: Vec<Vec<(f32, f32)>>,
    pairs: Pairs,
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

/// Runs a kernel whose output has as many rows as its first input.
fn on_cpu<const N: usize>(
    inputs: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Tensor> {
    let (rows, output) = (inputs[0].dim(0)?, with_floats(inputs, kernel)?);
    let width = output.len() / rows;
    Ok(Tensor::from_vec(output, (rows, width), &Device::Cpu)?)
}

/// Lends out the tensors' values without copying them.
fn with_floats<const N: usize, R>(
    tensors: [&Tensor; N],
    work: impl FnOnce([&[f32]; N]) -> R,
) -> Result<R> {
    let storages = tensors.map(Tensor::storage_and_layout);
    let mut slices = [[].as_slice(); N];
    for (slice, (storage, layout)) in slices.iter_mut().zip(&storages) {
        let (Storage::Cpu(storage), Some((start, end))) = (&**storage, layout.contiguous_offsets())
        else {
            bail!("a kernel was given a tensor that is not in one piece on the CPU");
        };
        *slice = &storage.as_slice()?[start..end];
    }
    Ok(work(slices))
}
