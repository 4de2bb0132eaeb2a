//! Who worked when, on what, and at what speed.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::crew::run::keeper::State;
use crate::crew::run::log::{Entry, Line};
use crate::event::{CheckSummary, Usage};

/// One agent's piece of work, with the checks that followed it.
#[derive(Default, Serialize, Deserialize)]
pub struct Span {
    pub role: String,
    /// Counts the roles in the order in which they came.
    pub lane: usize,
    pub activity: String,
    pub start: f64,
    pub seconds: f64,
    pub deeds: Vec<Deed>,
    #[serde(skip)]
    usage: Usage,
}

/// A check, the use of a tool, or a notice.
#[derive(Serialize, Deserialize)]
pub struct Deed {
    pub about: String,
    /// `None` for a notice.
    pub passed: Option<bool>,
    pub output: String,
}

impl Deed {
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
pub struct Cost {
    pub label: String,
    pub lane: usize,
    /// Tokens written in a second.
    pub speed: f64,
    pub usage: Usage,
}

pub fn spans(lines: &[Line]) -> Vec<Span> {
    let (mut spans, mut roles) = (Vec::<Span>::new(), IndexSet::new());
    for Line { at, entry } in lines {
        spans.last_mut().into_iter().for_each(|span| span.seconds = at - span.start);
        let opened = match entry {
            Entry::Agent { role, activity } => Some((&**role, &**activity)),
            Entry::Began { .. } if spans.is_empty() => Some(("Crew", "starting")),
            Entry::Began { .. } => Some(("Crew", "resuming")),
            _ => None,
        };
        if let Some((role, activity)) = opened {
            // A start in which nothing happened is not worth a row.
            spans.pop_if(|it| it.lane == 0 && it.deeds.is_empty() && it.seconds < 1.0);
            let (lane, role, activity) = (roles.insert_full(role).0, role.into(), activity.into());
            spans.push(Span { role, lane, activity, start: *at, ..Span::default() });
        }
        let Some(span) = spans.last_mut() else { continue };
        match entry {
            Entry::Replied { usage } => span.usage += *usage,
            Entry::Notice { text } => span.deeds.push(Deed::of_notice(text)),
            Entry::Checked { check, output } => span.deeds.push(Deed::of_check(check, output)),
            Entry::Tool { name, subject, succeeded } => {
                span.deeds.push(Deed::of_tool(name, subject, *succeeded));
            }
            Entry::Began { .. } | Entry::Agent { .. } | Entry::Ended => {}
        }
    }
    spans
}

/// Of each span; or of each task, where the record has no timeline.
pub fn costs(spans: &[Span], state: &State) -> Vec<Cost> {
    let cost = |label, lane, usage: Usage| {
        let speed = usage.generated_tokens as f64 / usage.decode_s;
        let speed = if speed.is_finite() { speed } else { 0.0 };
        (usage.prompt_tokens > 0).then_some(Cost { label, lane, speed, usage })
    };
    if spans.is_empty() {
        return state.outputs.iter().filter_map(|it| cost(it.task.clone(), 1, it.usage)).collect();
    }
    let of_span = |it: &Span| cost(format!("{}: {}", it.role, it.activity), it.lane, it.usage);
    spans.iter().filter_map(of_span).collect()
}
