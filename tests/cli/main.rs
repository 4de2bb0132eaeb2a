//! The real binary in scratch folders, with no model and no network. Each verb has a module.

mod scratch;
mod settings;

pub use scratch::{Run, Scratch};
