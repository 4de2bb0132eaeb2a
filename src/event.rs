//! What happened, what needs consent, and whether to stop. The core never prints or reads a
//! terminal: it tells a [`Host`].

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

/// One thing that happened. `build --json` prints each as a line.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
    /// A build ended.
    Finished(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    Tokens,
    Replies,
}

/// What one reply, or several, cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    /// All prompt tokens, the cached ones included.
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub generated_tokens: usize,
    /// Passes through the model after the prompt.
    pub passes: usize,
    pub prefill_s: f64,
    pub decode_s: f64,
    /// All time in the model.
    pub seconds: f64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.prompt_tokens += other.prompt_tokens;
        self.cached_tokens += other.cached_tokens;
        self.generated_tokens += other.generated_tokens;
        self.passes += other.passes;
        self.prefill_s += other.prefill_s;
        self.decode_s += other.decode_s;
        self.seconds += other.seconds;
    }
}

/// How a build ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Why the verdict is not `passed`.
    pub reason: Option<String>,
    pub model: String,
    pub folder: String,
    /// Relative to `folder`.
    pub files: Vec<String>,
    pub checks: Vec<CheckSummary>,
    /// The command that runs the result from `folder`.
    pub run: Option<String>,
    /// A command that was seen to run the tests from `folder`.
    pub test: Option<String>,
    /// How many findings the review has, if it was completed.
    pub findings: Option<usize>,
    /// The folder that keeps the plan and the review.
    pub record: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    Unverified,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CheckSummary {
    #[serde(flatten)]
    pub subject: Subject,
    /// As it ran. It may name helpers that only the sandbox holds.
    pub command: String,
    pub passed: bool,
}

/// What a check is of.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Syntax {
        file: String,
    },
    Tests {
        file: String,
        tests_passed: usize,
    },
    /// One of the user's `--check` commands.
    User,
    /// The plan's example of how to run the project.
    Example,
}

/// Something that needs the user's consent.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// `--yes` accepts this one.
    Download { model: String, bytes: u64 },
    /// Only a person can accept this one.
    RunUnconfined { command: String },
}

/// A terminal, a log or a test: whatever watches the work.
pub trait Observer: Send + Sync {
    fn observe(&self, event: &Event);

    /// `None` when there is nobody to ask.
    fn ask(&self, _question: &Question) -> Option<bool> {
        None
    }
}

impl<F: Fn(&Event) + Send + Sync> Observer for F {
    fn observe(&self, event: &Event) {
        self(event);
    }
}

/// The error of work that stopped because [`Host::interrupt`] was called.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The core's one line to the outside. Clones share the observer and the interruption.
#[derive(Clone)]
pub struct Host {
    observer: Arc<dyn Observer>,
    interrupted: Arc<AtomicBool>,
}

impl Host {
    pub fn new(observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), interrupted: Arc::default() }
    }

    /// A host that shows nothing and has nobody to ask.
    pub fn silent() -> Self {
        Self::new(|_: &Event| {})
    }

    /// A host that is interrupted together with this one, and watched by another observer.
    pub fn with_observer(&self, observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), interrupted: self.interrupted.clone() }
    }

    /// A silent host that is interrupted with this one.
    pub fn muted(&self) -> Self {
        self.with_observer(|_: &Event| {})
    }

    pub fn emit(&self, event: Event) {
        self.observer.observe(&event);
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice { text: text.into() });
    }

    pub fn detail(&self, text: impl Into<String>) {
        self.emit(Event::Detail { text: text.into() });
    }

    pub fn progress(&self, label: &str, unit: Unit, done: u64, total: u64) {
        self.emit(Event::Progress { label: label.into(), unit, done, total });
    }

    /// `None` when there is nobody to ask.
    pub fn ask(&self, question: &Question) -> Option<bool> {
        self.observer.ask(question)
    }

    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    /// Slow loops call this several times a second.
    pub fn proceed(&self) -> Result<(), Interrupted> {
        if self.interrupted.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
    }
}
