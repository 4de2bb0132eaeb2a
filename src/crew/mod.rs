//! The crew that `build` and `change` run: an architect, a writer and a reviewer, defined in `builtin/`.
//!
//! The program drives and the model fills in. The program picks the paths, runs the checks and
//! gives the verdict; nothing that the model says about its work counts.

mod architect;
mod bench;
mod change;
mod choice;
mod conventions;
mod definition;
mod effort;
mod ending;
mod evidence;
mod folder;
mod guard;
mod keeper;
mod layout;
mod metered;
mod packages;
mod plan;
mod prompt;
mod record;
mod requirement;
mod run;
mod runs;
mod search;
mod tasks;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod writer;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::definition::Crew;
pub use self::effort::Effort;
pub use self::folder::Folder;
pub use self::record::Record;
pub use self::requirement::Requirement;
pub use self::runs::{Kept, Status};
use crate::event::Host;
use crate::workspace::{Confine, Limits, Project};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    #[default]
    Build,
    Change,
}

/// What the user asked for. The record keeps it, so that the run can go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub verb: Verb,
    pub requirement: String,
    pub language: String,
    /// As the user could name it again.
    pub model: String,
    /// Absolute.
    pub folder: PathBuf,
    pub made_folder: bool,
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    pub effort: Effort,
    /// Overrides the effort's number of rounds.
    pub repairs: Option<usize>,
    /// Those that may be installed without asking.
    pub packages: Vec<String>,
}

impl Order {
    /// Reads the requirement. That of a change is in the language of the project.
    pub fn read(&self, host: &Host) -> Result<Requirement> {
        match self.verb {
            Verb::Build => Requirement::new(&self.requirement),
            Verb::Change => {
                let language = change::main_language(&Project::survey(&self.folder, host)?);
                Requirement::in_language(&self.requirement, language)
            }
        }
    }
}

/// An order, and the bounds within which it is worked on this time.
pub struct Job {
    pub order: Order,
    pub requirement: Requirement,
    pub folder: Folder,
    /// The model's setting, from which retries grow warmer.
    pub temperature: f32,
    pub max_time: Option<Duration>,
    pub limits: Limits,
    pub confine: Confine,
    /// The folder that keeps the records of all runs.
    pub runs: PathBuf,
}
