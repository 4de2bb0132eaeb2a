//! The network: its file, its shape, its weights and its forward pass.

mod cache;
mod config;
mod decoder;
mod gguf;
mod layers;
mod random;
mod source;

pub use cache::Cache;
pub use config::Config;
pub use decoder::Decoder;
pub use gguf::Gguf;
pub use random::RandomWeights;
pub use source::Source;
