//! What the answer to a task is held to, and trying one against that.

use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_sandbox::Files;

use crate::crew::build::evidence;
use crate::crew::build::layout::Layout;
use crate::crew::definition::{Task, TextOptions};
use crate::crew::plan::{Plan, PlannedFile};
use crate::crew::requirement::Requirement;
use crate::crew::run::Run;
use crate::crew::run_spec::RunMode;
use crate::crew::state::output::RegressionChecks;
use crate::event::Host;
use crate::search::{Checker, time_for_candidates};
use crate::tools::ProjectReader;
use crate::verify::examples::{
    CommandExample, {self},
};
use crate::verify::{AcceptanceCriteria, CheckReport, CheckRequest, Language, formats};

/// What a program that a task writes is called, where it must have a name.
const PROGRAM: &str = "app";

pub struct AnswerChecker<'a, 'm> {
    run: &'a Run<'m>,
    /// Where the answer is saved, if it is.
    path: Option<String>,
    evidence: AcceptanceCriteria,
    /// Files that earlier tasks had checked, which are checked again.
    promised: Files,
    /// The text that every figure must come from, if they must.
    sources: Option<String>,
    /// What the task's file needs beside it to be built.
    pub manifests: Files,
}

/// A text, and the other files that go with it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Answer {
    pub text: String,
    pub files: Files,
}

/// An answer, the files that it would write, and what came of checking them.
#[derive(Clone, Default)]
pub struct CheckedAnswer {
    pub text: String,
    pub files: Files,
    pub report: CheckReport,
    pub took: Duration,
}

impl<'a, 'm> AnswerChecker<'a, 'm> {
    /// `output` is the file that the task writes. Examples and commands are of the whole, so
    /// they wait until it `is_whole`: for its last step.
    pub fn new(
        run: &'a Run<'m>,
        task: &Task,
        text_options: &TextOptions,
        output: Option<&str>,
        is_whole: bool,
        prompt: &str,
    ) -> Result<Self> {
        let path = output.filter(|path| !formats::is_prose(path));
        let checks = if is_whole { run.commands_of(task) } else { Vec::new() };
        let (mut evidence, mut promised, mut manifests) = (
            AcceptanceCriteria { checks, ..AcceptanceCriteria::default() },
            Files::new(),
            Files::new(),
        );
        if let Some((path, language)) =
            path.and_then(|path| Some((path, Language::for_path(path)?)))
        {
            let line = language.run_command(path, PROGRAM);
            if text_options.meets_examples && is_whole {
                evidence.modules.push(path.into());
                evidence.commands =
                    examples::commands(&run.job.spec.requirement, language, |file| {
                        file.is_none_or(|it| it == path).then(|| line.clone())
                    });
            }
            if text_options.must_start {
                evidence
                    .commands
                    .push(CommandExample { line: line.clone(), ..CommandExample::default() });
            }
            if language.compile_seconds > 0 && run.job.spec.verb == RunMode::Build {
                let sources = vec![PlannedFile { path: path.into(), ..PlannedFile::default() }];
                let plan = Plan {
                    sources,
                    name: PROGRAM.into(),
                    entry: path.into(),
                    run: Some(line),
                    ..Plan::default()
                };
                manifests = Layout {
                    plan: &plan,
                    requirement: &Requirement::in_language(PROGRAM, language)?,
                }
                .manifests()?;
                manifests.retain(|path, _| run.folder.read(path).is_err());
            }
        }
        if path.is_some() || !evidence.checks.is_empty() {
            let outputs = run.folder.store.borrow().state.outputs.clone();
            for RegressionChecks { files, commands, modules } in
                outputs.into_iter().map(|it| it.regression_checks)
            {
                promised.extend(
                    files
                        .into_keys()
                        .filter_map(|path| Some((path.clone(), run.folder.read(&path).ok()?))),
                );
                add_new(&mut evidence.checks, commands);
                add_new(&mut evidence.modules, modules);
            }
        }
        let goal = &run.job.spec.requirement;
        if !evidence.modules.is_empty() && !goal.is_empty() {
            evidence.calls = examples::calls(goal);
            evidence.unchecked = evidence::sift(
                &mut evidence.calls,
                &Plan::default(),
                &Requirement::in_language(goal, run.job.language)?,
            );
        }
        Ok(Self {
            run,
            path: output.map(Into::into),
            evidence,
            promised,
            manifests,
            sources: text_options.is_grounded.then(|| prompt.into()),
        })
    }

    /// Gives each command `time`, if that is less than the user's limit.
    pub fn weigh(
        &self,
        Answer { text, mut files }: Answer,
        time: Duration,
        host: &Host,
    ) -> Result<CheckedAnswer> {
        files.extend(self.path.clone().map(|path| (path, format!("{}\n", text.trim_end()))));
        let (began, all) = (Instant::now(), self.with_promised(&files));
        // The task's own first, since the first decides the language.
        let others = self.promised.keys().filter(|path| !files.contains_key(*path));
        let planned: Vec<_> = files
            .keys()
            .chain(others)
            .map(String::as_str)
            .filter(|it| Language::for_path(it).is_some())
            .collect();
        let mut report = CheckReport::default();
        if !planned.is_empty() || !self.evidence.checks.is_empty() {
            let copies = &self.run.folder.copies.borrow();
            report = CheckRequest {
                copies,
                evidence: &self.evidence,
                files: &all,
                planned: &planned,
                time,
                host,
            }
            .run()?;
        }
        let read =
            |path: &str| files.get(path).cloned().or_else(|| self.run.folder.read(path).ok());
        let own = files.iter().filter(|(path, _)| !self.manifests.contains_key(*path));
        let forms = own.filter_map(|(path, text)| formats::check_form(path, text, &read));
        for check in forms.chain(self.sources.as_ref().map(|it| formats::check_figures(&text, it)))
        {
            check.announce(host);
            report.checks.push(check);
        }
        Ok(CheckedAnswer { text, files, report, took: began.elapsed() })
    }

    /// What later tasks must keep working, once `draft` has passed.
    pub fn regression_checks(&self, draft: &CheckedAnswer) -> RegressionChecks {
        let mut files = self.with_promised(&draft.files);
        files.retain(|path, _| !formats::is_prose(path) || !self.evidence.checks.is_empty());
        RegressionChecks::new(&files, self.evidence.checks.clone(), self.evidence.modules.clone())
    }

    fn with_promised(&self, files: &Files) -> Files {
        self.promised.clone().into_iter().chain(files.clone()).collect()
    }
}

impl Checker for &AnswerChecker<'_, '_> {
    type Candidate = Answer;
    type Attempt = CheckedAnswer;

    fn screen(
        &self,
        answers: &[Answer],
        best: &CheckedAnswer,
        host: &Host,
    ) -> Result<Vec<CheckedAnswer>> {
        let limit = self.run.folder.copies.borrow().limits.time;
        let time = time_for_candidates(best.took, limit, self.run.job.language);
        answers.iter().map(|answer| self.weigh(answer.clone(), time, host)).collect()
    }

    fn check(
        &self,
        CheckedAnswer { text, files, .. }: CheckedAnswer,
        host: &Host,
    ) -> Result<CheckedAnswer> {
        self.weigh(Answer { text, files }, Duration::MAX, host)
    }

    fn score(&self, attempt: &CheckedAnswer) -> impl Ord {
        attempt.report.rank()
    }

    fn is_solved(&self, attempt: &CheckedAnswer) -> bool {
        attempt.report.faults().next().is_none()
    }
}

fn add_new(list: &mut Vec<String>, more: Vec<String>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
