//! The crew that `build` runs: an architect, a writer and a reviewer, defined in `builtin/`.
//!
//! The program drives and the model fills in. The program picks the paths, runs the checks and
//! gives the verdict; nothing that the model says about its work counts.

mod architect;
mod build;
mod conventions;
mod conversation;
mod definition;
mod failure;
mod folder;
mod guard;
mod metered;
mod plan;
mod prompt;
mod record;
mod repair;
mod requirement;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod trial;
mod writer;

use std::path::PathBuf;

pub use definition::Crew;
pub use folder::OutputFolder;
pub use requirement::Requirement;

use crate::workspace::{Limits, Sandbox, Workspace};

/// What to build, where, and within which bounds.
pub struct Job {
    pub requirement: Requirement,
    pub folder: OutputFolder,
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    /// Overrides the crew's own limit.
    pub repairs: Option<usize>,
    /// The model's setting, from which retries grow warmer.
    pub temperature: f32,
    pub limits: Limits,
    /// Confines commands to a folder, as [`Sandbox::new`] does.
    pub sandbox: fn(&Workspace, Limits) -> Sandbox,
    /// The folder that keeps the records of all runs.
    pub runs: PathBuf,
}
