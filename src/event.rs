//! What happened, what needs consent, and whether to stop. The core never prints or reads a
//! terminal: it tells a [`Host`].

mod waiting;

use std::fmt;
use std::ops::{AddAssign, Sub};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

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
    /// What a change would do to the project, as a unified diff.
    Diff { patch: String },
    /// What a task yielded, for people to read.
    Result { task: String, text: String },
    /// A crew's run ended.
    Finished(Box<Outcome>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Bytes,
    Tokens,
    Replies,
    Notes,
}

/// What one reply, or several, cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

/// What was spent since an earlier count.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens - earlier.prompt_tokens,
            cached_tokens: self.cached_tokens - earlier.cached_tokens,
            generated_tokens: self.generated_tokens - earlier.generated_tokens,
            passes: self.passes - earlier.passes,
            prefill_s: self.prefill_s - earlier.prefill_s,
            decode_s: self.decode_s - earlier.decode_s,
            seconds: self.seconds - earlier.seconds,
        }
    }
}

/// How a crew's run ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Outcome {
    pub verdict: Verdict,
    /// Why the verdict is not `passed`.
    pub reason: Option<String>,
    /// Its name and its tasks, unless all that it does is a build or a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crew: Option<CrewSummary>,
    /// Of a change: whether it was written to the project.
    pub applied: Option<bool>,
    /// What `resume` and `undo` know the run by.
    pub id: String,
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

impl Outcome {
    pub fn is_success(&self) -> bool {
        self.verdict.is_good() && self.applied != Some(false)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CrewSummary {
    pub name: String,
    pub tasks: Vec<TaskSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TaskSummary {
    pub name: String,
    /// `None` if the run stopped before it.
    pub verdict: Option<Verdict>,
    /// The file in the record that keeps what it yielded.
    pub page: Option<String>,
}

/// In the order in which the verdict of one task outweighs that of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing failed, and there was no test to run. Never said of a build or a change.
    #[default]
    Done,
    Passed,
    Unverified,
    Failed,
}

impl Verdict {
    pub fn is_good(self) -> bool {
        self <= Self::Passed
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckSummary {
    #[serde(flatten)]
    pub subject: Subject,
    /// As it ran. It may name helpers that only the sandbox holds.
    pub command: String,
    pub passed: bool,
}

/// What was checked, in plain words.
impl fmt::Display for CheckSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.subject {
            Subject::Syntax { file } => write!(f, "syntax of {file}"),
            Subject::Tests { file, tests_passed } => {
                write!(f, "tests in {file} ({tests_passed} passed)")
            }
            Subject::Calls { tests_passed } => {
                write!(f, "the requirement's examples ({tests_passed} passed)")
            }
            Subject::Suite { tests_passed: 0 } => write!(f, "the project's tests"),
            Subject::Suite { tests_passed } => {
                write!(f, "the project's tests ({tests_passed} passed)")
            }
            // A script may say what it checks in a first comment.
            Subject::User => {
                match self.command.strip_prefix("# ").and_then(|it| it.split_once('\n')) {
                    Some((about, _)) => write!(f, "the check that {about}"),
                    None => write!(f, "your check `{}`", self.command),
                }
            }
            Subject::Example => write!(f, "the example `{}`", self.command),
            Subject::Figures => write!(f, "the figures, against the data"),
        }
    }
}

/// What a check is of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Syntax {
        file: String,
    },
    Tests {
        file: String,
        tests_passed: usize,
    },
    /// One of the user's `--check` commands, or of a task's.
    User,
    /// The requirement's examples of calls.
    Calls {
        tests_passed: usize,
    },
    /// The tests that the project had already.
    Suite {
        tests_passed: usize,
    },
    /// An example of how to run the project, from the requirement or the plan.
    Example,
    /// That an answer holds no number but those that it was given.
    Figures,
}

