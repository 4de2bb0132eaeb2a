//! An offline coding crew on an in-process language model.
//!
//! `docs/architecture.md` maps the modules and says which may import which.

mod agent;
pub mod chat;
pub mod cli;
mod crew;
pub mod engine;
pub mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod memory;
mod panics;
mod paths;
mod review;
mod secrets;
pub mod store;
mod text;
mod tools;
mod ui;
mod verify;
mod workspace;
