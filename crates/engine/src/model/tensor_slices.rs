//! candle's tensors, lent to our kernels.

use anyhow::{Result, bail};
use candle_core::{Device, Storage, Tensor};

/// Runs a kernel whose output has as many rows as its first input.
pub fn on_cpu<const N: usize>(
    inputs: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Tensor> {
    let (rows, output) = (inputs[0].dim(0)?, with_floats(inputs, kernel)?);
    let width = output.len() / rows;
    Ok(Tensor::from_vec(output, (rows, width), &Device::Cpu)?)
}

/// Lends out the tensors' values without prompt lookup them.
pub fn with_floats<const N: usize, R>(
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
