//! The network: its file, its shape, its weights and its forward pass.

mod block;
mod config;
mod cpu_attention;
mod decoder;
mod gguf;
mod gpu_kv_cache;
mod gpu_layers;
mod kv_cache;
mod layers;
mod loader;
mod placement;
mod random_weights;
mod requantised;
mod rope;
mod tensor_slices;
mod tensor_source;

pub use config::ModelConfig;
#[cfg(test)]
pub use config::RopeLayout;
pub use decoder::{CHUNK, Decoder, SequenceInput};
pub use gguf::Gguf;
pub use kv_cache::{KvCache, common_prefix};
pub use placement::{LayerPlacement, MemoryPlanner};
pub use random_weights::RandomWeights;
pub use requantised::Requantised;
pub use tensor_source::TensorSource;
