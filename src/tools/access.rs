//! What an agent may do unasked, and asking for the rest.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::notes::REMEMBER;
use crate::event::{Event, Host, Question, ToolEffect, UserAnswer};

/// As users write it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum PermissionMode {
    ReadOnly,
    Ask,
    Full,
}

/// What needs no consent. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AutoApproveLevel {
    /// And nothing else can be granted.
    ReadOnly,
    Reading,
    Writing,
    Running,
    /// But for publishing, which always does.
    Everything,
}

impl From<PermissionMode> for AutoApproveLevel {
    fn from(access: PermissionMode) -> Self {
        match access {
            PermissionMode::ReadOnly => Self::ReadOnly,
            PermissionMode::Ask => Self::Reading,
            PermissionMode::Full => Self::Everything,
        }
    }
}

/// What has been decided in one run.
#[derive(Default)]
pub struct GrantedPermissions {
    /// The agents, each with a tool, that need not ask again.
    always: RefCell<HashSet<(String, String)>>,
    refused_changes: Cell<usize>,
}

impl GrantedPermissions {
    pub fn refused_changes(&self) -> usize {
        self.refused_changes.get()
    }

    pub(super) fn count_refused_change(&self) {
        self.refused_changes.update(|count| count + 1);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PermissionDenied(String);

#[derive(Clone, Copy)]
pub struct PermissionGate<'a> {
    /// The role by which the user knows the agent.
    pub agent: &'a str,
    pub rights: AutoApproveLevel,
    pub grants: &'a GrantedPermissions,
}

impl PermissionGate<'_> {
    pub fn forbids(&self, effect: ToolEffect) -> bool {
        self.rights == AutoApproveLevel::ReadOnly && effect != ToolEffect::Read
    }

    /// Fails with [`PermissionDenied`] unless the agent may use `tool` so. `preview` gives the diff, if there
    /// is one to show.
    pub fn permit(
        &self,
        tool: &str,
        subject: &str,
        effect: ToolEffect,
        preview: &dyn Fn() -> Result<Option<String>>,
        host: &Host,
    ) -> Result<()> {
        let is_free = match effect {
            ToolEffect::Read => true,
            // A note outlasts the folder, and reaches the prompts of other crews.
            ToolEffect::Write if tool == REMEMBER => self.rights >= AutoApproveLevel::Running,
            ToolEffect::Write => self.rights >= AutoApproveLevel::Writing,
            ToolEffect::Run => self.rights >= AutoApproveLevel::Running,
            ToolEffect::Outside => self.rights == AutoApproveLevel::Everything,
            ToolEffect::Publish => false,
        };
        let deny = |why: &str| {
            if effect != ToolEffect::Run {
                self.grants.count_refused_change();
            }
            host.notice(format!("{tool} {subject} was denied: {why}"));
            PermissionDenied(format!("{tool} was denied: {why}"))
        };
        ensure!(!self.forbids(effect), deny("access is read-only"));
        let grant = (self.agent.to_owned(), tool.to_owned());
        if is_free {
            return Ok(());
        }

        let shown = preview()?;
        shown.iter().for_each(|patch| host.emit(Event::Diff { patch: patch.clone() }));
        if self.grants.always.borrow().contains(&grant) {
            return Ok(());
        }
        let (agent, tool) = grant.clone();
        let answer = host.consult(&Question::Act { agent, tool, subject: subject.into(), effect });
        host.check_cancelled()?;
        match (answer, effect) {
            (
                Some(UserAnswer::Always),
                ToolEffect::Write | ToolEffect::Run | ToolEffect::Outside,
            ) => {
                self.grants.always.borrow_mut().insert(grant);
            }
            (Some(UserAnswer::Yes | UserAnswer::Always), _) => {}
            (Some(_), _) => Err(deny("the user declined"))?,
            (None, ToolEffect::Publish) => Err(deny("only a person at a terminal can allow it"))?,
            (None, ToolEffect::Outside) => {
                Err(deny("there is nobody to ask; --access full allows it"))?
            }
            (None, _) => Err(deny("there is nobody to ask; --yes allows it"))?,
        }
        // The question can wait for a long time.
        ensure!(
            preview().is_ok_and(|now| now == shown),
            deny("the files changed while the question was open")
        );
        Ok(())
    }
}
