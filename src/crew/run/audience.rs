//! Who is there while a run goes on. Tasks are done alone; in a conversation somebody has just
//! spoken, and waits for the answer.

use anyhow::Result;

use super::Run;
use crate::chat::{ChatModel, Message};
use crate::crew::definition::Member;
use crate::event::Host;
use crate::tools::Toolbox;
use crate::workspace::Output;

/// What the program makes of a message before an agent reads it.
#[derive(Default)]
pub struct Errand {
    /// Those that the message names. Empty, or ending in a blank line.
    pub files: String,
    /// The tool that the message plainly asks for.
    pub first_tool: Option<&'static str>,
    /// Whether that call is all that it asks for.
    pub is_one_call: bool,
}

/// The agent who is about to read a message.
pub struct Reader<'a> {
    pub toolbox: &'a Toolbox<'a>,
    pub model: &'a dyn ChatModel,
    /// What it has been shown already.
    pub history: &'a [Message],
}

/// The defaults are for [`Nobody`].
pub trait Audience {
    fn errand(&self, _: &Run, _message: &str, _: Reader, _: &Host) -> Result<Errand> {
        Ok(Errand::default())
    }

    /// What they said to ask of `receiver`, which a sender can garble.
    fn wish_of(&self, _: &Run, _receiver: &Member) -> Option<&str> {
        None
    }

    /// Fails if agents are not to go on once a change has been denied.
    fn bear_refusal(&self) -> Result<()> {
        Ok(())
    }

    /// An agent has run `line`.
    fn hear_command(&self, _line: &str, _: &Output, _: &Host) {}
}

pub struct Nobody;

impl Audience for Nobody {}

impl Run<'_> {
    /// Says whether an agent who starts now may go on.
    pub fn until_refused(&self) -> impl Fn() -> Result<()> {
        let before = self.grants.refused_changes();
        move || {
            let is_refused = self.grants.refused_changes() > before;
            if is_refused { self.audience.bear_refusal() } else { Ok(()) }
        }
    }
}
