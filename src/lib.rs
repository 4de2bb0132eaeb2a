//! An offline coding crew on an in-process language model.
//!
//! `docs/architecture.md` maps the modules and says which may import which.

pub mod agent;
pub mod chat;

pub mod cli;
pub mod crew;
pub mod engine;
pub mod event;
pub mod review;
pub mod store;
pub mod text;
pub mod tools;
pub mod ui;
pub mod verify;
pub mod workspace;
