//! What a library tells its caller, and what it asks.

use serde::{Deserialize, Serialize};

use crate::TokenUsage;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Something that the user should know, such as which model runs and why.
    Notice { text: String },
    /// Of use only for debugging.
    Detail { text: String },
    /// A slow step moved on. It is over when `done` reaches `total`.
    Progress { label: String, unit: ProgressUnit, done: u64, total: u64 },
    /// The next whole characters of a reply.
    Text { text: String },
    /// A reply is complete.
    Replied { usage: TokenUsage },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgressUnit {
    Bytes,
    Tokens,
    Replies,
    Notes,
}

/// Something that needs the user's consent.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Download { model: String, bytes: u64 },
    RunUnsandboxed { command: String },
}
