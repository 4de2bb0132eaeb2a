//! The queue of runs between the page and the one thread that has the model. All that a page shows
//! of them is here, so a page that is reloaded has lost nothing.

use std::sync::{Condvar, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::job::{JobRequest, JobStatus, QueuedJob};
use crate::event::{Host, Question, UserAnswer};

const MAX_QUEUED: usize = 50;
/// How many jobs keep their streams after their end. Their records stay in any case.
const MAX_ENDED: usize = 20;

#[derive(Default)]
pub struct JobQueue {
    state: Mutex<QueueState>,
    /// Each tells of every change: one to the model's thread, and one to requests for news.
    changed: Condvar,
    revision: watch::Sender<u64>,
}

#[derive(Default)]
struct QueueState {
    /// The oldest first.
    jobs: Vec<QueuedJob>,
    submitted: u64,
    is_closed: bool,
}

impl QueueState {
    fn job(&mut self, number: u64) -> Option<&mut QueuedJob> {
        self.jobs.iter_mut().find(|job| job.number == number)
    }
}

impl JobQueue {
    fn state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().expect("no holder panics")
    }

    fn change<T>(&self, change: impl FnOnce(&mut QueueState) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        self.revision.send_modify(|revision| *revision += 1);
        self.changed.notify_all();
        result
    }

    /// `None` once the queue is closed.
    fn wait_for<T>(&self, mut find: impl FnMut(&mut QueueState) -> Option<T>) -> Option<T> {
        let mut state = self.state();
        while !state.is_closed {
            if let Some(found) = find(&mut state) {
                self.revision.send_modify(|revision| *revision += 1);
                return Some(found);
            }
            state = self.changed.wait(state).expect("no holder panics");
        }
        None
    }

    pub(super) fn with_job<T>(
        &self,
        number: u64,
        change: impl FnOnce(&mut QueuedJob) -> T,
    ) -> Result<T> {
        let result = self.change(|state| state.job(number).map(change));
        result.context("that run is not in the queue; look among the past runs")
    }

    pub(super) fn submit(&self, request: JobRequest) -> Result<u64> {
        self.change(|QueueState { jobs, submitted, .. }| {
            let queued = jobs.iter().filter(|job| job.status == JobStatus::Queued).count();
            ensure!(queued < MAX_QUEUED, "{queued} runs are queued already; wait, or cancel some");
            let ended = jobs.iter().filter(|job| job.has_ended()).count();
            let oldest = jobs.extract_if(.., |job| job.has_ended());
            oldest.take(ended.saturating_sub(MAX_ENDED)).for_each(drop);
            *submitted += 1;
            jobs.push(QueuedJob::new(*submitted, request));
            Ok(*submitted)
        })
    }

    /// Waits for the next job, and gives its number, its request and the host that cancelling interrupts.
    pub fn next(&self) -> Option<(u64, JobRequest, Host)> {
        self.wait_for(|state| {
            let job = state.jobs.iter_mut().find(|job| job.status == JobStatus::Queued)?;
            job.status = JobStatus::Running;
            Some((job.number, job.request.clone(), job.switch.clone()))
        })
    }

    /// Waits for as long as it takes. Whatever ends the wait, other than an answer, is a no.
    pub(super) fn ask(&self, number: u64, question: &Question) -> UserAnswer {
        let asked = self.with_job(number, |job| job.ask(question)).ok();
        asked
            .and_then(|()| self.wait_for(|it| it.job(number)?.take_answer()))
            .unwrap_or(UserAnswer::No)
    }

    pub(super) fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.jobs.iter_mut().for_each(QueuedJob::cancel);
        });
    }

    pub(super) fn revisions(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// All jobs in brief, and what the job `shown` has beyond its first `known` entries.
    pub(super) fn news(&self, shown: u64, known: usize) -> Value {
        let mut state = self.state();
        let jobs: Vec<_> = state.jobs.iter().map(QueuedJob::brief).collect();
        let shown = state.job(shown).map(|job| job.since(known));
        json!({"revision": *self.revision.borrow(), "jobs": jobs, "shown": shown})
    }
}
