//! One message of the user's, and all that followed from it.

use devcrew_engine::chat::{Message, Role, tool_calls};
use devcrew_sandbox::abridge;
use serde::{Deserialize, Serialize};

use crate::secrets::SecretMasker;

const GIST_CHARS: usize = 48;
const MAX_NOTE_CHARS: usize = 3_000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChatTurn {
    /// As the user typed them.
    pub words: String,
    /// Who answered, and how its tools are called. Both are empty for a command.
    pub persona: String,
    pub teaching: String,
    pub messages: Vec<Message>,
    pub is_answered: bool,
}

impl ChatTurn {
    pub fn of_command(command: &str, result: &str) -> Self {
        let result = Message::assistant(abridge(result.trim(), MAX_NOTE_CHARS));
        Self {
            words: command.into(),
            messages: vec![Message::user(command), result],
            is_answered: true,
            ..Self::default()
        }
    }

    /// Ends a turn that was stopped or killed, with what there is of its `reply`, so that the next
    /// finds the roles in order and no call waiting.
    pub fn cut_short(&mut self, reply: &str) {
        if std::mem::replace(&mut self.is_answered, true) {
            return;
        }
        if self.messages.last().is_some_and(|it| it.role == Role::Assistant) {
            self.messages.push(tool_calls::result_message("error: the user stopped this"));
        }
        self.messages.push(Message::assistant(format!("{reply} [stopped]").trim_start()));
    }

    pub fn gist(&self) -> String {
        gist(&self.words)
    }
}

/// The first of `words`, to know them by.
pub fn gist(words: &str) -> String {
    let words = SecretMasker::default().mask(words);
    let line = words.lines().next().unwrap_or_default();
    let gist: String = line.chars().take(GIST_CHARS).collect();
    if gist == words { gist } else { gist + "…" }
}
