//! Reading a decoder's tensors into its layers.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor};
use candle_core::{Device, Tensor};
use devcrew_common::{Host, ProgressUnit};

use super::config::ModelConfig;
use super::layers::{Embedding, FusedLinear, Kernels, Linears, RmsNorm, Weights};
use super::rope::Rope;
use super::tensor_source::{TensorKind, TensorSource};
use crate::kernels::{Arena, InstructionSet, UnpackedMatrix};

/// Reads tensors, checks their shapes and reports progress.
pub struct Loader<'a> {
    source: &'a dyn TensorSource,
    set: InstructionSet,
    /// Where the next layers go, if not on the CPU.
    pub gpu: Option<Device>,
    host: &'a Host,
    arena: Arena,
    done: u64,
    total: u64,
    unread: BTreeSet<&'a str>,
}

impl<'a> Loader<'a> {
    pub fn new(source: &'a dyn TensorSource, set: InstructionSet, host: &'a Host) -> Self {
        let unread = source.names().into_iter().collect();
        let (arena, total) = (Arena::default(), source.bytes());
        Self { source, set, gpu: None, host, arena, done: 0, total, unread }
    }

    pub fn kernels(&self) -> Kernels {
        if self.gpu.is_some() { Kernels::Candles } else { Kernels::Ours(self.set) }
    }

    fn has(&self, name: &str) -> bool {
        self.source.kind(name).is_some()
    }

    pub fn embedding(&mut self, name: &str, rows: usize, width: usize) -> Result<Embedding> {
        let name = format!("{name}.weight");
        let kind = self.begin(&name, &[rows, width])?;
        let read = |offset, buffer: &mut [u8]| self.source.read(&name, offset, buffer);
        let bytes = self.arena.read_rows(rows, kind.bytes().unwrap_or_default() / rows, &read)?;
        Ok(Embedding { bytes, dtype: kind.dtype, width })
    }

    /// Llama 3.1 and later carry a table that slows their low frequencies.
    pub fn rope(&mut self, config: &ModelConfig) -> Result<Rope> {
        const STRETCH: &str = "rope_freqs.weight";
        let count = config.heads.size / 2;
        let stretches = if self.has(STRETCH) {
            self.vector(STRETCH, count)?.to_vec1()?
        } else {
            vec![1.0; count]
        };
        Ok(Rope::new(config, stretches))
    }

    pub fn norm(&mut self, name: &str, width: usize, config: &ModelConfig) -> Result<RmsNorm> {
        let weights = self.vector(&format!("{name}.weight"), width)?;
        Ok(RmsNorm { weights, epsilon: config.norm_epsilon, kernels: self.kernels() })
    }

    pub fn linears<const N: usize>(
        &mut self,
        names: [String; N],
        widths: [usize; N],
        columns: usize,
    ) -> Result<Linears<N>> {
        let mut layers = Vec::new();
        for (name, rows) in names.iter().zip(widths) {
            let (weight, bias) = (format!("{name}.weight"), format!("{name}.bias"));
            let dtype = self.begin(&weight, &[rows, columns])?.dtype;
            let bias = self.has(&bias).then(|| self.vector(&bias, rows)).transpose()?;
            layers.push(Linear { weight, dtype, rows, bias });
        }
        let on_gpu = self.gpu.is_some();
        let alike = layers
            .chunk_by(|a, b| on_gpu && a.dtype == b.dtype && a.bias.is_some() == b.bias.is_some());
        let stacks = alike.map(|layers| self.stack(layers, columns)).collect::<Result<_>>()?;
        Ok(Linears { stacks, widths, kernels: self.kernels() })
    }

    fn stack(&mut self, layers: &[Linear], columns: usize) -> Result<FusedLinear> {
        let (dtype, rows) = (layers[0].dtype, layers.iter().map(|layer| layer.rows).sum());
        let names: Vec<_> = layers.iter().map(|layer| layer.weight.as_str()).collect();
        let kind = TensorKind { dtype, dims: vec![rows, columns] };
        let weights = if let Some(gpu) = &self.gpu {
            Weights::Candles(QMatMul::from_qtensor(self.read(&names, &kind, gpu)?)?)
        } else {
            let read = |offset, buffer: &mut [u8]| self.source.read(names[0], offset, buffer);
            match (UnpackedMatrix { dtype, rows, columns, read: &read })
                .pack(self.set, &mut self.arena)?
            {
                Some(matrix) => Weights::Ours(matrix),
                // Not `from_qtensor`, which would widen 16-bit weights to twice their size.
                None => {
                    let matrix = self.read(&names, &kind, &Device::Cpu)?;
                    Weights::Candles(QMatMul::QTensor(Arc::new(matrix)))
                }
            }
        };
        let biases: Option<Vec<_>> = layers.iter().map(|layer| layer.bias.as_ref()).collect();
        Ok(FusedLinear { weights, bias: biases.map(|biases| Tensor::cat(&biases, 0)).transpose()? })
    }

    /// A model with tensors that we have no use for would run, and be wrong.
    pub fn finish(self) -> Result<()> {
        self.report(self.total);
        self.source.ensure_unchanged()?;
        match self.unread.first() {
            Some(name) => bail!("its tensor {name} is not supported; use another model"),
            None => Ok(()),
        }
    }

    fn vector(&mut self, name: &str, length: usize) -> Result<Tensor> {
        let kind = self.begin(name, &[length])?;
        let vector = self.read(&[name], &kind, &Device::Cpu)?.dequantize(&Device::Cpu)?;
        Ok(vector.to_device(self.gpu.as_ref().unwrap_or(&Device::Cpu))?)
    }

    fn report(&self, done: u64) {
        self.host.progress("loading the model", ProgressUnit::Bytes, done, self.total);
    }

    fn begin(&mut self, name: &str, dims: &[usize]) -> Result<TensorKind> {
        self.host.check_cancelled()?;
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

    /// Tensors of one type, one below another, which together are `whole`.
    fn read(&self, names: &[&str], whole: &TensorKind, device: &Device) -> Result<QTensor> {
        let mut bytes = vec![0; whole.bytes().unwrap_or_default()];
        let mut start = 0;
        for name in names {
            let length = self.source.kind(name).and_then(|kind| kind.bytes()).unwrap_or_default();
            self.source.read(name, 0, &mut bytes[start..][..length])?;
            start += length;
        }
        let storage = QStorage::from_data(bytes.into(), device, whole.dtype)?;
        Ok(QTensor::new(storage, whole.dims.as_slice())?)
    }
}

/// A layer whose matrix is yet to be read.
struct Linear {
    weight: String,
    dtype: GgmlDType,
    rows: usize,
    bias: Option<Tensor>,
}
