//! The decoder's building blocks: candle tensors in and out, and our kernels or candle's between.

use anyhow::Result;
use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor};
use candle_core::{Device, Module, Tensor};

use super::tensor_slices::{on_cpu, with_floats};
use crate::kernels::{
    InstructionSet, QuantisedMatrix, Region, {self},
};

/// Whose kernels do the small steps between products.
#[derive(Clone, Copy)]
pub enum Kernels {
    /// On the CPU, candle's would wake a second pool of threads, which then spins on our cores.
    Ours(InstructionSet),
    Candles,
}

impl Kernels {
    /// Adds to each row of `x` the same row of `other`, or its only row.
    pub fn add(self, x: &Tensor, other: &Tensor) -> Result<Tensor> {
        let width = x.dim(1)?;
        match self {
            Self::Ours(_) => on_cpu([x, other], |[x, other]| kernels::add(x, other, width)),
            Self::Candles => Ok(x.broadcast_add(other)?),
        }
    }

    pub fn swiglu(self, gates: &Tensor, values: &Tensor) -> Result<Tensor> {
        let width = gates.dim(1)?;
        match self {
            Self::Ours(set) => on_cpu([gates, values], |[gates, values]| {
                kernels::swiglu(set, gates, values, width)
            }),
            Self::Candles => Ok((gates.silu()? * values)?),
        }
    }
}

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

/// `N` linear layers that take the same input, which is quicker than one at a time.
pub struct Linears<const N: usize> {
    /// On a GPU, neighbours of one type are stacked, to be one launch.
    pub(super) stacks: Vec<FusedLinear>,
    /// Of each layer's output.
    pub(super) widths: [usize; N],
    pub(super) kernels: Kernels,
}

pub(super) struct FusedLinear {
    pub weights: Weights,
    pub bias: Option<Tensor>,
}

pub(super) enum Weights {
    Ours(QuantisedMatrix),
    Candles(QMatMul),
}

impl<const N: usize> Linears<N> {
    /// `x` must not be a view into a larger tensor: Metal would ignore its offset.
    pub fn forward(&self, x: &Tensor) -> Result<[Tensor; N]> {
        let mut outputs = std::array::from_fn(|_| x.clone());
        let mut layers = outputs.iter_mut().zip(self.widths);
        for (stack, mut product) in self.stacks.iter().zip(self.multiply(x)?) {
            if let Some(bias) = &stack.bias {
                product = self.kernels.add(&product, bias)?;
            }
            let mut start = 0;
            while start < product.dim(1)?
                && let Some((output, width)) = layers.next()
            {
                *output = product.narrow(1, start, width)?;
                start += width;
            }
        }
        Ok(outputs)
    }

    /// Each stack's, unless candle holds it.
    pub fn our_matrices(&self) -> impl Iterator<Item = Option<&QuantisedMatrix>> {
        self.stacks.iter().map(|stack| match &stack.weights {
            Weights::Ours(matrix) => Some(matrix),
            Weights::Candles(_) => None,
        })
    }

    fn multiply(&self, x: &Tensor) -> Result<Vec<Tensor>> {
        let Some(matrices) = self.our_matrices().collect::<Option<Vec<_>>>() else {
            let product = |stack: &FusedLinear| match &stack.weights {
                Weights::Ours(matrix) => on_cpu([x], |[x]| kernels::multiply(&[matrix], x)),
                // Metal would pad a few rows to 32. As batches of one, they go one by one.
                Weights::Candles(matrix) if x.device().is_metal() && x.dim(0)? <= 4 => {
                    Ok(matrix.forward(&x.unsqueeze(1)?)?.squeeze(1)?)
                }
                Weights::Candles(matrix) => Ok(matrix.forward(x)?),
            };
            return self.stacks.iter().map(product).collect();
        };
        let products = with_floats([x], |[x]| kernels::multiply(&matrices, x))?;
        let products = Tensor::from_vec(products, ((),), &Device::Cpu)?;
        let (tokens, mut start) = (x.dim(0)?, 0);
        let product = |matrix: &QuantisedMatrix| {
            let product = products.narrow(0, start, tokens * matrix.rows())?;
            start += product.elem_count();
            Ok(product.reshape((tokens, matrix.rows()))?)
        };
        matrices.into_iter().map(product).collect()
    }
}

/// Normalises each run of values that is as long as its weights: a whole row, or each head in it.
pub struct RmsNorm {
    pub(super) weights: Tensor,
    pub(super) epsilon: f32,
    pub(super) kernels: Kernels,
}

impl RmsNorm {
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let Self { weights, epsilon, kernels } = self;
        match kernels {
            Kernels::Ours(_) => {
                on_cpu([x, weights], |[x, weights]| kernels::rms_norm(x, weights, *epsilon))
            }
            Kernels::Candles => {
                let runs = x.reshape(((), weights.elem_count()))?;
                Ok(candle_nn::ops::rms_norm(&runs, weights, *epsilon)?.reshape(x.shape())?)
            }
        }
    }
}
