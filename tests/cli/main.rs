//! The real binary in scratch folders, with no model and no network. Each verb has a module.

mod ask;
mod build;
#[cfg(unix)]
mod change;
mod chat;
#[cfg(unix)]
mod check;
mod checkpoint;
mod convert;
mod crews;
mod devices;
#[cfg(target_os = "linux")]
mod disks;
mod engine;
mod headers;
mod help;
mod hub;
#[cfg(unix)]
mod kills;
mod layers;
mod model_file;
mod models;
#[cfg(unix)]
mod page;
mod parrot;
mod privacy;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod pty;
mod pull;
#[cfg(unix)]
mod released;
#[cfg(unix)]
mod report;
mod review;
#[cfg(unix)]
mod rivals;
#[cfg(target_os = "linux")]
mod sandbox;
mod scratch;
mod settings;
#[cfg(unix)]
mod streams;
#[cfg(unix)]
mod tree;
#[cfg(unix)]
mod troubles;
#[cfg(windows)]
mod windows;

pub use scratch::{Run, Scratch};
