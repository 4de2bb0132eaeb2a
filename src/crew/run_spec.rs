//! What the user asked for, and the bounds within which a crew works on it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{Limits, Project, SandboxFactory};
use serde::{Deserialize, Serialize};

use super::effort::SearchBudget;
use super::language::detection;
use super::{Capabilities, Crew, CrewInputs, Effort, LockedFolder, Requirement, change};
use crate::event::Host;
use crate::tools::PermissionMode;
use crate::verify::Language;

/// Whether a run starts from an empty folder, or from a project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunMode {
    #[default]
    Build,
    Change,
}

/// What the user asked for. The record keeps it, so that the run can go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub verb: RunMode,
    /// A name or a folder, unless it is the crew that is named as the verb is.
    pub crew: Option<String>,
    /// The goal, which some crews do without.
    pub requirement: String,
    pub inputs: CrewInputs,
    pub access: Option<PermissionMode>,
    /// The crews that follow on the result.
    pub chain: Vec<String>,
    /// The result of the crew that came before.
    pub handed: String,
    /// Whether the project is empty, or all made by the crews that came before.
    pub is_crews_folder: bool,
    /// Whether it is one turn of a conversation, which only `chat` goes on with.
    pub is_turn: bool,
    pub language: String,
    /// As the user could name it again.
    pub model: String,
    /// Absolute.
    pub folder: PathBuf,
    pub made_folder: bool,
    /// The folder whose notes and servers count: the project, or where a new one was asked for.
    pub home: PathBuf,
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    pub effort: Effort,
    /// Overrides the effort's number of rounds.
    pub repairs: Option<usize>,
    /// Those that may be installed without asking.
    pub packages: Vec<String>,
}

impl RunSpec {
    /// What [`super::CrewFiles::find`] takes.
    pub fn crew_address(&self) -> &str {
        self.crew.as_deref().unwrap_or(if self.verb == RunMode::Build { "build" } else { "change" })
    }

    pub fn crew_name(&self) -> &str {
        self.crew_address().rsplit(['/', '\\']).find(|name| *name != "config").unwrap_or_default()
    }

    pub fn holds_users_files(&self) -> bool {
        self.verb == RunMode::Change && !self.is_crews_folder
    }

    /// Reads the requirement. That of a change is in the language of the project.
    pub fn read(&self, crew: &Crew, host: &Host) -> Result<Requirement> {
        match self.verb {
            // Its goal need not be about code.
            _ if crew.build().is_none() => {
                let language =
                    detection::language_of(&self.requirement).unwrap_or(&Language::all()[0]);
                let text =
                    if self.requirement.is_empty() { "Do your tasks." } else { &self.requirement };
                Requirement::in_language(text, language)
            }
            RunMode::Build => Requirement::new(&self.requirement),
            RunMode::Change => {
                let language = change::main_language(&Project::paths(&self.folder, host)?);
                Requirement::in_language(&self.requirement, language)
            }
        }
    }
}

/// A spec, and the bounds within which it is worked on this time.
pub struct Job {
    pub spec: RunSpec,
    pub requirement: Requirement,
    pub folder: LockedFolder,
    /// The model's setting, from which retries grow warmer.
    pub temperature: f32,
    pub max_time: Option<Duration>,
    pub limits: Limits,
    /// Takes the place of the suites that would be discovered.
    pub test_command: Option<String>,
    /// Whether a change is applied even if it has not passed.
    pub applies_anyway: bool,
    pub new_sandbox: SandboxFactory,
    /// The folder that keeps the records of all runs.
    pub runs: PathBuf,
    pub capabilities: Capabilities,
}

impl Job {
    pub(super) fn budget(&self, is_enforced: bool) -> SearchBudget {
        let mut budget = self.spec.effort.budget();
        budget.rounds = self.spec.repairs.unwrap_or(budget.rounds);
        budget.opinions = budget.opinions.min(budget.rounds);
        if !is_enforced {
            // Each command needs the user's approval, which candidates would ask for by the dozen.
            (budget.rounds, budget.revises) = (budget.rounds.min(2), false);
            (budget.candidates, budget.opinions) = (1, 0);
        }
        budget
    }
}
