//! Gathers what a run's files are held to.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::bench::Bench;
use crate::crew::plan::{Plan, PlannedFile};
use crate::crew::requirement::Requirement;
use crate::crew::run::store::RunStore;
use crate::crew::{Job, change, check};
use crate::event::{Event, Host};
use crate::verify::examples::{
    CallExample, CommandExample, ExpectedOutput, {self},
};
use crate::verify::{AcceptanceCriteria, Baseline, CheckKind, CheckReport, CheckRequest, Language};

const DESCRIBES: &str = "it held before the change and says neither `should` nor `must`, so it is taken as a description";

pub fn gather(
    bench: &Bench,
    job: &Job,
    checks: Vec<String>,
    run_store: &RunStore,
    host: &Host,
) -> Result<AcceptanceCriteria> {
    let Bench { plan, requirement, copies, .. } = bench;
    let mut evidence = if plan.is_change() {
        let planned: Vec<_> = plan.sources.iter().map(|source| source.path.as_str()).collect();
        let test_command = job.test_command.as_deref();
        let mut evidence =
            check::evidence_for(&copies.project, &planned, Some(requirement), test_command);
        evidence.baseline = Some(baseline(&evidence, bench, host)?);
        drop_descriptions(&mut evidence, bench, host)?;
        evidence
    } else {
        of_new_project(plan, requirement)
    };
    evidence.checks = checks;
    evidence.probes = examples::probes(&evidence.calls);
    evidence.uninstalled = plan.packages.clone().zip(run_store.state.package_advice.clone());
    Ok(evidence)
}

fn of_new_project(plan: &Plan, requirement: &Requirement) -> AcceptanceCriteria {
    let is_module = |path: &String| {
        Language::for_path(path)
            .is_some_and(|it| it.name == requirement.language.name && !it.is_test_file(path))
    };
    let (mut calls, mut commands) =
        (examples::calls(&requirement.text), plan.stated_commands(requirement));
    let mut unchecked = examples::unread(&requirement.text, &calls, &commands);
    unchecked.extend(sift(&mut calls, plan, requirement));
    let planned = plan.run.clone().filter(|_| plan.typed_run.is_some());
    commands.extend(planned.map(|line| CommandExample {
        line,
        expected: ExpectedOutput::Works,
        ..CommandExample::default()
    }));
    let modules = plan.sources.iter().map(|source| source.path.clone()).filter(is_module).collect();
    AcceptanceCriteria { calls, commands, unchecked, modules, ..AcceptanceCriteria::default() }
}

/// Keeps "F(0) = 0" and a transcript of the program's own prompt from binding a new project.
/// Returns what is then not checked.
pub fn sift(calls: &mut Vec<CallExample>, plan: &Plan, requirement: &Requirement) -> Vec<String> {
    let planned: Vec<_> = plan.sources.iter().flat_map(PlannedFile::names).collect();
    let has_class = requirement.text.contains("class ")
        || plan.sources.iter().flat_map(|it| &it.signatures).any(|it| it.starts_with("class "));
    let uses_plan =
        |call: &CallExample| planned.iter().any(|name| call.code.contains(&format!("{name}(")));
    let is_library = requirement.is_library();
    let mut unchecked = Vec::new();
    if !is_library && !calls.iter().any(|call| call.function.is_none() && uses_plan(call)) {
        let typed = calls.extract_if(.., |call| call.function.is_none());
        unchecked
            .extend(typed.map(|it| examples::unchecked(&it.code, "it calls nothing in the plan")));
    }
    for call in calls {
        let Some(name) = &call.function else { continue };
        let is_wanted = planned.contains(&&**name) || (is_library && name.len() > 1);
        call.is_optional = !is_wanted || (has_class && !requirement.text.contains("function"));
    }
    unchecked
}

fn try_as_it_is(
    evidence: &AcceptanceCriteria,
    planned: &[&str],
    bench: &Bench,
    host: &Host,
) -> Result<CheckReport> {
    let Bench { copies, originals: files, .. } = *bench;
    CheckRequest { copies, evidence, files, planned, time: Duration::MAX, host }.run()
}

/// What fails already, and how long the tests take.
fn baseline(evidence: &AcceptanceCriteria, bench: &Bench, host: &Host) -> Result<Baseline> {
    host.emit(Event::Agent {
        role: "Checks".into(),
        activity: "trying the project as it is".into(),
    });
    let planned: Vec<_> = bench.originals.keys().map(String::as_str).collect();
    let suites =
        &AcceptanceCriteria { suites: evidence.suites.clone(), ..AcceptanceCriteria::default() };
    let began = Instant::now();
    let mut report = try_as_it_is(suites, &planned, bench, host)?;
    // A syntax check that fails keeps the suites from running, and they may well pass.
    if report.faults().any(|check| check.kind == CheckKind::Syntax) {
        report.checks.extend(try_as_it_is(suites, &[], bench, host)?.checks);
    }
    let baseline = Baseline::new(report, began.elapsed());
    Ok(if change::is_to_mend_checks(&bench.requirement.text) {
        baseline.with_failures_as_passes()
    } else {
        baseline
    })
}

/// "f(2) returns 5" may be the complaint, and not the wish.
fn drop_descriptions(evidence: &mut AcceptanceCriteria, bench: &Bench, host: &Host) -> Result<()> {
    let AcceptanceCriteria { calls, commands, modules, language, unchecked, .. } = evidence;
    let passes = |alone: AcceptanceCriteria| {
        let alone = AcceptanceCriteria { modules: modules.clone(), language: *language, ..alone };
        try_as_it_is(&alone, &[], bench, &host.muted())
    };
    for call in std::mem::take(calls) {
        let alone =
            AcceptanceCriteria { calls: vec![call.clone()], ..AcceptanceCriteria::default() };
        if call.is_wish || call.function.is_none() || passes(alone)?.passes(CheckKind::Calls) == 0 {
            calls.push(call);
        } else {
            unchecked.push(examples::unchecked(&call.code, DESCRIBES));
        }
    }
    for command in commands.iter_mut().filter(|it| it.expected.is_stated() && !it.is_wish) {
        let alone =
            AcceptanceCriteria { commands: vec![command.clone()], ..AcceptanceCriteria::default() };
        if passes(alone)?.passes(CheckKind::Command) > 0 {
            // It still runs, since a later one may build on it.
            command.expected = ExpectedOutput::Survives;
            unchecked.push(examples::unchecked(&command.typed, DESCRIBES));
        }
    }
    Ok(())
}
