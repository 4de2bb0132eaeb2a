//! A run's findings, each among the lines that the reviewer saw.

use anyhow::Result;
use devcrew_sandbox::holds_secrets;
use serde::{Deserialize, Serialize};

use crate::crew::RunRecord;
use crate::crew::state::RunState;
use crate::crew::state::output::TaskOutput;
use crate::outcome::Verdict;
use crate::review::{Finding, SkippedFile};

/// Before and after a finding's own.
const LINES_AROUND: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct ReviewSection {
    pub findings: Vec<FindingInContext>,
    /// That it did not run, is incomplete or found nothing.
    pub remark: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FindingInContext {
    pub finding: Finding,
    /// With their numbers. Only the quote, if the record has no text that it fits.
    pub lines: Vec<(usize, String)>,
}

/// `is_whole` says whether the run came to the end of all its tasks.
pub fn of(record: &RunRecord, state: &RunState, is_whole: bool) -> Result<Option<ReviewSection>> {
    #[derive(Deserialize)]
    struct Stored {
        findings: Vec<Finding>,
        #[serde(default)]
        skipped: Vec<SkippedFile>,
    }
    // What is stored may be of an attempt that was given up since.
    let is_missing = state.plan.is_some() && state.findings.is_none();
    let stored = record.get::<Stored>("review")?.filter(|_| !is_missing);
    let audits: Vec<_> = state.outputs.iter().filter(|it| it.findings.is_some()).collect();
    if stored.is_none() && audits.is_empty() {
        let remark = Some("The review did not run.".into());
        return Ok(is_missing.then_some(ReviewSection { findings: Vec::new(), remark }));
    }

    let skipped = stored.iter().flat_map(|it| &it.skipped).filter(|it| it.is_gap);
    let mut gaps: Vec<_> = skipped.map(|it| format!("{}: {}", it.path, it.reason)).collect();
    if gaps.is_empty() && state.findings.as_ref().is_some_and(|(_, is_complete)| !is_complete) {
        gaps.push("some code was not reviewed".into());
    }
    // An earlier release kept only the verdict.
    let gap_of = |it: &&TaskOutput| {
        it.review_gap.clone().or(it.reason.clone().filter(|_| it.verdict == Verdict::Unverified))
    };
    gaps.extend(audits.iter().filter_map(gap_of));
    gaps.extend(is_missing.then(|| "the planned files were not reviewed".into()));
    gaps.extend((!is_whole && !audits.is_empty()).then(|| "the run stopped before its end".into()));

    let audited = audits.iter().flat_map(|it| it.findings.iter().flatten());
    let findings = stored.iter().flat_map(|it| &it.findings).chain(audited);
    let findings: Vec<_> = findings.map(|finding| place(finding, state)).collect();
    let remark = match gaps.is_empty() {
        true => findings.is_empty().then(|| "None.".into()),
        false => Some(format!("The review is incomplete: {}.", gaps.join("; "))),
    };
    Ok(Some(ReviewSection { findings, remark }))
}

/// A revision may have changed the file since, so each of its versions is tried.
fn place(finding: &Finding, state: &RunState) -> FindingInContext {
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
    FindingInContext { finding: finding.clone(), lines }
}
