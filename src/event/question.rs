//! What needs consent, and the answers to that.

use serde::Deserialize;

/// Something that needs the user's consent.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// `--yes` accepts this one.
    Download { model: String, bytes: u64 },
    /// Only a person can accept this one.
    RunUnsandboxed { command: String },
    /// Nor this one.
    Install { packages: Vec<String> },
    /// `--yes` accepts this one. It may be answered with notes.
    Plan,
    /// `--yes` accepts this one, if the change has `passed`.
    Apply { folder: String, passed: bool },
    /// An agent wants to use a tool. `--yes` accepts what stays in the folder or in the sandbox.
    /// It may be answered [`UserAnswer::Always`], unless it is to publish.
    Act { agent: String, tool: String, subject: String, effect: ToolEffect },
    /// Only a person can accept a server that somebody else's file names.
    Connect { server: String, how: String, file: String },
    /// A pause for reading, which `--yes` skips.
    GoOn,
}

impl From<devcrew_common::Question> for Question {
    fn from(question: devcrew_common::Question) -> Self {
        use devcrew_common::Question::{Download, RunUnsandboxed};
        match question {
            Download { model, bytes } => Self::Download { model, bytes },
            RunUnsandboxed { command } => Self::RunUnsandboxed { command },
        }
    }
}

/// What the use of a tool can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolEffect {
    Read,
    /// A file in the folder, which `undo` restores, or a note.
    Write,
    /// Nothing that lasts: a sandboxed command on a copy.
    Run,
    /// What `undo` cannot take back, such as a commit or a server's data.
    Outside,
    Publish,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserAnswer {
    Yes,
    /// Yes, and to the same tool for the rest of the run.
    Always,
    No,
    Notes(String),
}

impl UserAnswer {
    pub fn is_consent(&self) -> bool {
        matches!(self, Self::Yes | Self::Always)
    }
}

impl From<bool> for UserAnswer {
    fn from(consent: bool) -> Self {
        if consent { Self::Yes } else { Self::No }
    }
}
