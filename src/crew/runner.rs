//! Runs a crew's tasks in order, from wherever the record says that they were left.

use anyhow::Result;
use devcrew_common::Interrupted;

use super::build::Build;
use super::definition::{Crew, PlanTasks, TaskKind};
use super::metered::ModelProvider;
use super::record::RunRecord;
use super::run::{AgentSession, HaltReason, Run, outcome};
use super::run_spec::{Job, RunMode};
use super::state::log::RunLog;
use super::task_kinds;
use crate::event::{Event, Host};
use crate::outcome::Outcome;

impl Crew {
    /// Does the job, or the rest of the one that `resumed` keeps, and emits [`Event::Finished`].
    /// After an error or an interruption, the files and the record stay as far as they had come.
    pub fn run(
        &self,
        models: &mut dyn ModelProvider,
        job: &Job,
        resumed: Option<RunRecord>,
        host: &Host,
    ) -> Result<Outcome> {
        let record = resumed.map_or_else(|| RunRecord::start(&job.runs, &job.spec), Ok)?;
        let session = AgentSession::default();
        let run = Run::open(self, models, job, record, &session, host)?;

        let host = &RunLog::tap(&run.folder.store.borrow().record, host)?;
        let outcome = conclude(&run, host).inspect_err(|_| say_what_is_kept(&run, host))?;
        host.emit(Event::Finished(outcome.clone().into()));
        Ok(outcome)
    }
}

/// Works until the tasks or the time are at an end, and records how it went.
fn conclude(run: &Run, host: &Host) -> Result<Outcome> {
    let halt = match work(run, &host.within(run.job.max_time), host) {
        Err(error) if error.is::<Interrupted>() && host.check_cancelled().is_ok() => {
            Some(run.folder.store.borrow().out_of_time(host))
        }
        halt => halt?,
    };
    let outcome = outcome::of(run, halt);
    let record = &mut run.folder.store.borrow_mut().record;
    record.update(serde_json::json!({"checks": outcome.checks, "outcome": outcome}))?;
    Ok(outcome)
}

fn say_what_is_kept(run: &Run, host: &Host) {
    let store = run.folder.store.borrow();
    if store.state.plan.is_none() && run.crew.only_builds() {
        return;
    }
    let id = store.record.id();
    let mut text =
        format!("the work so far is kept; `devcrew-local resume {id}` goes on from there");
    if store.journal.has_writes() {
        text += &format!(", and `devcrew-local undo {id}` takes back the files that it wrote");
    }
    host.notice(text);
}

/// `untimed` is `host` without its time limit.
fn work(run: &Run, host: &Host, untimed: &Host) -> Result<HaltReason> {
    let planned = run.crew.plan_tasks();
    for task in &run.crew.tasks {
        let halt = match (&task.kind, planned) {
            (TaskKind::Plan(_), Some(tasks)) => carry_out_plan(run, tasks, host, untimed)?,
            (TaskKind::Plan(_) | TaskKind::Files(_), _) => None,
            _ if planned.and_then(|it| it.review).is_some_and(|it| it.name == task.name) => None,
            (TaskKind::Text(options), _) => task_kinds::text(run, task, options, host)?,
            (TaskKind::Steps(it), _) => {
                run.perform(task, 0, host, || task_kinds::steps(run, task, it, host))?
            }
            (TaskKind::Findings(it), _) => {
                run.perform(task, 0, host, || task_kinds::findings(run, task, it, host))?
            }
            (TaskKind::Checks, _) => {
                run.perform(task, 0, host, || task_kinds::checks(run, task, host))?
            }
            (TaskKind::Report, _) => {
                run.perform(task, 0, host, || task_kinds::report(run, task, host))?
            }
        };
        if halt.is_some() {
            return Ok(halt);
        }
    }
    Ok(None)
}

/// A plan, its files and their review share a verdict, since they are done again only together. One
/// that runs out of time still ends with its best attempt.
fn carry_out_plan(run: &Run, tasks: PlanTasks, host: &Host, untimed: &Host) -> Result<HaltReason> {
    if run.outputs_of(&tasks.files.name).is_empty() {
        run.ensure_may_write(tasks.files)?;
        let spent = run.meter.usage();
        let files = match run.job.spec.verb {
            RunMode::Build => Build::run(run, tasks, host, untimed)?,
            RunMode::Change => task_kinds::change(run, tasks, host, untimed)?,
        };
        run.keep_plan(tasks, files, run.meter.usage() - spent)?;
    }
    run.deliver(tasks.files, 0, untimed)
}
