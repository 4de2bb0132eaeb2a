//! An offline coding crew on an in-process language model.
//!
//! `docs/architecture.md` maps the crates and modules, and says which may import which.

mod agent;
mod change;
pub mod cli;
mod conventions;
mod crew;
mod crew_specific;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod memory;
mod outcome;
mod prompt;
mod review;
mod search;
mod secrets;
mod tools;
mod ui;
mod verify;

use devcrew_hub::ModelStore;

/// The models on this machine and on the hub, with the built-in catalogue.
pub fn open_store(offline: bool) -> anyhow::Result<ModelStore> {
    ModelStore::from_env(include_str!("../models/catalogue.yaml"), offline)
}
