//! What agents have been granted and have connected to. In a conversation it outlasts each run.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, ensure};

use crate::tools::mcp::McpConnection;
use crate::tools::{GrantedPermissions, SeenFiles};

#[derive(Default)]
pub struct AgentSession {
    pub grants: GrantedPermissions,
    /// The MCP servers that have been started, by name.
    pub connections: RefCell<HashMap<String, Rc<McpConnection>>>,
    /// How often the present task has been handed on.
    pub hops: Cell<usize>,
    /// What the next agent to get tools knows of the files, from earlier turns of a conversation.
    pub seen: Cell<SeenFiles>,
    /// `None` for tasks, which are done with nobody waiting for the answer.
    pub turn: Option<UserTurn>,
}

/// What somebody has just said.
pub struct UserTurn {
    pub words: String,
    /// The agent whom they asked to have the work handed to.
    pub receiver: Option<String>,
}

/// Ends a turn. The user is there to say why, and a model would only try the same again.
#[derive(Debug, thiserror::Error)]
#[error("a change was denied")]
pub struct UserRefused;

impl AgentSession {
    /// Says whether an agent who starts now may go on.
    pub fn until_refused(&self) -> impl Fn() -> Result<()> {
        let before = self.grants.refused_changes();
        move || {
            ensure!(self.turn.is_none() || self.grants.refused_changes() == before, UserRefused);
            Ok(())
        }
    }
}
