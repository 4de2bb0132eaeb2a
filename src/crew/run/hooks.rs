//! Who is there while a run goes on. Tasks are done alone; in a conversation somebody has just
//! spoken, and waits for the answer.

use anyhow::Result;
use devcrew_engine::chat::{ChatModel, Message};
use devcrew_sandbox::CommandOutput;

use super::Run;
use crate::crew::definition::AgentConfig;
use crate::event::Host;
use crate::tools::Toolbox;

/// What the program makes of a message before an agent reads it.
#[derive(Default)]
pub struct Intent {
    /// Those that the message names. Empty, or ending in a blank line.
    pub files: String,
    /// The tool that the message plainly asks for.
    pub first_tool: Option<&'static str>,
    /// Whether that call is all that it asks for.
    pub is_one_call: bool,
}

/// The agent who is about to read a message.
pub struct Recipient<'a> {
    pub toolbox: &'a Toolbox<'a>,
    pub model: &'a dyn ChatModel,
    /// What it has been shown already.
    pub history: &'a [Message],
}

/// The defaults are for [`NoHooks`].
pub trait RunHooks {
    fn intent(&self, _: &Run, _message: &str, _: Recipient, _: &Host) -> Result<Intent> {
        Ok(Intent::default())
    }

    /// What they said to ask of `receiver`, which a sender can garble.
    fn users_words_for(&self, _: &Run, _receiver: &AgentConfig) -> Option<&str> {
        None
    }

    /// Fails if agents are not to go on once a change has been denied.
    fn bear_refusal(&self) -> Result<()> {
        Ok(())
    }

    /// An agent has run `line`.
    fn hear_command(&self, _line: &str, _: &CommandOutput, _: &Host) {}
}

pub struct NoHooks;

impl RunHooks for NoHooks {}

impl Run<'_> {
    /// Says whether an agent who starts now may go on.
    pub fn until_refused(&self) -> impl Fn() -> Result<()> {
        let before = self.grants.refused_changes();
        move || {
            let is_refused = self.grants.refused_changes() > before;
            if is_refused { self.hooks.bear_refusal() } else { Ok(()) }
        }
    }
}
