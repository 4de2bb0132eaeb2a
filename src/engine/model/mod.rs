//! The network: its file, its shape, its weights and its forward pass.

mod cache;
mod coarsened;
mod config;
mod decoder;
mod gguf;
mod layers;
mod loader;
mod random;
mod source;

pub use cache::{Cache, common_prefix};
pub use coarsened::Coarsened;
pub use config::Config;
pub use decoder::{CHUNK, Decoder, Feed};
pub use gguf::Gguf;
pub use random::RandomWeights;
pub use source::Source;
