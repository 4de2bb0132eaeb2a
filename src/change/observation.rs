//! What a project is held to, and how it fares before it is changed.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_code::FileSymbols;
use devcrew_common::text::regex;
use devcrew_sandbox::{CopyPool, Files, Project};
use regex::Regex;

use crate::event::{Event, Host};
use crate::verify::examples::{self, CallExample, CommandExample, ExpectedOutput};
use crate::verify::{
    AcceptanceCriteria, Baseline, CheckKind, CheckReport, CheckRequest, Language, mutation, suites,
};

const DESCRIBES: &str = "it held before the change and says neither `should` nor `must`, so it is taken as a description";

/// Runs every check on the project as it is, and makes that the baseline of `criteria`.
pub fn observe(
    criteria: &mut AcceptanceCriteria,
    copies: &CopyPool,
    host: &Host,
) -> Result<(CheckReport, Duration)> {
    host.emit(Event::Agent {
        role: "Checks".into(),
        activity: "trying the project as it is".into(),
    });
    drop_descriptions(criteria, copies, host)?;
    let began = Instant::now();
    let report = try_as_it_is(criteria, &Files::new(), copies, host)?;
    criteria.baseline = Some(Baseline::new(report.clone(), began.elapsed()));
    Ok((report, began.elapsed()))
}

/// With the syntax of `files`, which are as the project has them.
pub fn try_as_it_is(
    evidence: &AcceptanceCriteria,
    files: &Files,
    copies: &CopyPool,
    host: &Host,
) -> Result<CheckReport> {
    let planned = &Vec::from_iter(files.keys().map(String::as_str));
    CheckRequest { copies, evidence, files, planned, time: Duration::MAX, host }.run()
}

/// "f(2) returns 5" may be the complaint, and not the wish.
fn drop_descriptions(
    evidence: &mut AcceptanceCriteria,
    copies: &CopyPool,
    host: &Host,
) -> Result<()> {
    let AcceptanceCriteria { calls, commands, modules, language, unchecked, .. } = evidence;
    let passes = |alone: AcceptanceCriteria| {
        let alone = AcceptanceCriteria { modules: modules.clone(), language: *language, ..alone };
        try_as_it_is(&alone, &Files::new(), copies, &host.muted())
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

/// The project's suites, and the requirement's examples. `planned` are the files that may change.
pub fn criteria_for(
    project: &Project,
    planned: &[&str],
    request: Option<(&str, &'static Language)>,
    test_command: Option<&str>,
) -> AcceptanceCriteria {
    let suites = suites::discover(project, planned, test_command);
    let mut evidence = AcceptanceCriteria { suites, ..AcceptanceCriteria::default() };
    let Some((text, language)) = request else { return evidence };
    let start = |file: Option<&str>| {
        let file = file.filter(|file| project.has(file) || planned.contains(file))?;
        Some(language.run_command(file, ""))
    };
    (evidence.calls, evidence.commands) =
        (examples::calls(text), examples::all_commands(text, language, start));
    evidence.unchecked = examples::unread(text, &evidence.calls, &evidence.commands);
    evidence.language = Some(language);
    for command in std::mem::take(&mut evidence.commands) {
        match with_build(command.clone(), project) {
            Some(command) => evidence.commands.push(command),
            None => evidence
                .unchecked
                .push(examples::unchecked(&command.typed, "it would run an old build")),
        }
    }
    evidence.modules = modules(&mut evidence.calls, project, planned, language);
    evidence
}

/// `None` for a command that would start a build product which we cannot bring up to date.
fn with_build(command: CommandExample, project: &Project) -> Option<CommandExample> {
    let mut words = command.line.split(' ').map(|word| word.trim_start_matches("./"));
    let is_product = |word: &str| !project.has(word) && project.root().join(word).is_file();
    let (program, script) = (words.next()?, words.next().unwrap_or_default());
    if command.line.starts_with("./") && !project.has(program) && project.has("Makefile") {
        return Some(CommandExample {
            line: format!("make -s >&2 && {}", command.line),
            ..command
        });
    }
    let is_stale = !program.contains("venv/") && is_product(program)
        || is_product(script) && Language::for_path(script).is_some();
    (!is_stale).then_some(command)
}

/// The files, all in one language, that offer what `calls` use.
fn modules(
    calls: &mut [CallExample],
    project: &Project,
    planned: &[&str],
    language: &Language,
) -> Vec<String> {
    static CALLED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[^\w.])(\w+)\("));
    let is_in = |path: &str, language: &Language| {
        Language::for_path(path).is_some_and(|it| it.name == language.name)
    };
    let mut sources: Vec<_> = project.files.iter().map(String::as_str).collect();
    sources.retain(|path| mutation::is_source(path));
    sources.sort_by_key(|path| {
        (!planned.contains(path), suites::is_auxiliary(path), !is_in(path, language))
    });

    let mut homes = Vec::new();
    for call in calls {
        for name in CALLED.captures_iter(&call.code).map(|found| found.extract::<1>().1[0]) {
            let home = sources.iter().find(|path| {
                let text = project.read(path).filter(|text| text.contains(name));
                text.and_then(|it| FileSymbols::of(path, &it))
                    .is_some_and(|it| it.named(name).next().is_some())
            });
            // What is there already may be a method.
            call.is_optional |= home.is_some() && call.function.as_deref() == Some(name);
            homes.extend(home.copied());
        }
    }
    let language = homes.first().and_then(|path| Language::for_path(path)).unwrap_or(language);
    let all = planned.iter().copied().filter(|path| mutation::is_source(path)).chain(homes);
    let modules: indexmap::IndexSet<_> = all.filter(|path| is_in(path, language)).collect();
    modules.into_iter().map(Into::into).collect()
}
