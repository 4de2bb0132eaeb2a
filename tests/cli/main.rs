//! The real binary in scratch folders, with no model and no network. Each verb has a module.

mod ask;
#[cfg(target_os = "linux")]
mod build;
#[cfg(target_os = "linux")]
mod change;
mod checkpoint;
mod convert;
#[cfg(target_os = "linux")]
mod crews;
mod devices;
mod engine;
mod hub;
#[cfg(target_os = "linux")]
mod kills;
mod layers;
mod model_file;
mod models;
mod parrot;
#[cfg(unix)]
mod process;
mod pull;
mod review;
#[cfg(target_os = "linux")]
mod sandbox;
mod scratch;
mod settings;

pub use scratch::{Run, Scratch};
