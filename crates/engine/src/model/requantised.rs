//! Eight-bit weights, rounded to four bits as they are read.

use std::io;

use candle_core::quantized::GgmlDType::{Q4_0, Q8_0};
use half::f16;

use super::tensor_source::{TensorKind, TensorSource};

const FINE: usize = 2 + 32;
const COARSE: usize = 2 + 16;

/// For a draft model, whose speed is that of reading its weights, and whose errors cost only time.
pub struct Requantised<S>(pub S);

impl<S: TensorSource> TensorSource for Requantised<S> {
    fn kind(&self, name: &str) -> Option<TensorKind> {
        let kind = self.0.kind(name)?;
        Some(if kind.dtype == Q8_0 { TensorKind { dtype: Q4_0, ..kind } } else { kind })
    }

    fn read(&self, name: &str, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        if self.0.kind(name).is_none_or(|kind| kind.dtype != Q8_0) {
            return self.0.read(name, offset, buffer);
        }
        let mut fine = vec![0; buffer.len() / COARSE * FINE];
        self.0.read(name, offset / COARSE * FINE, &mut fine)?;
        for (coarse, fine) in buffer.as_chunks_mut().0.iter_mut().zip(fine.as_chunks().0) {
            coarsen(fine, coarse);
        }
        Ok(())
    }

    fn names(&self) -> Vec<&str> {
        self.0.names()
    }

    fn ensure_unchanged(&self) -> io::Result<()> {
        self.0.ensure_unchanged()
    }
}

/// Q8_0 puts a block's largest weight at ±127. That one goes to -8, and the rest in proportion.
/// Going through floats, as candle would, takes several times as long as the rest of loading.
fn coarsen(fine: &[u8; FINE], coarse: &mut [u8; COARSE]) {
    let weights = &fine[2..];
    let flip = weights.iter().fold(false, |found, &weight| found | (weight == 127));
    let scale =
        f16::from_le_bytes([fine[0], fine[1]]).to_f32_const() * if flip { -16.0 } else { 16.0 };
    coarse[..2].copy_from_slice(&f16::from_f32_const(scale).to_le_bytes());
    let nibble = |weight: u8| {
        let weight = if flip { weight.wrapping_neg() } else { weight };
        (weight ^ 0x80).saturating_add(8) >> 4
    };
    for (index, pair) in coarse[2..].iter_mut().enumerate() {
        *pair = nibble(weights[index]) | nibble(weights[index + 16]) << 4;
    }
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::{QStorage, QTensor};
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn coarse_weights_are_as_close_as_candles_own() {
        let weights =
            (0..4096).map(|at| (at as f32 * 0.73).sin() * (at as f32 * 0.11).cos().powi(3));
        let weights = Tensor::from_iter(weights, &Device::Cpu).unwrap();
        let error = |rounded: QTensor| {
            let errors = (rounded.dequantize(&Device::Cpu).unwrap() - &weights).unwrap();
            errors.to_vec1::<f32>().unwrap().iter().map(|error| error * error).sum::<f32>()
        };
        let fine = QTensor::quantize(&weights, Q8_0).unwrap();
        let mut coarse = [[0; COARSE]; 128];
        for (coarse, fine) in coarse.iter_mut().zip(fine.data().unwrap().as_chunks().0) {
            coarsen(fine, coarse);
        }
        let ours = QStorage::from_data(coarse.as_flattened().into(), &Device::Cpu, Q4_0).unwrap();
        let ours = error(QTensor::new(ours, 4096).unwrap());
        assert!(ours < 1.1 * error(QTensor::quantize(&weights, Q4_0).unwrap()), "{ours}");
    }
}
