//! Gathers what a run's files are held to.

use std::time::Duration;

use anyhow::Result;

use super::bench::Bench;
use crate::crew::change;
use crate::crew::plan::{Plan, Source};
use crate::crew::requirement::Requirement;
use crate::crew::run::keeper::Keeper;
use crate::event::{Event, Host};
use crate::verify::examples::{self, Call, Command, Expected};
use crate::verify::{Evidence, Kind, Language, Trial};

pub fn gather(bench: &Bench, checks: &[String], keeper: &Keeper, host: &Host) -> Result<Evidence> {
    let Bench { plan, requirement, .. } = bench;
    let is_module = |path: &&String| {
        Language::for_path(path)
            .is_some_and(|it| it.name == requirement.language.name && !it.is_test_file(path))
    };
    let mut evidence = Evidence {
        checks: checks.to_vec(),
        calls: examples::calls(&requirement.text),
        modules: plan
            .sources
            .iter()
            .map(|source| &source.path)
            .filter(is_module)
            .cloned()
            .collect(),
        uninstalled: plan.packages.clone().zip(keeper.state.package_advice.clone()),
        ..Evidence::default()
    };
    if !evidence.calls.is_empty() && !requirement.language.can_try_calls() {
        let language = &requirement.language.name;
        host.notice(format!(
            "examples of calls cannot be run in {language}, so they only guide the writer"
        ));
    }
    if !plan.is_change() {
        sift(&mut evidence.calls, plan, requirement);
        evidence.probes = examples::probes(&evidence.calls);
        evidence.commands = plan.stated_commands(requirement);
        let planned = plan.run.clone().filter(|_| plan.typed_run.is_some());
        evidence.commands.extend(planned.map(|line| Command { line, expected: Expected::Works }));
        return Ok(evidence);
    }

    let (project, workspace) = (&bench.stage.project, &keeper.project);
    let languages = plan.sources.iter().filter_map(|source| Language::for_path(&source.path));
    evidence.add_tests_of(project, languages.chain([requirement.language]));
    evidence.commands = requirement.commands(|file| {
        let is_there = |path: &str| workspace.is_file(path) || plan.source(path).is_some();
        let file = file.map_or(Some(""), |file| is_there(file).then_some(file))?;
        let start = requirement.language.run_command(file, "{name}");
        // Only a new project's name and entry are known.
        (!start.contains("{name}") && !start.contains("''")).then_some(start)
    });
    for call in &mut evidence.calls {
        let Some(name) = &call.function else { continue };
        let defines =
            |path: &&String| workspace.read(path).is_ok_and(|text| change::defines(&text, name));
        let planned = evidence.modules.iter().find(defines);
        let home =
            planned.or_else(|| project.files.iter().filter(is_module).find(defines)).cloned();
        // What is there already may be a method.
        call.is_optional = home.is_some();
        evidence.modules.extend(home);
    }
    evidence.modules.dedup();
    take_stock(evidence, bench, host)
}

/// Keeps "F(0) = 0" and a transcript of the program's own prompt from binding a new project.
pub fn sift(calls: &mut Vec<Call>, plan: &Plan, requirement: &Requirement) {
    let planned: Vec<_> = plan.sources.iter().flat_map(Source::names).collect();
    let has_class = requirement.text.contains("class ")
        || plan.sources.iter().flat_map(|it| &it.signatures).any(|it| it.starts_with("class "));
    let uses_plan =
        |call: &Call| planned.iter().any(|name| call.code.contains(&format!("{name}(")));
    let is_library = requirement.is_library();
    if !is_library && !calls.iter().any(|call| call.function.is_none() && uses_plan(call)) {
        calls.retain(|call| call.function.is_some());
    }
    for call in calls {
        let Some(name) = &call.function else { continue };
        let is_wanted = planned.contains(&&**name) || (is_library && name.len() > 1);
        call.is_optional = !is_wanted || (has_class && !requirement.text.contains("function"));
    }
}

/// Runs the project as it is, to learn what fails already, and which examples only describe it.
fn take_stock(mut evidence: Evidence, bench: &Bench, host: &Host) -> Result<Evidence> {
    host.emit(Event::Agent {
        role: "Checks".into(),
        activity: "trying the project as it is".into(),
    });
    let planned: Vec<_> = bench.originals.keys().map(String::as_str).collect();
    let run = |evidence: &Evidence, planned: &[&str], host: &Host| {
        Trial {
            stage: bench.stage,
            evidence,
            files: bench.originals,
            planned,
            time: Duration::MAX,
            host,
        }
        .run()
    };
    let before = run(
        &Evidence { suite: evidence.suite, tests: evidence.tests.clone(), ..Evidence::default() },
        &planned,
        host,
    )?;
    evidence.before = Some(before).filter(|_| !change::is_to_mend_checks(&bench.requirement.text));

    // "f(2) returns 5" may be the complaint, and not the wish.
    for call in std::mem::take(&mut evidence.calls) {
        let alone = Evidence {
            calls: vec![call.clone()],
            modules: evidence.modules.clone(),
            ..Evidence::default()
        };
        if call.is_wish
            || call.function.is_none()
            || run(&alone, &[], &host.muted())?.passes(Kind::Calls) == 0
        {
            evidence.calls.push(call);
        }
    }
    evidence.probes = examples::probes(&evidence.calls);
    let code = planned.iter().copied().find(|path| Language::for_path(path).is_some());
    for command in std::mem::take(&mut evidence.commands) {
        let alone = Evidence { commands: vec![command.clone()], ..Evidence::default() };
        if run(&alone, code.as_slice(), &host.muted())?.passes(Kind::Command) == 0 {
            evidence.commands.push(command);
        }
    }
    Ok(evidence)
}
