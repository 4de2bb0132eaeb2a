//! Tries a set of files out. Commands run on a copy, so nothing that they create or change can
//! reach the project, or the next trial.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Job;
use super::plan::Plan;
use crate::event::{CheckSummary, Event, Host, Subject, Verdict};
use crate::verify::{self, Report};
use crate::workspace::{Ending, Limits, Sandbox, Workspace, abridge};

/// A program that is still running by now, such as a server, has started.
const START_UP: Duration = Duration::from_secs(3);
const MAX_CRASH_CHARS: usize = 1_200;

/// Texts by path.
pub type Files = BTreeMap<String, String>;

/// A temporary folder that holds some files and nothing else.
pub struct Copy {
    pub workspace: Workspace,
    pub sandbox: Sandbox,
    _folder: TempDir,
}

impl Copy {
    pub fn new(files: &Files, job: &Job, limits: Limits) -> Result<Self> {
        let folder = TempDir::with_prefix("devcrew-")
            .context("cannot make a temporary folder; check TMPDIR and free space")?;
        let workspace = Workspace::create(&folder.path().join("project"))?;
        for (path, text) in files {
            workspace.write(path, text)?;
        }
        Ok(Self { sandbox: (job.sandbox)(&workspace, limits), workspace, _folder: folder })
    }
}

/// The first of `files` that `workspace` does not hold as it is.
pub fn first_changed<'a>(files: &'a Files, workspace: &Workspace) -> Option<&'a str> {
    let differs = |path: &str, text: &String| !workspace.read(path).is_ok_and(|it| it == *text);
    files.iter().find(|(path, text)| differs(path, text)).map(|(path, _)| path.as_str())
}

/// Some files, and what came of running them.
#[derive(Clone, Debug)]
pub struct Trial {
    pub files: Files,
    pub report: Report,
    /// Why files that pass their checks fail all the same.
    pub objection: Option<Objection>,
    /// Only a start-up that proved something.
    start_up: Option<CheckSummary>,
}

#[derive(Clone, Debug)]
pub struct Objection {
    pub reason: String,
    pub output: String,
}

impl Trial {
    pub fn run(files: Files, plan: &Plan, job: &Job, host: &Host) -> Result<Self> {
        let copy = Copy::new(&files, job, job.limits)?;
        let report =
            verify::verify(&copy.workspace, &copy.sandbox, &plan.paths(), &job.checks, host)?;
        let mut trial = Self { files, report, objection: None, start_up: None };
        if trial.report.verdict != Verdict::Passed {
            return Ok(trial);
        }
        if let Some(path) = first_changed(&trial.files, &copy.workspace) {
            let reason = format!("the checks passed only after changing {path}");
            trial.objection = Some(Objection { reason, output: String::new() });
        } else {
            trial.start(&plan.run, job, host)?;
        }
        Ok(trial)
    }

    /// Tests seldom reach `main`. The writer was told to make this command work, and the user will
    /// be told to run it; but a wish for input that we cannot give proves nothing either way.
    fn start(&mut self, command: &str, job: &Job, host: &Host) -> Result<()> {
        let limits = Limits { time: job.limits.time.min(START_UP), ..job.limits };
        let ran = Copy::new(&self.files, job, limits)?.sandbox.run(command, host)?;
        let (output, conventions) = (ran.text(), job.requirement.conventions);
        let passed = ran.succeeded() && !only_shows_usage(command, &output);
        let excused =
            !matches!(ran.ending, Ending::Exited(_)) || conventions.lacking.is_match(&output);
        let failed = !passed && (!excused || conventions.crash.is_match(&output));
        let output = abridge(&output, MAX_CRASH_CHARS);
        if !passed && !failed {
            host.detail(format!("`{command}` {}, which counts neither way\n{output}", ran.ending));
            return Ok(());
        }
        let check = CheckSummary { subject: Subject::Example, command: command.into(), passed };
        host.emit(Event::Checked { check: check.clone(), output: output.clone() });
        self.start_up = Some(check);
        self.objection = failed.then(|| Objection {
            reason: format!("`{command}` should work, and does not"),
            output,
        });
        Ok(())
    }

    /// How people can run the tests, if we know a way.
    pub fn test_command(&self, job: &Job, host: &Host) -> Result<Option<String>> {
        let copy = Copy::new(&self.files, job, job.limits)?;
        verify::command_for_people(&self.report, &copy.sandbox, host)
    }

    /// With the reason for any but a pass.
    pub fn verdict(&self) -> (Verdict, Option<String>) {
        match &self.objection {
            Some(objection) => (Verdict::Failed, Some(objection.reason.clone())),
            None => (self.report.verdict, self.report.reason.clone()),
        }
    }

    pub fn summaries(&self) -> Vec<CheckSummary> {
        self.report.summaries().into_iter().chain(self.start_up.clone()).collect()
    }

    pub fn is_better_than(&self, other: &Self) -> bool {
        match [self, other].map(|trial| trial.verdict().0 == Verdict::Passed) {
            [passes, other_passes] if passes != other_passes => passes,
            _ => self.report.is_better_than(&other.report),
        }
    }
}

/// Whether a command with real arguments was answered with how to call the program.
fn only_shows_usage(command: &str, output: &str) -> bool {
    let mut arguments = command.split(' ').skip(2);
    output.to_lowercase().starts_with("usage:")
        && arguments.any(|argument| !["-h", "--help", "help"].contains(&argument))
}
