//! What happened, what needs consent, and whether to stop. The core never prints or reads a
//! terminal: it tells a [`Host`].

mod host;
mod outcome;
mod question;
mod usage;
mod waiting;

use serde::{Deserialize, Serialize};

pub use self::host::{Host, Interrupted, Observer};
pub use self::outcome::{CheckSummary, CrewSummary, Outcome, Subject, TaskSummary, Verdict};
pub use self::question::{Answer, Effect, Question};
pub use self::usage::Usage;

/// One thing that happened. `build --json` prints each as a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Something that the user should know, such as which model runs and why.
    Notice { text: String },
    /// Shown only with `--verbose`.
    Detail { text: String },
    /// A slow step moved on. It is over when `done` reaches `total`.
    Progress { label: String, unit: Unit, done: u64, total: u64 },
    /// An agent took up a piece of work.
    Agent { role: String, activity: String },
    /// The next whole characters of a reply.
    Text { text: String },
    /// A reply is complete.
    Replied { usage: Usage },
    /// An agent used a tool. `subject` is its path or command.
    Tool { name: String, subject: String, succeeded: bool },
    /// A check ran.
    Checked {
        #[serde(flatten)]
        check: CheckSummary,
        output: String,
    },
    /// What a change would do to the project, as a unified diff.
    Diff { patch: String },
    /// What a task yielded, for people to read.
    Result { task: String, text: String },
    /// A crew's run ended.
    Finished(Box<Outcome>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    Tokens,
    Replies,
    Notes,
}
