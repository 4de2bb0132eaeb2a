//! A run's findings, each among the lines that the reviewer saw.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::crew::Record;
use crate::crew::run::keeper::State;
use crate::review::Finding;
use crate::workspace::holds_secrets;

/// Before and after a finding's own.
const LINES_AROUND: usize = 3;

#[derive(Serialize)]
pub struct Placed {
    pub finding: Finding,
    /// With their numbers. Only the quote, if the record has no text that it fits.
    pub lines: Vec<(usize, String)>,
}

pub fn of(record: &Record, state: &State) -> Result<Option<Vec<Placed>>> {
    #[derive(Deserialize)]
    struct Review {
        findings: Vec<Finding>,
    }
    let reviewed = record.get::<Review>("review")?.map(|it| it.findings);
    let audited = state.outputs.iter().filter_map(|it| it.findings.clone());
    let reviews: Vec<_> = reviewed.into_iter().chain(audited).collect();
    let placed = reviews.iter().flatten().map(|finding| place(finding, state));
    Ok((!reviews.is_empty()).then(|| placed.collect()))
}

/// A revision may have changed the file since, so each of its versions is tried.
fn place(finding: &Finding, state: &State) -> Placed {
    let Finding { path, line, quote, .. } = finding;
    let rounds = state.rounds.iter().rev().filter(|it| it.path == *path).flat_map(|it| &it.text);
    let mut versions =
        state.drafts.get(path).into_iter().chain(rounds).chain(state.first_drafts.get(path));
    let fits = |text: &&String| {
        text.lines().nth(line.saturating_sub(1)).is_some_and(|it| it.trim().starts_with(quote))
    };
    let lines = match versions.find(fits).filter(|text| !holds_secrets(path, text.as_bytes())) {
        Some(text) => (1..)
            .zip(text.lines().map(String::from))
            .filter(|(number, _)| line.abs_diff(*number) <= LINES_AROUND)
            .collect(),
        None => vec![(*line, quote.clone())],
    };
    Placed { finding: finding.clone(), lines }
}
