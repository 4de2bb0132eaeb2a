//! All that a record tells of its run, in the one form that every report is drawn from.

mod files;
mod findings;
mod timeline;

use anyhow::{Context, Result};
use devcrew_common::TokenUsage;
use devcrew_common::text::local_time;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::files::ReportFile;
use self::findings::ReviewSection;
pub use self::timeline::{TimelineAction, TimelineSpan, TokenCost};
use super::state::RunState;
use super::state::log::{
    LogEntry, LogLine, {self},
};
use super::{RunRecord, StoredRun};
use crate::outcome::{CheckSubject, CheckSummary, CrewSummary, Verdict};

#[derive(Serialize, Deserialize)]
pub struct RunReport {
    pub id: String,
    pub started: String,
    pub status: String,
    pub reason: Option<String>,
    pub crew: String,
    pub goal: String,
    pub model: String,
    pub folder: String,
    pub plan: Option<String>,
    pub results: Vec<TaskResult>,
    pub timeline: Vec<TimelineSpan>,
    /// How long the timeline is.
    pub seconds: f64,
    pub files: Vec<ReportFile>,
    /// What the run did, or would do, to files that were there before it.
    pub diff: String,
    pub checks: Vec<TimelineAction>,
    /// Examples that were not run, each with the reason.
    pub unchecked: Vec<String>,
    /// `None` if the run was not one to be reviewed.
    pub review: Option<ReviewSection>,
    pub costs: Vec<TokenCost>,
    pub usage: TokenUsage,
    /// What the record lacks, in sentences.
    pub gaps: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TaskResult {
    pub task: String,
    pub verdict: Verdict,
    pub text: String,
}

/// The part of an outcome that nothing else in the record has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredOutcome {
    reason: Option<String>,
    model: Option<String>,
    files: Vec<String>,
    unchecked: Vec<String>,
    usage: Option<TokenUsage>,
    /// Absent where the plan and its files are all that the crew does.
    crew: Option<CrewSummary>,
}

impl StoredRun {
    /// A part of the record that cannot be read is named among the gaps. Secrets are masked.
    pub fn report(&self) -> Result<RunReport> {
        let (record, mut gaps) = (self.record()?, Vec::new());
        let state = or_gap(RunState::of(&record), &mut gaps);
        let ending: Option<StoredOutcome> = or_gap(record.get("outcome"), &mut gaps);
        let lines = log::read(record.path());
        if lines.is_empty() {
            gaps.push("This run was kept with no timeline, and no output of checks.".into());
        }
        let plan = state.plan.clone().or_else(|| or_gap(record.get("plan"), &mut gaps));
        let plan = plan.map(|plan| plan.to_string());

        let has_results = ending.as_ref().is_none_or(|it| it.crew.is_some());
        let results = (state.outputs.iter())
            .filter(|it| has_results && !it.text.is_empty() && Some(&it.text) != plan.as_ref())
            .map(|it| TaskResult {
                task: it.task.clone(),
                verdict: it.verdict,
                text: it.text.clone(),
            });
        let checks = or_gap(checks(&record, &state, &lines, ending.is_some()), &mut gaps);
        let is_whole = ending.as_ref().is_some_and(|ending| {
            ending.crew.iter().flat_map(|it| &it.tasks).all(|task| task.verdict.is_some())
        });
        let ending = ending.unwrap_or_default();
        let (files, diff) = or_gap(files::of(self, &record, &state, &ending.files), &mut gaps);
        let timeline = timeline::spans(&lines);
        let report = RunReport {
            id: self.id.clone(),
            started: local_time(self.started),
            status: self.status.to_string(),
            reason: ending.reason,
            crew: self.spec.crew_name().into(),
            goal: self.spec.requirement.clone(),
            model: ending.model.unwrap_or_else(|| self.spec.model.clone()),
            folder: self.spec.folder.to_string_lossy().into(),
            results: results.collect(),
            plan,
            seconds: lines.last().map_or(0.0, |line| line.at),
            costs: timeline::costs(&timeline, &state),
            timeline,
            files,
            diff,
            checks,
            unchecked: ending.unchecked,
            review: or_gap(findings::of(&record, &state, is_whole), &mut gaps),
            usage: ending.usage.unwrap_or(state.usage),
            gaps,
        };
        record.masker.mask_fields(report).context("the run's record is damaged")
    }
}

fn or_gap<T: Default>(part: Result<T>, gaps: &mut Vec<String>) -> T {
    part.inspect_err(|error| gaps.push(format!("Left out: {error:#}."))).unwrap_or_default()
}

/// Those that the verdict rests on; or, of a run that has none, each as it last went.
fn checks(
    record: &RunRecord,
    state: &RunState,
    lines: &[LogLine],
    has_ended: bool,
) -> Result<Vec<TimelineAction>> {
    let logged = lines.iter().filter_map(|line| match &line.entry {
        LogEntry::Checked { check, output } => Some((check, output)),
        _ => None,
    });
    let checks: Vec<CheckSummary> = if has_ended {
        record.get("checks")?.unwrap_or_default()
    } else {
        let all = state.outputs.iter().flat_map(|it| &it.checks);
        let identified = all.chain(logged.clone().map(|(check, _)| check)).map(|check| {
            let file =
                if let CheckSubject::Syntax { file } = &check.subject { &**file } else { "" };
            ((file, &check.command), check.clone())
        });
        identified.collect::<IndexMap<_, _>>().into_values().collect()
    };
    let with_output = |check: &CheckSummary| {
        // The log has it masked, unless an earlier release wrote that.
        let masked = record.masker.mask_fields(check.clone()).ok();
        let last =
            logged.clone().rfind(|(other, _)| *other == check || Some(*other) == masked.as_ref());
        TimelineAction::of_check(check, last.map_or("", |(_, output)| output))
    };
    Ok(checks.iter().map(with_output).collect())
}
