//! The network: its file, its shape, its weights and its forward pass.

mod block;
mod cache;
mod coarsened;
mod config;
mod decoder;
mod gguf;
mod layers;
mod lending;
mod loader;
mod on_cpu;
mod on_gpu;
mod placement;
mod random;
mod rotary;
mod slots;
mod source;

pub use cache::{Cache, common_prefix};
pub use coarsened::Coarsened;
pub use config::Config;
#[cfg(test)]
pub use config::Pairs;
pub use decoder::{CHUNK, Decoder, Feed};
pub use gguf::Gguf;
pub use placement::{Placement, Planner};
pub use random::RandomWeights;
pub use source::Source;
