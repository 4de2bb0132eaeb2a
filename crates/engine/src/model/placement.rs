//! Which of a model's layers go on a GPU, and the memory that this takes on each side.

use std::fmt;

use candle_core::quantized::GgmlDType::{BF16, F16};

use super::gpu_kv_cache::GpuKvCache;
use super::gpu_layers::WORKING_BYTES;
use super::{ModelConfig, TensorSource};
use crate::gpu::Gpu;
use crate::kernels::InstructionSet;

#[derive(Clone)]
pub struct LayerPlacement {
    pub set: InstructionSet,
    pub share: Option<GpuOffload>,
}

/// A GPU's part of a model: its first layers, and with the last of them the output matrix.
#[derive(Clone)]
pub struct GpuOffload {
    pub gpu: Gpu,
    pub layers: usize,
    pub of_layers: usize,
    /// The tokens that its cache is made for.
    pub context: usize,
}

impl From<InstructionSet> for LayerPlacement {
    fn from(set: InstructionSet) -> Self {
        Self { set, share: None }
    }
}

impl LayerPlacement {
    pub fn layers_on_gpu(&self) -> usize {
        self.share.as_ref().map_or(0, |share| share.layers)
    }
}

impl fmt::Display for LayerPlacement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.share {
            None => f.write_str("cpu"),
            Some(GpuOffload { gpu, layers, of_layers, .. }) => {
                write!(f, "{}, {layers} of {of_layers} layers", gpu.name)
            }
        }
    }
}

/// Places a model and then its draft, and adds up what they need of the CPU's memory.
pub struct MemoryPlanner<'a> {
    set: InstructionSet,
    context: usize,
    gpu: Option<&'a Gpu>,
    /// On the GPU.
    left: u64,
    /// With a GPU's room to work in, if it shares memory.
    pub weights: u64,
    /// Of caches that grow with use.
    pub kv_bytes_per_token: u64,
    /// Of those that a GPU takes at once, from memory that it shares.
    pub reserved: u64,
}

impl<'a> MemoryPlanner<'a> {
    /// `gpu` comes with its free memory.
    pub fn new(set: InstructionSet, context: usize, gpu: Option<(&'a Gpu, u64)>) -> Self {
        let (gpu, free) = gpu.unzip();
        let left = free.unwrap_or(0).saturating_sub(WORKING_BYTES);
        let weights = if gpu.is_some_and(Gpu::shares_memory) { WORKING_BYTES } else { 0 };
        Self { set, context, gpu, left, weights, kv_bytes_per_token: 0, reserved: 0 }
    }

    /// Puts as many layers on the GPU as fit, each with a full cache.
    pub fn place(&mut self, source: &dyn TensorSource, config: &ModelConfig) -> LayerPlacement {
        let cache =
            GpuKvCache::kv_bytes_per_token(config.heads).saturating_mul(self.context as u64);
        let (mut layers, mut weights) = (0, source.bytes());
        while let Some(gpu) = self.gpu.filter(|gpu| layers < gpu.most_layers.min(config.layers)) {
            let [stored, loaded] = layer_bytes(source, layers, layers + 1 == config.layers);
            let left = self.left.checked_sub(loaded.saturating_add(cache));
            let Some(left) = left.filter(|_| stored > 0) else { break };
            (self.left, layers, weights) = (left, layers + 1, weights - stored);
            if gpu.shares_memory() {
                (weights, self.reserved) = (weights + loaded, self.reserved + cache);
            }
        }
        self.weights += weights;
        let on_cpu = ModelConfig { layers: config.layers - layers, ..config.clone() };
        self.kv_bytes_per_token = self.kv_bytes_per_token.saturating_add(on_cpu.cache_bytes(1));
        let share = self.gpu.filter(|_| layers > 0).map(|gpu| GpuOffload {
            gpu: gpu.clone(),
            layers,
            of_layers: config.layers,
            context: self.context,
        });
        LayerPlacement { set: self.set, share }
    }
}

/// What a layer's weights take in the file, and on a GPU, where candle widens 16-bit ones.
fn layer_bytes(source: &dyn TensorSource, layer: usize, with_output: bool) -> [u64; 2] {
    let prefix = format!("blk.{layer}.");
    let own = source.names().into_iter().filter(|name| name.starts_with(&prefix));
    let output = with_output.then(|| format!("{}.weight", source.output_name()));
    let kinds = own.chain(output.as_deref()).filter_map(|name| source.kind(name));
    kinds.fold([0; 2], |[stored, loaded], kind| {
        let bytes = kind.bytes().unwrap_or_default() as u64;
        [stored + bytes, loaded + if matches!(kind.dtype, F16 | BF16) { 2 * bytes } else { bytes }]
    })
}

#[cfg(test)]
mod tests {
    use devcrew_common::Host;

    use super::*;
    use crate::Device;
    use crate::model::RandomWeights;

    #[test]
    fn a_card_gets_the_layers_that_fit_with_their_caches() {
        let gpu = Device::CandleCpu.open(&Host::silent()).unwrap().unwrap();
        let model = RandomWeights::new(RandomWeights::QWEN_7B);
        let plan = |gigabytes: u64, context| {
            let card = Some((&gpu, gigabytes * 1_000_000_000));
            let mut planner = MemoryPlanner::new(InstructionSet::chosen().unwrap(), context, card);
            let layers = [(); 2].map(|()| planner.place(&model, &model.config).layers_on_gpu());
            (layers, planner.kv_bytes_per_token / 2048)
        };
        // A layer is 131 or 149 MB, its cache 4 KB a token, and the output matrix 447 MB.
        assert_eq!(plan(0, 16_384), ([0, 0], 56));
        assert_eq!(plan(4, 16_384), ([15, 0], 41));
        assert_eq!(plan(4, 2048), ([21, 0], 35));
        assert_eq!(plan(7, 16_384), ([27, 2], 27));
        assert_eq!(plan(16, 16_384), ([28, 28], 0));
    }
}
