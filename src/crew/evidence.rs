//! Gathers what a run's files are held to.

use std::time::Duration;

use anyhow::Result;

use super::bench::Bench;
use super::change;
use super::keeper::Keeper;
use crate::event::{Event, Host};
use crate::verify::examples::{self, Command, Expected};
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
    if !plan.is_change() {
        evidence.commands = plan.stated_commands(requirement);
        let planned = plan.run.clone().filter(|_| plan.typed_run.is_some());
        evidence.commands.extend(planned.map(|line| Command { line, expected: Expected::Works }));
        return Ok(evidence);
    }

    let (project, workspace) = (&bench.stage.project, &keeper.project);
    let languages = plan.sources.iter().filter_map(|source| Language::for_path(&source.path));
    evidence.suite =
        languages.chain([requirement.language]).find(|it| it.has_suite_in(project, workspace));
    evidence.commands = requirement.commands(|file| {
        let is_there = |path: &str| workspace.is_file(path) || plan.source(path).is_some();
        let file = file.map_or(Some(""), |file| is_there(file).then_some(file))?;
        let start = requirement.language.run_command(file, "{name}");
        // Only a new project's name and entry are known.
        (!start.contains("{name}") && !start.contains("''")).then_some(start)
    });
    for name in evidence.calls.iter().filter_map(|call| call.function.as_ref()) {
        let defines =
            |path: &&String| workspace.read(path).is_ok_and(|text| change::defines(&text, name));
        let planned = evidence.modules.iter().find(defines);
        let home =
            planned.or_else(|| project.files.iter().filter(is_module).find(defines)).cloned();
        evidence.modules.extend(home);
    }
    evidence.modules.dedup();
    take_stock(evidence, bench, host)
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
    let before = run(&Evidence { suite: evidence.suite, ..Evidence::default() }, &planned, host)?;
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
    for command in std::mem::take(&mut evidence.commands) {
        let alone = Evidence { commands: vec![command.clone()], ..Evidence::default() };
        if run(&alone, &planned[..planned.len().min(1)], &host.muted())?.passes(Kind::Command) == 0
        {
            evidence.commands.push(command);
        }
    }
    Ok(evidence)
}
