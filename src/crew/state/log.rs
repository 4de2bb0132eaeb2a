//! What happened in a run and when, a line at a time, so that a kill loses at most the last.

use std::fs::{
    File, {self},
};
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result};
use devcrew_common::TokenUsage;
use devcrew_sandbox::abridge;
use serde::{Deserialize, Serialize};

use crate::crew::RunRecord;
use crate::event::{Event, Host, Observer, Question, UserAnswer};
use crate::outcome::CheckSummary;

const FILE: &str = "events.jsonl";
const VERSION: u32 = 1;
const MAX_OUTPUT_CHARS: usize = 20_000;

#[derive(Serialize, Deserialize)]
pub struct LogLine {
    /// Seconds of work so far: neither questions nor the wait for a `resume` count.
    pub at: f64,
    #[serde(flatten)]
    pub entry: LogEntry,
}

/// The part of [`Event`] that is kept. It is a type of its own because its form has a version.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum LogEntry {
    /// The run began, or was resumed. The lines that follow have this `version`.
    Began {
        version: u32,
    },
    Agent {
        role: String,
        activity: String,
    },
    Notice {
        text: String,
    },
    Replied {
        usage: TokenUsage,
    },
    Tool {
        name: String,
        subject: String,
        succeeded: bool,
    },
    Checked {
        check: CheckSummary,
        output: String,
    },
    Ended,
}

impl LogEntry {
    fn of(event: &Event) -> Option<Self> {
        Some(match event {
            Event::Agent { role, activity } => {
                Self::Agent { role: role.clone(), activity: activity.clone() }
            }
            Event::Notice { text } => Self::Notice { text: text.clone() },
            Event::Replied { usage } => Self::Replied { usage: *usage },
            Event::Tool { name, subject, succeeded } => {
                Self::Tool { name: name.clone(), subject: subject.clone(), succeeded: *succeeded }
            }
            Event::Checked { check, output } => {
                Self::Checked { check: check.clone(), output: abridge(output, MAX_OUTPUT_CHARS) }
            }
            _ => return None,
        })
    }
}

/// The lines that this release understands, and that were written to their end.
pub fn read(record: &Path) -> Vec<LogLine> {
    let bytes = fs::read(record.join(FILE)).unwrap_or_default();
    let lines = bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<LogLine>);
    let mut is_known = false;
    let understood = lines.filter(|line| {
        if let LogEntry::Began { version } = line.entry {
            is_known = version == VERSION;
        }
        is_known
    });
    understood.collect()
}

pub struct RunLog {
    host: Host,
    file: File,
    /// Where the last invocation ended, and when this one began, moved on by each question.
    earlier_s: f64,
    began: Mutex<Instant>,
}

impl RunLog {
    /// `host`, with all that it is told from now on also kept in `record`. Neither gets the
    /// run's secrets.
    pub fn tap(record: &RunRecord, host: &Host) -> Result<Host> {
        let (masker, record) = (&record.masker, record.path());
        let earlier_s = read(record).last().map_or(0.0, |line| line.at);
        let open = || {
            let mut file = File::options().create(true).append(true).open(record.join(FILE))?;
            // A kill may have left half a line.
            if file.metadata()?.len() > 0 {
                file.write_all(b"\n")?;
            }
            std::io::Result::Ok(file)
        };
        let file = open().context(format!("cannot keep the run in {}", record.display()))?;
        let log = Self { host: host.clone(), file, earlier_s, began: Instant::now().into() };
        log.keep(LogEntry::Began { version: VERSION });
        Ok(masker.in_front_of(&host.with_observer(log)))
    }

    fn began(&self) -> MutexGuard<'_, Instant> {
        self.began.lock().expect("no holder panics")
    }

    fn keep(&self, entry: LogEntry) {
        let at = self.earlier_s + self.began().elapsed().as_secs_f64();
        let line = serde_json::to_string(&LogLine { at, entry }).expect("entries have string keys");
        // A full disk stops the run at its next step, which says so.
        let _ = (&self.file).write_all((line + "\n").as_bytes());
    }
}

impl Observer for RunLog {
    fn observe(&self, event: &Event) {
        LogEntry::of(event).into_iter().for_each(|entry| self.keep(entry));
        self.host.relay(event);
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        let asked = Instant::now();
        let answer = self.host.consult(question);
        *self.began() += asked.elapsed();
        answer
    }
}

impl Drop for RunLog {
    fn drop(&mut self) {
        self.keep(LogEntry::Ended);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_and_a_later_version_cost_only_themselves() {
        let runs = tempfile::tempdir().unwrap();
        let record = RunRecord::start(runs.path(), "job").unwrap();
        let kept = r#"{"at":0,"event":"began","version":2}
{"at":1,"event":"notice","text":"of a later release"}
{"at":0,"event":"began","version":1}
{"at":60,"event":"notice","text":"before the kill"}
{"at":61,"event":"noti"#;
        fs::write(record.path().join(FILE), kept).unwrap();
        RunLog::tap(&record, &Host::silent()).unwrap().notice("after it");

        let notice = |line: LogLine| match line.entry {
            LogEntry::Notice { text } => Some((line.at >= 60.0, text)),
            _ => None,
        };
        let notices: Vec<_> = read(record.path()).into_iter().filter_map(notice).collect();
        assert_eq!(notices, [(true, "before the kill".into()), (true, "after it".into())]);
    }
}