/// Something that needs the user's consent.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// `--yes` accepts this one.
    Download { model: String, bytes: u64 },
    /// Only a person can accept this one.
    RunUnconfined { command: String },
    /// Nor this one.
    Install { packages: Vec<String> },
    /// `--yes` accepts this one. It may be answered with notes.
    Plan,
    /// `--yes` accepts this one, unless its checks have `failed`.
    Apply { folder: String, failed: bool },
    /// An agent wants to use a tool. `--yes` accepts what stays in the folder or in the sandbox.
    /// It may be answered [`Answer::Always`], unless it is to publish.
    Act { agent: String, tool: String, subject: String, effect: Effect },
    /// Only a person can accept a server that somebody else's file names.
    Connect { server: String, how: String, file: String },
    /// A pause for reading, which `--yes` skips.
    GoOn,
}

/// What the use of a tool can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    /// A file in the folder, which `undo` restores, or a note.
    Write,
    /// Nothing that lasts: a confined command on a copy.
    Run,
    /// What `undo` cannot take back, such as a commit or a server's data.
    Outside,
    Publish,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    /// Yes, and to the same tool for the rest of the run.
    Always,
    No,
    Notes(String),
}

impl Answer {
    pub fn is_consent(&self) -> bool {
        matches!(self, Self::Yes | Self::Always)
    }
}

impl From<bool> for Answer {
    fn from(consent: bool) -> Self {
        if consent { Self::Yes } else { Self::No }
    }
}

/// A terminal, a log or a test: whatever watches the work.
pub trait Observer: Send + Sync {
    fn observe(&self, event: &Event);

    /// `None` when there is nobody to ask.
    fn ask(&self, _question: &Question) -> Option<Answer> {
        None
    }
}

impl<F: Fn(&Event) + Send + Sync> Observer for F {
    fn observe(&self, event: &Event) {
        self(event);
    }
}

/// The error of work that stopped because [`Host::interrupt`] was called, or its time ran out.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// The core's one line to the outside. Clones share the observer and the interruption.
#[derive(Clone)]
pub struct Host {
    observer: Arc<dyn Observer>,
    interrupted: Arc<AtomicBool>,
    deadline: Option<Arc<Mutex<Instant>>>,
}

impl Host {
    pub fn new(observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), interrupted: Arc::default(), deadline: None }
    }

    /// A host that shows nothing and has nobody to ask.
    pub fn silent() -> Self {
        Self::new(|_: &Event| {})
    }

    /// A host that is interrupted together with this one, and watched by another observer.
    pub fn with_observer(&self, observer: impl Observer + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self.clone() }
    }

    /// A host that is also interrupted after `time`, not counting what a person takes to answer.
    pub fn within(&self, time: Option<Duration>) -> Self {
        let deadline = time.map(|time| Arc::new(Mutex::new(Instant::now() + time)));
        Self { deadline, ..self.clone() }
    }

    fn deadline(&self) -> Option<MutexGuard<'_, Instant>> {
        self.deadline.as_ref().map(|deadline| deadline.lock().expect("no holder panics"))
    }

    /// A silent host that is interrupted with this one.
    pub fn muted(&self) -> Self {
        self.with_observer(|_: &Event| {})
    }

    pub fn emit(&self, event: Event) {
        self.relay(&event);
    }

    /// For an observer that passes on what it is told.
    pub fn relay(&self, event: &Event) {
        self.observer.observe(event);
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
        self.consult(question).map(|answer| answer == Answer::Yes)
    }

    /// Like [`Self::ask`], for a question that takes notes.
    pub fn consult(&self, question: &Question) -> Option<Answer> {
        let asked = Instant::now();
        let answer = self.observer.ask(question);
        if let Some(mut deadline) = self.deadline() {
            *deadline += asked.elapsed();
        }
        answer
    }

    pub fn interrupt(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
    }

    /// Lets new work start after an interruption.
    pub fn recover(&self) {
        self.interrupted.store(false, Ordering::Relaxed);
    }

    /// Slow loops call this several times a second.
    pub fn proceed(&self) -> Result<(), Interrupted> {
        let is_late = self.deadline().is_some_and(|deadline| *deadline < Instant::now());
        if is_late || self.interrupted.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
    }
}
