//! What happens in a run and what needs consent, beyond what the libraries report. The core never
//! prints or reads a terminal: it tells a [`Host`].

mod host;
mod question;

use devcrew_common::{ProgressUnit, TokenUsage};
use serde::{Deserialize, Serialize};

pub use self::host::{Host, Observer};
pub use self::question::{Question, ToolEffect, UserAnswer};
use crate::outcome::{CheckSummary, Outcome};

/// One thing that happened. `build --json` prints each as a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Something that the user should know, such as which model runs and why.
    Notice { text: String },
    /// Shown only with `--verbose`.
    Detail { text: String },
    /// A slow step moved on. It is over when `done` reaches `total`.
    Progress { label: String, unit: ProgressUnit, done: u64, total: u64 },
    /// An agent took up a piece of work.
    Agent { role: String, activity: String },
    /// The next whole characters of a reply.
    Text { text: String },
    /// A reply is complete.
    Replied { usage: TokenUsage },
    /// An agent used a tool. `subject` is its path or command.
    Tool { name: String, subject: String, succeeded: bool },
    /// A check ran.
    Checked {
        #[serde(flatten)]
        check: CheckSummary,
        output: String,
    },
    /// Where a change is likeliest to be, the likeliest first. Shown only with `--verbose`.
    Located { places: Vec<PlaceRank> },
    /// What a change would do to the project, as a unified diff.
    Diff { patch: String },
    /// What a task yielded, for people to read.
    Result { task: String, text: String },
    /// A crew's run ended.
    Finished(Box<Outcome>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlaceRank {
    pub path: String,
    /// Empty for lines that define nothing.
    pub symbol: String,
    /// Counted from 1.
    pub first_line: usize,
    pub last_line: usize,
    pub score: f32,
    pub signals: Vec<Signal>,
}

/// What speaks for a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// The user gave its file, or its name.
    Path,
    Name,
    Traceback,
    /// Failing tests run it.
    Coverage,
    /// A failing test has its name.
    Tested,
    /// It was lately edited.
    Recent,
    Words,
    /// It uses a likely place, or is used by one.
    References,
}

impl From<devcrew_common::Event> for Event {
    fn from(event: devcrew_common::Event) -> Self {
        use devcrew_common::Event::{Detail, Notice, Progress, Replied, Text};
        match event {
            Notice { text } => Self::Notice { text },
            Detail { text } => Self::Detail { text },
            Progress { label, unit, done, total } => Self::Progress { label, unit, done, total },
            Text { text } => Self::Text { text },
            Replied { usage } => Self::Replied { usage },
        }
    }
}
