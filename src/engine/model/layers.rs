//! The decoder's building blocks: candle tensors in and out, our kernels between.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::{QMatMul, QStorage, QTensor};
use candle_core::{Device, Module, Storage, Tensor};

use super::config::{Config, Pairs};
use super::source::{Source, TensorKind};
use crate::engine::kernels::{self, InstructionSet, LayerCache, Matrix};
use crate::event::{Host, Unit};

/// Reads tensors, checks their shapes and reports progress.
pub struct Loader<'a> {
    source: &'a dyn Source,
    set: InstructionSet,
    host: &'a Host,
    done: u64,
    total: u64,
    unread: BTreeSet<&'a str>,
}

impl<'a> Loader<'a> {
    pub fn new(source: &'a dyn Source, set: InstructionSet, host: &'a Host) -> Self {
        let unread = source.names().into_iter().collect();
        Self { source, set, host, done: 0, total: source.bytes(), unread }
    }

    pub fn has(&self, name: &str) -> bool {
        self.source.kind(name).is_some()
    }

    /// A tensor as the file has it.
    pub fn quantised(&mut self, name: &str, dims: &[usize]) -> Result<QTensor> {
        let kind = self.begin(name, dims)?;
        self.read(name, &kind)
    }

    pub fn vector(&mut self, name: &str, length: usize) -> Result<Tensor> {
        Ok(self.quantised(name, &[length])?.dequantize(&Device::Cpu)?)
    }

    pub fn norm(&mut self, name: &str, config: &Config) -> Result<Norm> {
        let weights = self.vector(&format!("{name}.weight"), config.hidden)?;
        Ok(Norm { weights, epsilon: config.norm_epsilon })
    }

    pub fn linear(&mut self, name: &str, rows: usize, columns: usize) -> Result<Linear> {
        let (weight, bias) = (format!("{name}.weight"), format!("{name}.bias"));
        let kind = self.begin(&weight, &[rows, columns])?;
        let read = |offset, buffer: &mut [u8]| self.source.read(&weight, offset, buffer);
        let weights = match Matrix::pack(kind.dtype, rows, columns, &read)? {
            Some(matrix) => Weights::Ours(matrix, self.set),
            // Not `from_qtensor`, which would widen 16-bit weights to twice their size.
            None => Weights::Candle(QMatMul::QTensor(Arc::new(self.read(&weight, &kind)?))),
        };
        let bias = self.has(&bias).then(|| self.vector(&bias, rows)).transpose()?;
        Ok(Linear { weights, bias })
    }

    /// A model with tensors that we have no use for would run, and be wrong.
    pub fn finish(self) -> Result<()> {
        self.report(self.total);
        match self.unread.first() {
            Some(name) => bail!("its tensor {name} is not supported; use another model"),
            None => Ok(()),
        }
    }

    fn report(&self, done: u64) {
        self.host.progress("loading the model", Unit::Bytes, done, self.total);
    }

    fn begin(&mut self, name: &str, dims: &[usize]) -> Result<TensorKind> {
        self.host.proceed()?;
        self.report(self.done);
        self.unread.remove(name);
        let kind = self
            .source
            .kind(name)
            .with_context(|| format!("{name} is missing; use another model file"))?;
        ensure!(kind.dims == dims, "{name} has the shape {:?}, not {dims:?}", kind.dims);
        self.done += kind.bytes().unwrap_or_default() as u64;
        Ok(kind)
    }

    fn read(&self, name: &str, kind: &TensorKind) -> Result<QTensor> {
        let mut bytes = vec![0; kind.bytes().unwrap_or_default()];
        self.source.read(name, 0, &mut bytes)?;
        let storage = QStorage::from_data(bytes.into(), &Device::Cpu, kind.dtype)?;
        Ok(QTensor::new(storage, kind.dims.as_slice())?)
    }
}

pub struct Linear {
    weights: Weights,
    bias: Option<Tensor>,
}

enum Weights {
    Ours(Matrix, InstructionSet),
    Candle(QMatMul),
}

impl Linear {
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let product = match &self.weights {
            Weights::Ours(matrix, set) => on_cpu([x], |[x]| matrix.multiply(*set, x))?,
            Weights::Candle(matrix) => matrix.forward(x)?,
        };
        match &self.bias {
            Some(bias) => add(&product, bias),
            None => Ok(product),
        }
    }
}

pub struct Norm {
    weights: Tensor,
    epsilon: f32,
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

pub fn remember(
    cache: &mut LayerCache,
    first: usize,
    keys: &Tensor,
    values: &Tensor,
) -> Result<()> {
    with_floats([keys, values], |[keys, values]| cache.write(first, keys, values))
}

pub fn attend(
    set: InstructionSet,
    cache: &LayerCache,
    first: usize,
    queries: &Tensor,
) -> Result<Tensor> {
    on_cpu([queries], |[queries]| cache.attend(set, first, queries))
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
    pub fn load(loader: &mut Loader, config: &Config) -> Result<Self> {
        const STRETCH: &str = "rope_freqs.weight";
        let count = config.heads.size / 2;
        let stretches: Vec<f32> = if loader.has(STRETCH) {
            loader.vector(STRETCH, count)?.to_vec1()?
        } else {
            vec![1.0; count]
        };
        let frequency = |(index, stretch): (usize, f32)| {
            f64::from(config.rotary_base).powf(-(index as f64) / count as f64) / f64::from(stretch)
        };
        let frequencies = stretches.into_iter().enumerate().map(frequency).collect();
        Ok(Self { frequencies, pairs: config.rotary_pairs })
    }

    pub fn at(&self, positions: impl Iterator<Item = usize>) -> Turns {
        let turns = |position: usize| {
            let angles = self.frequencies.iter().map(|frequency| position as f64 * frequency);
            angles.map(f64::sin_cos).map(|(sin, cos)| (sin as f32, cos as f32)).collect()
        };
        Turns { by_token: positions.map(turns).collect(), pairs: self.pairs }
    }
}

impl Turns {
    /// Rotates every head of `x`, whose rows are the last tokens of the pass.
    pub fn apply(&self, x: &Tensor) -> Result<Tensor> {
        let (tokens, width) = x.dims2()?;
        on_cpu([x], |[x]| {
            let mut rotated = x.to_vec();
            let by_token = &self.by_token[self.by_token.len() - tokens..];
            for (row, turns) in rotated.chunks_mut(width).zip(by_token) {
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
