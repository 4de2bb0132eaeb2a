//! What a project that exists is held to, by `check` and by the crew alike.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use devcrew_common::text::regex;
use devcrew_sandbox::{CopyPool, Limits, Project, Sandbox};
use regex::Regex;

use super::Requirement;
use super::change::{defines, main_language};
use crate::event::Host;
use crate::verify::examples::{
    CallExample, CommandExample, {self},
};
use crate::verify::{AcceptanceCriteria, CheckReport, Language, check_project, mutation, suites};

/// Checks the project in a folder as it is, with no model.
pub struct ProjectCheck<'a> {
    /// Empty if there is none.
    pub requirement: &'a str,
    pub checks: &'a [String],
    pub test_command: Option<&'a str>,
    pub limits: Limits,
}

impl ProjectCheck<'_> {
    pub fn run(&self, folder: &Path, host: &Host) -> Result<CheckReport> {
        let project = Project::survey(folder, host)?;
        let language = main_language(&project.files);
        let requirement = Some(self.requirement).filter(|text| !text.is_empty());
        let requirement =
            requirement.map(|text| Requirement::in_language(text, language)).transpose()?;
        let evidence = AcceptanceCriteria {
            checks: self.checks.into(),
            ..evidence_for(&project, &[], requirement.as_ref(), self.test_command)
        };
        if self.test_command.is_none()
            && let Some(command) = suites::unrun_make_target(&project, &evidence.suites)
        {
            host.notice(format!(
                "`{command}` is not run, as it likely repeats the suites that are; if it does more, \
                 set it as `test_command`"
            ));
        }
        check_project(
            &CopyPool::new(project, limits_for(language, self.limits), Sandbox::new)?,
            &evidence,
            host,
        )
    }
}

/// `limits`, with time to compile.
pub fn limits_for(language: &Language, limits: Limits) -> Limits {
    Limits { time: limits.time + Duration::from_secs(language.compile_seconds), ..limits }
}

/// The project's suites, and the requirement's examples. `planned` are the files that may change.
pub(super) fn evidence_for(
    project: &Project,
    planned: &[&str],
    requirement: Option<&Requirement>,
    test_command: Option<&str>,
) -> AcceptanceCriteria {
    let suites = suites::discover(project, planned, test_command);
    let mut evidence = AcceptanceCriteria { suites, ..AcceptanceCriteria::default() };
    let Some(Requirement { text, language, .. }) = requirement else { return evidence };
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
                project.read(path).is_some_and(|text| text.contains(name) && defines(&text, name))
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
