//! One run that the page has asked for: its stream so far, and the question that it waits on.

use anyhow::{Context, Result, bail};
use devcrew_common::text::printable_line;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::crew::CrewInputs;
use crate::event::{Host, Question, UserAnswer};
use crate::secrets::SecretMasker;
use crate::ui::questions;

const TITLE_CHARS: usize = 200;

/// The form for a new run. What is empty is left to the defaults.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobRequest {
    pub goal: String,
    pub crew: String,
    pub model: String,
    /// The project, or the place for a new one, as the crew needs.
    pub folder: String,
    pub check: String,
    pub inputs: CrewInputs,
}

/// An answer, with the serial number of the question that the user saw.
#[derive(Deserialize)]
pub struct PostedAnswer {
    question: u64,
    answer: UserAnswer,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StreamEntry {
    /// A piece of a reply.
    Text(String),
    /// From our own template.
    Html(String),
}

#[derive(PartialEq)]
pub enum JobStatus {
    Queued,
    Running,
    /// With the word for how.
    Ended(String),
}

pub struct QueuedJob {
    pub number: u64,
    pub request: JobRequest,
    pub status: JobStatus,
    pub switch: Host,
    pub entries: Vec<StreamEntry>,
    /// A slow step's label, and its percentage.
    pub progress: Option<(String, u64)>,
    asked: u64,
    question: Option<Question>,
    answer: Option<UserAnswer>,
}

impl QueuedJob {
    pub fn new(number: u64, request: JobRequest) -> Self {
        Self {
            number,
            request,
            status: JobStatus::Queued,
            switch: Host::silent(),
            entries: Vec::new(),
            progress: None,
            asked: 0,
            question: None,
            answer: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status, JobStatus::Ended(_))
    }

    pub fn end(&mut self, how: impl ToString) {
        (self.status, self.progress) = (JobStatus::Ended(how.to_string()), None);
    }

    pub fn cancel(&mut self) {
        self.switch.interrupt();
        self.question = None;
        if self.status == JobStatus::Queued {
            self.end("cancelled");
        }
    }

    pub fn ask(&mut self, question: &Question) {
        self.asked += 1;
        self.question = self.switch.check_cancelled().ok().map(|()| question.clone());
        self.progress = None;
    }

    pub fn answer(&mut self, reply: PostedAnswer) -> Result<()> {
        let question = self.question.as_ref().filter(|_| reply.question == self.asked);
        let question = question.context("that question is no longer open")?;
        match &reply.answer {
            UserAnswer::Always if !questions::takes_always(question) => bail!("answer yes or no"),
            UserAnswer::Notes(_) if *question != Question::Plan => bail!("only a plan takes notes"),
            UserAnswer::Notes(notes) if notes.trim().is_empty() => bail!("say what to change"),
            _ => (self.question, self.answer) = (None, Some(reply.answer)),
        }
        Ok(())
    }

    pub fn take_answer(&mut self) -> Option<UserAnswer> {
        let answer = self.answer.take();
        if self.switch.check_cancelled().is_ok() { answer } else { Some(UserAnswer::No) }
    }

    pub fn brief(&self) -> Value {
        let status = match &self.status {
            JobStatus::Queued => "queued",
            JobStatus::Running if self.question.is_some() => "waiting",
            JobStatus::Running => "running",
            JobStatus::Ended(how) => how,
        };
        let title = title(&SecretMasker::default().mask(&self.request.goal), &self.request.crew);
        json!({"number": self.number, "title": title, "status": status, "ended": self.has_ended()})
    }

    pub fn since(&self, known: usize) -> Value {
        let mut entries = Vec::new();
        for entry in self.entries.iter().skip(known) {
            match (entries.last_mut(), entry) {
                (Some(StreamEntry::Text(text)), StreamEntry::Text(more)) => *text += more,
                _ => entries.push(entry.clone()),
            }
        }
        let question = self.question.as_ref().map(|question| {
            json!({
                "serial": self.asked,
                "text": printable_line(&questions::wording(question)),
                "always": questions::takes_always(question),
                "notes": *question == Question::Plan,
            })
        });
        let (count, progress) = (self.entries.len(), &self.progress);
        json!({"entries": entries, "count": count, "progress": progress, "question": question})
    }
}

/// What a list knows a run by.
pub fn title(goal: &str, crew: &str) -> String {
    let line = goal.trim().lines().next().unwrap_or(crew);
    printable_line(&line.chars().take(TITLE_CHARS).collect::<String>())
}
