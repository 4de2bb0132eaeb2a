//! The queue of runs between the page and the one thread that has the model. All that a page shows
//! of them is here, so a page that is reloaded has lost nothing.

use std::sync::{Condvar, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::job::{Job, Stage, Wish};
use crate::event::{Answer, Host, Question};

const MAX_QUEUED: usize = 50;
/// How many jobs keep their streams after their end. Their records stay in any case.
const MAX_ENDED: usize = 20;

#[derive(Default)]
pub struct Desk {
    state: Mutex<State>,
    /// Each tells of every change: one to the model's thread, and one to requests for news.
    changed: Condvar,
    revision: watch::Sender<u64>,
}

#[derive(Default)]
struct State {
    /// The oldest first.
    jobs: Vec<Job>,
    submitted: u64,
    is_closed: bool,
}

impl State {
    fn job(&mut self, number: u64) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.number == number)
    }
}

impl Desk {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        self.revision.send_modify(|revision| *revision += 1);
        self.changed.notify_all();
        result
    }

    /// `None` once the desk is closed.
    fn wait_for<T>(&self, mut find: impl FnMut(&mut State) -> Option<T>) -> Option<T> {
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

    pub(super) fn with_job<T>(&self, number: u64, change: impl FnOnce(&mut Job) -> T) -> Result<T> {
        let result = self.change(|state| state.job(number).map(change));
        result.context("that run is not in the queue; look among the past runs")
    }

    pub(super) fn submit(&self, wish: Wish) -> Result<u64> {
        self.change(|State { jobs, submitted, .. }| {
            let queued = jobs.iter().filter(|job| job.stage == Stage::Queued).count();
            ensure!(queued < MAX_QUEUED, "{queued} runs are queued already; wait, or cancel some");
            let ended = jobs.iter().filter(|job| job.has_ended()).count();
            let oldest = jobs.extract_if(.., |job| job.has_ended());
            oldest.take(ended.saturating_sub(MAX_ENDED)).for_each(drop);
            *submitted += 1;
            jobs.push(Job::new(*submitted, wish));
            Ok(*submitted)
        })
    }

    /// Waits for the next job, and gives its number, its wish and the host that cancelling interrupts.
    pub fn next(&self) -> Option<(u64, Wish, Host)> {
        self.wait_for(|state| {
            let job = state.jobs.iter_mut().find(|job| job.stage == Stage::Queued)?;
            job.stage = Stage::Running;
            Some((job.number, job.wish.clone(), job.switch.clone()))
        })
    }

    /// Waits for as long as it takes. Whatever ends the wait, other than an answer, is a no.
    pub(super) fn ask(&self, number: u64, question: &Question) -> Answer {
        let asked = self.with_job(number, |job| job.ask(question)).ok();
        asked.and_then(|()| self.wait_for(|it| it.job(number)?.take_answer())).unwrap_or(Answer::No)
    }

    pub(super) fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.jobs.iter_mut().for_each(Job::cancel);
        });
    }

    pub(super) fn revisions(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// All jobs in brief, and what the job `shown` has beyond its first `known` entries.
    pub(super) fn news(&self, shown: u64, known: usize) -> Value {
        let mut state = self.state();
        let jobs: Vec<_> = state.jobs.iter().map(Job::brief).collect();
        let shown = state.job(shown).map(|job| job.since(known));
        json!({"revision": *self.revision.borrow(), "jobs": jobs, "shown": shown})
    }
}
