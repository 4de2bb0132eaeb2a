//! From what each task yielded to how the run ended.

use devcrew_common::text::counted;
use indexmap::{IndexMap, IndexSet};

use super::{HaltReason, Run};
use crate::crew::state::RunState;
use crate::crew::state::output::{FileDigests, TaskOutput};
use crate::outcome::{CheckSubject, CheckSummary, CrewSummary, Outcome, TaskSummary, Verdict};

pub fn of(run: &Run, halt: HaltReason) -> Outcome {
    let store = run.folder.store.borrow();
    let (state, outputs, is_plain) = (&store.state, &store.state.outputs, run.crew.only_builds());
    let planned = run
        .crew
        .plan_tasks()
        .and_then(|tasks| outputs.iter().find(|it| it.task == tasks.files.name));
    // A check that ran again is given as it ended, and a failure that was mended is none.
    let mut checks = IndexMap::new();
    for output in outputs {
        checks.extend(output.checks.iter().map(|check| (identity(output, check), check.clone())));
    }
    let stands = |output: &&TaskOutput| {
        let mut failed = output.checks.iter().filter(|check| !check.passed).peekable();
        failed.peek().is_none() || failed.any(|check| !checks[&identity(output, check)].passed)
    };
    // The first of the worst. A plan's files speak for its tasks.
    let worst = planned
        .filter(|_| is_plain)
        .or_else(|| outputs.iter().rev().filter(stands).max_by_key(|it| it.verdict));
    let mut verdict = worst.map_or(Verdict::Done, |output| output.verdict);
    let fault = worst.and_then(|it| Some((&it.task, it.reason.as_ref()?)));
    let fault =
        fault.map(|(task, why)| if is_plain { why.clone() } else { format!("{task}: {why}") });
    let delivered = outputs.iter().filter(|it| !it.is_pending);
    let promised: FileDigests =
        delivered.flat_map(|it| it.regression_checks.files.clone()).collect();
    let now = run.folder.digests(promised.keys());
    let changed =
        promised.keys().find(|path| now.get(*path) != promised.get(*path) && verdict.is_good());
    let halt = halt.filter(|_| !is_plain || planned.is_none());
    let doubt = halt.or(changed.map(|path| format!("{path} was changed after it was checked")));
    if doubt.is_some() {
        verdict = verdict.max(Verdict::Unverified);
    }
    let reasons: Vec<_> = fault.into_iter().chain(doubt).collect();

    let summary = |name: &String| {
        let verdict = outputs.iter().filter(|it| it.task == *name).map(|it| it.verdict).max();
        let page = store.record.path().join(run.page_name(name));
        TaskSummary {
            name: name.clone(),
            verdict,
            page: verdict.map(|_| page.to_string_lossy().into()),
        }
    };
    let tasks = run.crew.tasks.iter().map(|task| summary(&task.name)).collect();
    let offered = planned.filter(|_| !store.delivers);
    let is_refused = offered.is_some_and(|it| it.halts) || outputs.iter().any(|it| it.is_pending);
    let mut files = match planned.filter(|_| is_plain) {
        Some(output) => output.paths().cloned().collect(),
        None => store.journal.written(),
    };
    let order: Vec<_> = state.plan.iter().flat_map(|plan| plan.labels()).collect();
    files.sort_by_key(|path| {
        order.iter().position(|it| it == path).filter(|_| is_plain).unwrap_or(usize::MAX)
    });
    let is_asked =
        offered.is_some() && is_plain || run.job.spec.holds_users_files() && !files.is_empty();
    let (models, has_missed) =
        (run.meter.names(), !verdict.is_good() && state.change.kind.is_some());
    Outcome {
        verdict,
        reason: (!reasons.is_empty()).then(|| reasons.join("; ")),
        crew: (!is_plain).then(|| CrewSummary { name: run.crew.name.clone(), tasks }),
        applied: (is_refused || is_asked).then_some(!is_refused),
        id: store.record.id(),
        model: if models.is_empty() { run.job.spec.model.clone() } else { models.join(", ") },
        folder: run.job.folder.path().to_string_lossy().into(),
        files,
        checks: checks.into_values().collect(),
        unchecked: IndexSet::<_>::from_iter(outputs.iter().flat_map(|it| it.unchecked.clone()))
            .into_iter()
            .collect(),
        failing_output: worst.and_then(|output| output.failing_output.clone()),
        looked_at: if has_missed { state.change.looked_at.clone() } else { Vec::new() },
        tried: if has_missed { tried(state) } else { Vec::new() },
        run: planned.and_then(|it| it.run.clone()),
        test: planned.and_then(|it| it.test.clone()),
        findings: state
            .findings
            .as_ref()
            .filter(|(_, is_complete)| *is_complete)
            .map(|(all, _)| all.len()),
        record: store.record.path().to_string_lossy().into(),
        usage: run.meter.usage(),
    }
}

/// How many candidates each place had.
fn tried(state: &RunState) -> Vec<String> {
    let mut counts = IndexMap::<_, usize>::new();
    let rounds = state.rounds.iter().filter(|it| !it.path.is_empty());
    rounds.for_each(|round| *counts.entry(&round.path).or_default() += round.candidates);
    counts
        .into_iter()
        .map(|(place, count)| format!("{} of {place}", counted(count, "version")))
        .collect()
}

/// The same for each run of one check.
fn identity<'a>(output: &'a TaskOutput, check: &'a CheckSummary) -> (&'a str, &'a str) {
    match &check.subject {
        CheckSubject::Syntax { file } => (file, &check.command),
        CheckSubject::Figures => (&output.task, ""),
        _ => ("", &check.command),
    }
}
