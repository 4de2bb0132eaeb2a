//! Finding a GPU, and what differs between one kind and another.

#[cfg(feature = "cuda")]
mod cuda;
mod cuda_graphs;
#[cfg(feature = "metal")]
mod metal;

use std::str::FromStr;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
pub use cuda_graphs::{CudaGraphs, GRAPH_ROWS};
use devcrew_common::Host;
use devcrew_common::memory::available_memory;

/// Where the user wants a model to run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda,
    #[cfg(feature = "metal")]
    Metal,
    /// The path that GPUs take, on candle's CPU device, to test it without one.
    CandleCpu,
}

impl FromStr for Device {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            #[cfg(feature = "cuda")]
            "cuda" => Self::Cuda,
            #[cfg(feature = "metal")]
            "metal" => Self::Metal,
            "candle-cpu" => Self::CandleCpu,
            feature if ["cuda", "metal"].contains(&feature) => {
                bail!("this build lacks it; build with `--features {feature}`, or use auto or cpu")
            }
            _ => bail!("use auto, cpu, cuda or metal"),
        })
    }
}

impl Device {
    /// The kind of GPU that this build can use.
    const BUILT_FOR: Option<Self> = cfg_select! {
        feature = "metal" => Some(Self::Metal),
        feature = "cuda" => Some(Self::Cuda),
        _ => None,
    };

    /// The same, except that [`Self::Auto`] no longer makes do with the CPU.
    pub fn insisting(self) -> Result<Self> {
        let device = if self == Self::Auto { Self::BUILT_FOR } else { Some(self) };
        device.context(
            "this build is for the CPU only; build with `--features cuda` or `--features metal`",
        )
    }

    /// `None` means the CPU.
    pub fn open(self, host: &Host) -> Result<Option<Gpu>> {
        let open = match self {
            Self::Auto => {
                let opened = Self::BUILT_FOR.unwrap_or(Self::Cpu).open(host);
                return Ok(opened.unwrap_or_else(|error| {
                    host.notice(format!("running on the CPU: {}", error.root_cause()));
                    None
                }));
            }
            Self::Cpu => return Ok(None),
            #[cfg(feature = "cuda")]
            Self::Cuda => cuda::open,
            #[cfg(feature = "metal")]
            Self::Metal => metal::open,
            Self::CandleCpu => {
                || anyhow::Ok((candle_core::Device::Cpu, "candle's CPU device".into()))
            }
        };
        // Once for all models: candle keeps memory for each device that it opens.
        static OPENED: Mutex<Option<(Device, Gpu)>> = Mutex::new(None);
        let mut opened = OPENED.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if opened.as_ref().is_none_or(|(kind, _)| *kind != self) {
            let (device, name) =
                open().context("cannot use the GPU (--device cpu does without)")?;
            *opened = Some((self, Gpu { device, name, most_layers: usize::MAX }));
        }
        Ok(opened.clone().map(|(_, gpu)| gpu))
    }
}

#[derive(Clone, Debug)]
pub struct Gpu {
    pub(super) device: candle_core::Device,
    pub name: String,
    /// The user's limit on how much of a model it takes.
    pub(super) most_layers: usize,
}

impl Gpu {
    pub fn with_most_layers(self, most_layers: usize) -> Self {
        Self { most_layers, ..self }
    }

    pub fn free_memory(&self) -> Result<u64> {
        // What a model that was put away held comes back only then.
        self.device.synchronize()?;
        match &self.device {
            #[cfg(feature = "cuda")]
            candle_core::Device::Cuda(device) => cuda::free_memory(device),
            #[cfg(feature = "metal")]
            candle_core::Device::Metal(device) => Ok(metal::free_memory(device)),
            _ => Ok(available_memory()),
        }
    }

    /// Does the work of a pass and waits for all of it, which is when Metal reports failures and
    /// frees memory.
    pub(super) fn finish<T>(&self, pass: impl FnOnce() -> Result<T>) -> Result<T> {
        let finish = || {
            let result = pass()?;
            self.device.synchronize()?;
            Ok(result)
        };
        cfg_select! {
            feature = "metal" => objc2::rc::autoreleasepool(|_| finish()),
            _ => finish(),
        }
    }

    /// Whether what it holds is taken from the CPU's memory.
    pub fn shares_memory(&self) -> bool {
        !self.device.is_cuda()
    }
}
