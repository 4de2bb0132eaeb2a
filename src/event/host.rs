//! Who is told and asked about a run.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::{Event, Question, UserAnswer};

/// A terminal, a log or a test: whatever watches the work.
pub trait Observer: Send + Sync {
    fn observe(&self, event: &Event);

    /// `None` when there is nobody to ask.
    fn ask(&self, _question: &Question) -> Option<UserAnswer> {
        None
    }
}

impl<F: Fn(&Event) + Send + Sync> Observer for F {
    fn observe(&self, event: &Event) {
        self(event);
    }
}

/// The libraries' host, which it dereferences to, with a crew's events and questions added. One
/// observer gets both kinds.
#[derive(Clone)]
pub struct Host {
    base: devcrew_common::Host,
    observer: Arc<dyn Observer>,
}

impl Host {
    pub fn new(observer: impl Observer + 'static) -> Self {
        Self::on(&devcrew_common::Host::silent(), Arc::new(observer))
    }

    /// A host that shows nothing and has nobody to ask.
    pub fn silent() -> Self {
        Self::new(|_: &Event| {})
    }

    /// A host that is interrupted together with this one, and watched by another observer.
    pub fn with_observer(&self, observer: impl Observer + 'static) -> Self {
        Self::on(&self.base, Arc::new(observer))
    }

    fn on(base: &devcrew_common::Host, observer: Arc<dyn Observer>) -> Self {
        Self { base: base.with_observer(LibraryObserver(observer.clone())), observer }
    }

    /// A host that is also interrupted after `time`, not counting what a person takes to answer.
    pub fn within(&self, time: Option<Duration>) -> Self {
        Self { base: self.base.within(time), observer: self.observer.clone() }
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

    /// `None` when there is nobody to ask.
    pub fn ask(&self, question: &Question) -> Option<bool> {
        self.consult(question).map(|answer| answer == UserAnswer::Yes)
    }

    /// Like [`Self::ask`], for a question that takes notes.
    pub fn consult(&self, question: &Question) -> Option<UserAnswer> {
        self.base.untimed(|| self.observer.ask(question))
    }
}

impl Deref for Host {
    type Target = devcrew_common::Host;

    fn deref(&self) -> &Self::Target {
        &self.base
    }
}

struct LibraryObserver(Arc<dyn Observer>);

impl devcrew_common::Observer for LibraryObserver {
    fn observe(&self, event: &devcrew_common::Event) {
        self.0.observe(&event.clone().into());
    }

    fn ask(&self, question: &devcrew_common::Question) -> Option<bool> {
        self.0.ask(&question.clone().into()).map(|answer| answer == UserAnswer::Yes)
    }
}
