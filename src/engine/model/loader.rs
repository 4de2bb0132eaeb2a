//! Reading a decoder's tensors into its layers.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::{QMatMul, QStorage, QTensor};
use candle_core::{Device, Tensor};

use super::config::Config;
use super::layers::{Embedding, Linear, Norm, Rotary, Weights};
use super::source::{Source, TensorKind};
use crate::engine::kernels::{Arena, InstructionSet, Unpacked};
use crate::event::{Host, Unit};

/// Reads tensors, checks their shapes and reports progress.
pub struct Loader<'a> {
    source: &'a dyn Source,
    set: InstructionSet,
    host: &'a Host,
    arena: Arena,
    done: u64,
    total: u64,
    unread: BTreeSet<&'a str>,
}

impl<'a> Loader<'a> {
    pub fn new(source: &'a dyn Source, set: InstructionSet, host: &'a Host) -> Self {
        let unread = source.names().into_iter().collect();
        Self { source, set, host, arena: Arena::default(), done: 0, total: source.bytes(), unread }
    }

    pub fn has(&self, name: &str) -> bool {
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
    pub fn rotary(&mut self, config: &Config) -> Result<Rotary> {
        const STRETCH: &str = "rope_freqs.weight";
        let count = config.heads.size / 2;
        let stretches = if self.has(STRETCH) {
            self.vector(STRETCH, count)?.to_vec1()?
        } else {
            vec![1.0; count]
        };
        Ok(Rotary::new(config, stretches))
    }

    pub fn norm(&mut self, name: &str, width: usize, config: &Config) -> Result<Norm> {
        let weights = self.vector(&format!("{name}.weight"), width)?;
        Ok(Norm { weights, epsilon: config.norm_epsilon })
    }

    pub fn linear(&mut self, name: &str, rows: usize, columns: usize) -> Result<Linear> {
        let (weight, bias) = (format!("{name}.weight"), format!("{name}.bias"));
        let kind = self.begin(&weight, &[rows, columns])?;
        let read = |offset, buffer: &mut [u8]| self.source.read(&weight, offset, buffer);
        let unpacked = Unpacked { dtype: kind.dtype, rows, columns, read: &read };
        let weights = match unpacked.pack(self.set, &mut self.arena)? {
            Some(matrix) => Weights::Ours(matrix),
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

    fn vector(&mut self, name: &str, length: usize) -> Result<Tensor> {
        let kind = self.begin(name, &[length])?;
        Ok(self.read(name, &kind)?.dequantize(&Device::Cpu)?)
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
