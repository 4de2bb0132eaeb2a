//! Apple's GPUs.

use anyhow::{Context, Result, ensure};
use candle_core::{Device, MetalDevice};
use objc2_metal::{MTLCopyAllDevices, MTLDevice};

/// The first GPU, and its name.
pub fn open() -> Result<(Device, String)> {
    // candle would panic on an older system, or with no GPU.
    ensure!(objc2::available!(macos = 15.0), "candle's Metal kernels need macOS 15 or later");
    let first = MTLCopyAllDevices().firstObject().context("Metal finds no GPU")?;
    let name = first.name().to_string();
    ensure!(name.starts_with("Apple"), "candle's Metal kernels need Apple silicon, not the {name}");
    Ok((Device::new_metal(0)?, name))
}

pub fn free_memory(device: &MetalDevice) -> u64 {
    let gpu = device.metal_device();
    gpu.recommended_max_working_set_size().saturating_sub(gpu.current_allocated_size()) as u64
}
