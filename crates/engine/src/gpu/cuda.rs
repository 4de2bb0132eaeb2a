//! NVIDIA's cards, through the cudarc that candle brings.

use anyhow::{Context, Result, anyhow, ensure};
pub use candle_core::cuda::cudarc::driver::CudaGraph;
use candle_core::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{CudaDevice, DType, Device, Module, Tensor};

use super::GRAPH_ROWS;

/// Wider than any matrix of a model that a card can hold.
const TRIAL_COLUMNS: usize = 1 << 17;

/// The first card that `CUDA_VISIBLE_DEVICES` leaves, and its name.
pub fn open() -> Result<(Device, String)> {
    // A stream of its own, as the default one cannot be recorded.
    let device = Device::new_cuda_with_stream(0).map_err(|error| {
        anyhow!("CUDA finds no card ({}); see what `nvidia-smi` says", first_line(&error))
    })?;
    let cuda = device.as_cuda_device()?;
    // SAFETY: all work goes to that one stream, which keeps it in order.
    unsafe { cuda.disable_event_tracking() };
    let card = cuda.cuda_stream().context().clone();
    let (name, (major, minor)) = (card.name()?, card.compute_capability()?);
    try_kernels(&device).map_err(|error| {
        anyhow!(
            "this build does not run on the {name} ({}); update the driver, or build with \
             CUDA_COMPUTE_CAP={major}{minor}",
            first_line(&error)
        )
    })?;
    Ok((device, name))
}

fn first_line(error: &dyn std::fmt::Display) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

/// candle does not notice when a product fails to start. This also grows its scratch memory to the
/// most that a recorded pass can need, so that it never moves from under one.
fn try_kernels(device: &Device) -> Result<()> {
    let ones = |device| Tensor::ones((GRAPH_ROWS, TRIAL_COLUMNS), DType::F32, device);
    let matrix = QTensor::quantize_onto(&ones(&Device::Cpu)?, GgmlDType::Q8_0, device)?;
    let product = QMatMul::from_qtensor(matrix)?.forward(&ones(device)?)?;
    let share = product.mean_all()?.to_scalar::<f32>()? / TRIAL_COLUMNS as f32;
    ensure!((share - 1.0).abs() < 0.01, "a product came out wrong");
    Ok(())
}

pub fn free_memory(device: &CudaDevice) -> Result<u64> {
    Ok(device.cuda_stream().context().mem_get_info()?.0 as u64)
}

/// Does `work`, and then records what it launches. It must free all that it allocates.
pub fn record(device: &CudaDevice, work: &dyn Fn() -> Result<()>) -> Result<CudaGraph> {
    // Nothing can be uploaded while recording, so the first run leaves its shapes on the card.
    let _keeping = device.enable_cuda_graph_htod_cache();
    work()?;
    let stream = device.cuda_stream();
    stream.synchronize()?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    let worked = work();
    // A tensor that fails to be freed leaves an error that would keep the recording from ending.
    let freed = stream.context().check_err();
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    worked?;
    freed?;
    graph?.context("nothing was recorded")
}
