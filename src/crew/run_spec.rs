//! What the user asked for, and the bounds within which a crew works on it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{Limits, Project, SandboxFactory};
use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use super::definition::{AgentConfig, Crew, CrewInputs};
use super::detection;
use super::effort::Effort;
use super::folder::LockedFolder;
use super::requirement::{self, Requirement};
use crate::event::Host;
use crate::review::Finding;
use crate::search::SearchBudget;
use crate::tools::{AutoApproveLevel, PermissionMode};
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
    /// What the user added each time that they resumed it with a note.
    pub hints: Vec<String>,
    /// Of a change: the files and folders that the user pointed at, and a review's findings.
    pub paths: Vec<String>,
    pub fixes: Vec<Finding>,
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

    /// `--access` is the most that anybody gets. A crew that may have come with a clone can narrow
    /// its agents' access, but not widen it.
    pub(super) fn rights(&self, crew: &Crew, member: Option<&AgentConfig>) -> AutoApproveLevel {
        let usual = match self.access {
            Some(access) => access.into(),
            None if self.holds_users_files() => AutoApproveLevel::Reading,
            None if crew.is_trusted => AutoApproveLevel::Running,
            None => AutoApproveLevel::Writing,
        };
        match member.and_then(|member| member.access) {
            Some(PermissionMode::Full) if crew.is_trusted && self.access.is_none() => {
                AutoApproveLevel::Everything
            }
            access => access.map_or(usual, |it| usual.min(it.into())),
        }
    }

    /// The language of the work, which for a change is that of the project. Fails on a requirement
    /// that cannot be worked on.
    pub fn read(&self, crew: &Crew, host: &Host) -> Result<&'static Language> {
        match self.verb {
            // Its goal need not be about code.
            _ if crew.plan_tasks().is_none() => {
                Ok(detection::language_of(&self.requirement).unwrap_or(&Language::all()[0]))
            }
            RunMode::Build => Ok(Requirement::new(&self.requirement)?.language),
            RunMode::Change => {
                requirement::checked(&self.requirement)?;
                Ok(Language::of_most(&Project::paths(&self.folder, host)?))
            }
        }
    }
}

/// A spec, and the bounds within which it is worked on this time.
pub struct Job {
    pub spec: RunSpec,
    pub language: &'static Language,
    pub folder: LockedFolder,
    /// The model's setting, from which retries grow warmer.
    pub temperature: f32,
    pub max_time: Option<Duration>,
    pub limits: Limits,
    /// Takes the place of the suites that would be discovered.
    pub test_command: Option<String>,
    /// Whether a change is applied even if it has not passed.
    pub applies_anyway: bool,
    /// Whether the user has allowed packages since the run was last worked on.
    pub allows_more_packages: bool,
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
