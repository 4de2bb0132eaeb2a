//! Events and questions of one job, on their way to the desk.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};

use super::Desk;
use super::job::{Entry, Job};
use crate::crew::{Deed, Status};
use crate::event::{Answer, Event, Observer, Question};
use crate::secrets::Masker;
use crate::text::{printable, printable_line};
use crate::ui::report::html;
use crate::ui::{Terminal, Verbosity, questions, summary};

#[derive(Clone)]
pub struct Watcher {
    desk: Arc<Desk>,
    job: u64,
    /// It knows what `--yes` and `--verbose` mean.
    terminal: Arc<Terminal>,
    status: Arc<Mutex<Option<Status>>>,
}

impl Watcher {
    pub fn new(desk: Arc<Desk>, job: u64, terminal: Terminal) -> Self {
        Self { desk, job, terminal: terminal.into(), status: Arc::default() }
    }

    /// Call it once the run has let go of its folder and its record.
    pub fn end(&self, result: Result<()>) {
        let status = *self.status.lock().expect("no holder panics");
        self.change(|job| match (status, result) {
            (Some(status), Ok(())) => job.end(status),
            (_, Err(error)) if job.switch.proceed().is_ok() => {
                job.entries.push(entry(
                    Masker::default().mask_json(&json!({"error": format!("{error:#}")})),
                ));
                job.end("error");
            }
            _ => job.end("cancelled"),
        });
    }

    fn change(&self, change: impl FnOnce(&mut Job)) {
        self.desk.with_job(self.job, change).expect("a job stays until it has ended");
    }

    fn add(&self, entry: Entry) {
        self.change(|job| {
            job.progress = None;
            job.entries.push(entry);
        });
    }
}

fn entry(parts: Value) -> Entry {
    html::event(parts).map_or_else(|error| Entry::Text(format!("{error:#}")), Entry::Html)
}

impl Observer for Watcher {
    fn observe(&self, event: &Event) {
        let parts = match event {
            Event::Text { text } => return self.add(Entry::Text(printable(text).into())),
            Event::Progress { label, done, total, .. } => {
                let step = (done < total).then(|| (printable_line(label), done * 100 / total));
                return self.change(|job| job.progress = step);
            }
            Event::Detail { .. } if self.terminal.verbosity() < Verbosity::Verbose => return,
            Event::Detail { text } => json!({"aside": text}),
            Event::Replied { usage } => json!({"aside": summary::usage(usage)}),
            Event::Agent { role, activity } => json!({"role": role, "activity": activity}),
            Event::Notice { text } => json!({"deed": Deed::of_notice(text)}),
            Event::Checked { check, output } => json!({"deed": Deed::of_check(check, output)}),
            Event::Tool { name, subject, succeeded } => {
                json!({"deed": Deed::of_tool(name, subject, *succeeded)})
            }
            Event::Diff { patch } => json!({"patch": patch}),
            Event::Result { task, text } => json!({"task": task, "text": text}),
            Event::Finished(outcome) => {
                let status = Status::of(outcome.verdict, outcome.applied);
                *self.status.lock().expect("no holder panics") = Some(status);
                let summary = summary::outcome(outcome);
                json!({"summary": console::strip_ansi_codes(&summary), "id": outcome.id})
            }
        };
        self.add(entry(parts));
    }

    /// Never `None`, which some questions take for consent.
    fn ask(&self, question: &Question) -> Option<Answer> {
        let standing = self.terminal.standing_answer(question);
        let answer = standing.unwrap_or_else(|| self.desk.ask(self.job, question));
        let said = match &answer {
            Answer::Yes => "Yes",
            Answer::Always => "Always",
            Answer::No => "No",
            Answer::Notes(notes) => notes,
        };
        self.add(entry(json!({"aside": format!("{} — {said}", questions::wording(question))})));
        Some(answer)
    }
}
