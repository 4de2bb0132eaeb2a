//! Events and questions of one job, on their way to the queue.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use devcrew_common::text::{printable, printable_line};
use serde_json::{Value, json};

use super::JobQueue;
use super::job::{QueuedJob, StreamEntry};
use crate::crew::{RunStatus, TimelineAction};
use crate::event::{Event, Observer, Question, UserAnswer};
use crate::secrets::SecretMasker;
use crate::ui::report::html;
use crate::ui::{Terminal, Verbosity, questions, summary};

#[derive(Clone)]
pub struct JobObserver {
    queue: Arc<JobQueue>,
    job: u64,
    /// It knows what `--yes` and `--verbose` mean.
    terminal: Arc<Terminal>,
    status: Arc<Mutex<Option<RunStatus>>>,
}

impl JobObserver {
    pub fn new(queue: Arc<JobQueue>, job: u64, terminal: Terminal) -> Self {
        Self { queue, job, terminal: terminal.into(), status: Arc::default() }
    }

    /// Call it once the run has let go of its folder and its record.
    pub fn end(&self, result: Result<()>) {
        let status = *self.status.lock().expect("no holder panics");
        self.change(|job| match (status, result) {
            (Some(status), Ok(())) => job.end(status),
            (_, Err(error)) if job.switch.check_cancelled().is_ok() => {
                job.entries.push(entry(
                    SecretMasker::default().mask_json(&json!({"error": format!("{error:#}")})),
                ));
                job.end("error");
            }
            _ => job.end("cancelled"),
        });
    }

    fn change(&self, change: impl FnOnce(&mut QueuedJob)) {
        self.queue.with_job(self.job, change).expect("a job stays until it has ended");
    }

    fn add(&self, entry: StreamEntry) {
        self.change(|job| {
            job.progress = None;
            job.entries.push(entry);
        });
    }
}

fn entry(parts: Value) -> StreamEntry {
    html::event(parts)
        .map_or_else(|error| StreamEntry::Text(format!("{error:#}")), StreamEntry::Html)
}

impl Observer for JobObserver {
    fn observe(&self, event: &Event) {
        let parts = match event {
            Event::Text { text } => return self.add(StreamEntry::Text(printable(text).into())),
            Event::Progress { label, done, total, .. } => {
                let step = (done < total).then(|| (printable_line(label), done * 100 / total));
                return self.change(|job| job.progress = step);
            }
            Event::Located { places } if self.terminal.verbosity() == Verbosity::Verbose => {
                json!({"aside": places.iter().map(summary::place).collect::<Vec<_>>().join("\n")})
            }
            Event::Located { .. } => return,
            Event::Detail { .. } if self.terminal.verbosity() < Verbosity::Verbose => return,
            Event::Detail { text } => json!({"aside": text}),
            Event::Replied { usage } => json!({"aside": summary::usage(usage)}),
            Event::Agent { role, activity } => json!({"role": role, "activity": activity}),
            Event::Notice { text } => json!({"action": TimelineAction::of_notice(text)}),
            Event::Checked { check, output } => {
                json!({"action": TimelineAction::of_check(check, output)})
            }
            Event::Tool { name, subject, succeeded } => {
                json!({"action": TimelineAction::of_tool(name, subject, *succeeded)})
            }
            Event::Diff { patch } => json!({"patch": patch}),
            Event::Result { task, text } => json!({"task": task, "text": text}),
            Event::Finished(outcome) => {
                let status = RunStatus::of(outcome.verdict, outcome.applied);
                *self.status.lock().expect("no holder panics") = Some(status);
                let summary = summary::outcome(outcome);
                json!({"summary": console::strip_ansi_codes(&summary), "id": outcome.id})
            }
        };
        self.add(entry(parts));
    }

    /// Never `None`, which some questions take for consent.
    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        let standing = self.terminal.standing_answer(question);
        let answer = standing.unwrap_or_else(|| self.queue.ask(self.job, question));
        let said = match &answer {
            UserAnswer::Yes => "Yes",
            UserAnswer::Always => "Always",
            UserAnswer::No => "No",
            UserAnswer::Notes(notes) => notes,
        };
        self.add(entry(json!({"aside": format!("{} — {said}", questions::wording(question))})));
        Some(answer)
    }
}
