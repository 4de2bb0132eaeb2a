//! Who is told and asked, and whether to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::{Event, ProgressUnit, Question};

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

/// The error of work that stopped because [`Host::interrupt`] was called, or its time ran out.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// A library's way to report, to ask and to be cancelled. Clones share the observer and the interruption.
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
        self.observer.observe(&event);
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice { text: text.into() });
    }

    pub fn detail(&self, text: impl Into<String>) {
        self.emit(Event::Detail { text: text.into() });
    }

    pub fn progress(&self, label: &str, unit: ProgressUnit, done: u64, total: u64) {
        self.emit(Event::Progress { label: label.into(), unit, done, total });
    }

    /// `None` when there is nobody to ask.
    pub fn ask(&self, question: &Question) -> Option<bool> {
        self.untimed(|| self.observer.ask(question))
    }

    /// Puts the deadline off by the time that a person takes to `answer`.
    pub fn untimed<T>(&self, answer: impl FnOnce() -> T) -> T {
        let (asked, answer) = (Instant::now(), answer());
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
    pub fn check_cancelled(&self) -> Result<(), Interrupted> {
        let is_late = self.deadline().is_some_and(|deadline| *deadline < Instant::now());
        if is_late || self.interrupted.load(Ordering::Relaxed) { Err(Interrupted) } else { Ok(()) }
    }
}
