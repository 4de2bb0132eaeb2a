//! Who worked when, on what, and at what speed.

use devcrew_common::TokenUsage;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::crew::state::RunState;
use crate::crew::state::log::{LogEntry, LogLine};
use crate::outcome::CheckSummary;

/// One agent's piece of work, with the checks that followed it.
#[derive(Default, Serialize, Deserialize)]
pub struct TimelineSpan {
    pub role: String,
    /// Counts the roles in the order in which they came.
    pub lane: usize,
    pub activity: String,
    pub start: f64,
    pub seconds: f64,
    pub actions: Vec<TimelineAction>,
    #[serde(skip)]
    usage: TokenUsage,
}

/// A check, the use of a tool, or a notice.
#[derive(Serialize, Deserialize)]
pub struct TimelineAction {
    pub about: String,
    /// `None` for a notice.
    pub passed: Option<bool>,
    pub output: String,
}

impl TimelineAction {
    pub fn of_check(check: &CheckSummary, output: &str) -> Self {
        Self {
            about: check.to_string(),
            passed: Some(check.passed),
            output: output.trim_end().into(),
        }
    }

    pub fn of_tool(name: &str, subject: &str, succeeded: bool) -> Self {
        Self { about: format!("{name} {subject}"), passed: Some(succeeded), output: String::new() }
    }

    pub fn of_notice(text: &str) -> Self {
        Self { about: text.into(), passed: None, output: String::new() }
    }
}

/// What the model spent on one piece of work.
#[derive(Serialize, Deserialize)]
pub struct TokenCost {
    pub label: String,
    pub lane: usize,
    /// Tokens written in a second.
    pub speed: f64,
    pub usage: TokenUsage,
}

pub fn spans(lines: &[LogLine]) -> Vec<TimelineSpan> {
    let (mut spans, mut roles) = (Vec::<TimelineSpan>::new(), IndexSet::new());
    for LogLine { at, entry } in lines {
        spans.last_mut().into_iter().for_each(|span| span.seconds = at - span.start);
        let opened = match entry {
            LogEntry::Agent { role, activity } => Some((&**role, &**activity)),
            LogEntry::Began { .. } if spans.is_empty() => Some(("Crew", "starting")),
            LogEntry::Began { .. } => Some(("Crew", "resuming")),
            _ => None,
        };
        if let Some((role, activity)) = opened {
            // A start in which nothing happened is not worth a row.
            spans.pop_if(|it| it.lane == 0 && it.actions.is_empty() && it.seconds < 1.0);
            let (lane, role, activity) = (roles.insert_full(role).0, role.into(), activity.into());
            spans.push(TimelineSpan {
                role,
                lane,
                activity,
                start: *at,
                ..TimelineSpan::default()
            });
        }
        let Some(span) = spans.last_mut() else { continue };
        match entry {
            LogEntry::Replied { usage } => span.usage += *usage,
            LogEntry::Notice { text } => span.actions.push(TimelineAction::of_notice(text)),
            LogEntry::Checked { check, output } => {
                span.actions.push(TimelineAction::of_check(check, output))
            }
            LogEntry::Tool { name, subject, succeeded } => {
                span.actions.push(TimelineAction::of_tool(name, subject, *succeeded));
            }
            LogEntry::Began { .. } | LogEntry::Agent { .. } | LogEntry::Ended => {}
        }
    }
    spans
}

/// Of each span; or of each task, where the record has no timeline.
pub fn costs(spans: &[TimelineSpan], state: &RunState) -> Vec<TokenCost> {
    let cost = |label, lane, usage: TokenUsage| {
        let speed = usage.generated_tokens as f64 / usage.decode_s;
        let speed = if speed.is_finite() { speed } else { 0.0 };
        (usage.prompt_tokens > 0).then_some(TokenCost { label, lane, speed, usage })
    };
    if spans.is_empty() {
        return state.outputs.iter().filter_map(|it| cost(it.task.clone(), 1, it.usage)).collect();
    }
    let of_span =
        |it: &TimelineSpan| cost(format!("{}: {}", it.role, it.activity), it.lane, it.usage);
    spans.iter().filter_map(of_span).collect()
}
