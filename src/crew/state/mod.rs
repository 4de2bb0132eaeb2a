//! How far a run has come, kept after every step so that it can go on from there.

pub mod log;
pub mod output;
mod parts;
pub mod store;

use anyhow::Result;
use devcrew_common::TokenUsage;
use devcrew_engine::chat::Message;
use devcrew_sandbox::{Files, relative_path};
use serde::{Deserialize, Serialize};

use self::output::TaskOutput;
use super::plan::Plan;
use super::record::RunRecord;
use crate::change::{ChangeProgress, Round};
use crate::review::Finding;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunState {
    /// What the crew's tasks have yielded, in order.
    pub outputs: Vec<TaskOutput>,
    /// The rest is of a plan and its files. This is how many of their tasks are done.
    pub done: usize,
    pub plan: Option<Plan>,
    /// The messages that hold a build's requirement and plan.
    pub briefing: Vec<Message>,
    /// What to do if a package that was not installed turns out to be missing.
    pub package_advice: Option<String>,
    pub change: ChangeProgress,
    /// The files that a change edits or removes, as it found them.
    pub originals: Files,
    /// The best text so far of everything that the run writes, and the first.
    pub drafts: Files,
    pub first_drafts: Files,
    #[serde(skip)]
    pub rounds: Vec<Round>,
    /// With whether the review read everything.
    pub findings: Option<(Vec<Finding>, bool)>,
    /// Why passing the checks is no proof, if the search found a reason.
    pub misgiving: Option<String>,
    pub test_command: Option<String>,
    pub replies: u64,
    pub usage: TokenUsage,
}

impl RunState {
    pub fn of(record: &RunRecord) -> Result<Self> {
        let mut state = Self {
            rounds: record.get("repairs")?.unwrap_or_default(),
            ..record.get("state")?.unwrap_or_default()
        };
        parts::join(&mut state)?;
        Ok(state)
    }

    /// All that `task` has yielded, as Markdown.
    pub fn page_of(&self, task: &str) -> String {
        let outputs = self.outputs.iter().filter(|it| it.task == task);
        outputs.map(TaskOutput::page).collect::<Vec<_>>().join("\n")
    }

    /// Whether its parts agree, as the work that goes on from it takes for granted.
    fn is_sound(&self) -> bool {
        let fits = |plan: &Plan| {
            let is_drafted = plan.sources.iter().all(|it| self.drafts.contains_key(&it.path));
            plan.is_change() || plan.has_sound_paths() && (self.done < 2 || is_drafted)
        };
        self.plan.as_ref().is_none_or(fits)
            && self.drafts.keys().all(|path| relative_path(path).is_ok())
            && u32::try_from(self.replies).is_ok()
    }
}
