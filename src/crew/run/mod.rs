//! Runs a crew's tasks in order, from wherever the record says that they were left.

pub mod delivery;
pub mod hooks;
pub mod log;
pub mod metered;
mod outcome;
pub mod output;
mod overview_tool;
mod project_fs;
mod prompt_context;
pub mod store;
mod toolset;
mod usage_tool;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use devcrew_common::Interrupted;
use devcrew_sandbox::{CopyPool, Project, relative_path};

use self::delivery::SaveResult;
use self::hooks::{NoHooks, RunHooks};
use self::log::RunLog;
use self::metered::{ModelProvider, UsageMeter};
use self::output::{PlannedStep, TaskOutput};
use self::store::RunStore;
use super::build::Build;
use super::definition::{Task, TaskKind};
use super::record::RunRecord;
use super::{Crew, Job, check, task_kinds};
use crate::event::{Event, Host, Question};
use crate::outcome::{Outcome, Verdict};
use crate::tools::mcp::McpConnection;
use crate::tools::{GrantedPermissions, SeenFiles};
use crate::verify::formats;

/// Why the crew goes no further, if it does not.
pub type HaltReason = Option<String>;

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
        let run = Run::open(self, models, job, record, &NoHooks, host)?;

        let host = &RunLog::tap(&run.run_store.borrow().record, host)?;
        let outcome = run.conclude(host).inspect_err(|_| run.say_what_is_kept(host))?;
        host.emit(Event::Finished(outcome.clone().into()));
        Ok(outcome)
    }
}

pub struct Run<'a> {
    pub crew: &'a Crew,
    pub job: &'a Job,
    pub hooks: &'a dyn RunHooks,
    pub meter: UsageMeter<'a>,
    pub run_store: RefCell<RunStore>,
    /// Where commands run. Its project is the folder as the present task found it.
    pub copies: RefCell<CopyPool>,
    /// How the plan and its files fared, if they were worked on this time.
    pub built: RefCell<Option<Outcome>>,
    pub grants: GrantedPermissions,
    /// The MCP servers that have been started, by name.
    pub connections: RefCell<HashMap<String, Rc<McpConnection>>>,
    /// How often the present task has been handed on.
    pub hops: Cell<usize>,
    /// What the next agent to get tools knows of the files, from earlier turns of a conversation.
    pub seen: Cell<SeenFiles>,
}

impl<'a> Run<'a> {
    pub fn open(
        crew: &'a Crew,
        models: &'a mut dyn ModelProvider,
        job: &'a Job,
        record: RunRecord,
        hooks: &'a dyn RunHooks,
        host: &Host,
    ) -> Result<Self> {
        let run_store = RunStore::open(record, crew, job, host)?;
        let limits = check::limits_for(job.requirement.language, job.limits);
        Ok(Self {
            crew,
            job,
            hooks,
            meter: UsageMeter::new(
                models,
                job.temperature,
                run_store.state.replies,
                run_store.state.usage,
            ),
            run_store: RefCell::new(run_store),
            copies: RefCell::new(CopyPool::new(Project::default(), limits, job.new_sandbox)?),
            built: RefCell::default(),
            grants: GrantedPermissions::default(),
            connections: RefCell::default(),
            hops: Cell::new(0),
            seen: Cell::default(),
        })
    }

    /// Works until the tasks or the time are at an end, and records how it went.
    fn conclude(&self, host: &Host) -> Result<Outcome> {
        let halt = match self.work(&host.within(self.job.max_time), host) {
            Err(error) if error.is::<Interrupted>() && host.check_cancelled().is_ok() => {
                Some(self.run_store.borrow().out_of_time(host))
            }
            halt => halt?,
        };
        let outcome = self.outcome(halt);
        let record = &mut self.run_store.borrow_mut().record;
        record.update(serde_json::json!({"checks": outcome.checks, "outcome": outcome}))?;
        Ok(outcome)
    }

    fn say_what_is_kept(&self, host: &Host) {
        let run_store = self.run_store.borrow();
        if run_store.state.plan.is_none() && self.crew.only_builds() {
            return;
        }
        let id = run_store.record.id();
        let mut text =
            format!("the work so far is kept; `devcrew-local resume {id}` goes on from there");
        if run_store.journal.has_writes() {
            text += &format!(", and `devcrew-local undo {id}` takes back the files that it wrote");
        }
        host.notice(text);
    }

    /// `untimed` is `host` without its time limit.
    fn work(&self, host: &Host, untimed: &Host) -> Result<HaltReason> {
        let build = self.crew.build().unwrap_or_default();
        for (index, task) in self.crew.tasks.iter().enumerate() {
            let halt = match &task.kind {
                TaskKind::Plan(_) => self.build(&self.crew.tasks[build.clone()], host, untimed)?,
                TaskKind::Files(_) => None,
                TaskKind::Findings(_) if build.contains(&index) => None,
                TaskKind::Text(text_options) => task_kinds::text(self, task, text_options, host)?,
                TaskKind::Steps(it) => {
                    self.perform(task, 0, host, || task_kinds::steps(self, task, it, host))?
                }
                TaskKind::Findings(it) => {
                    self.perform(task, 0, host, || task_kinds::findings(self, task, it, host))?
                }
                TaskKind::Checks => {
                    self.perform(task, 0, host, || task_kinds::checks(self, task, host))?
                }
                TaskKind::Report => {
                    self.perform(task, 0, host, || task_kinds::report(self, task, host))?
                }
            };
            if halt.is_some() {
                return Ok(halt);
            }
        }
        Ok(None)
    }

    fn build(&self, tasks: &[Task], host: &Host, untimed: &Host) -> Result<HaltReason> {
        if self.outputs_of(&tasks[1].name).is_empty() {
            let (outcome, outputs) = Build::run(self, tasks, host, untimed)?;
            self.built.replace(Some(outcome));
            outputs.into_iter().try_for_each(|output| self.keep(output))?;
        }
        Ok(self.halt_after(&tasks[1], &self.outputs_of(&tasks[1].name)[0]))
    }

    /// Does the `step` of a task, counted from 0, unless that has been done, and delivers its files.
    pub fn perform(
        &self,
        task: &Task,
        step: usize,
        host: &Host,
        work: impl FnOnce() -> Result<TaskOutput>,
    ) -> Result<HaltReason> {
        let is_new = self.outputs_of(&task.name).len() <= step;
        let is_pending = self.outputs_of(&task.name).get(step).is_some_and(|it| it.is_pending);
        if is_new || is_pending {
            self.survey(host)?;
        }
        if is_new {
            self.keep(self.take_up(task, work, host)?)?;
        }
        self.deliver(task, step, host)?;

        let halt = self.halt_after(task, &self.outputs_of(&task.name)[step]);
        let is_end = self.is_last(task) && step + 1 >= self.steps_of(task).len();
        if halt.is_none()
            && is_new
            && task.pauses
            && !is_end
            && host.ask(&Question::GoOn) == Some(false)
        {
            let id = self.run_store.borrow().record.id();
            return Ok(Some(format!("you stopped it; `devcrew-local resume {id}` goes on")));
        }
        Ok(halt)
    }

    fn take_up(
        &self,
        task: &Task,
        work: impl FnOnce() -> Result<TaskOutput>,
        host: &Host,
    ) -> Result<TaskOutput> {
        let (spent, refusals) = (self.meter.usage(), self.grants.refused_changes());
        self.hops.set(0);
        let mut output = TaskOutput { task: task.name.clone(), ..work()? };
        output.usage = self.meter.usage() - spent;
        if self.grants.refused_changes() > refusals && output.verdict.is_good() {
            (output.verdict, output.reason) =
                (Verdict::Unverified, Some("a change that it wanted was denied".into()));
        }
        // A text sees to its own file, which may need checks and repairs.
        if let Some(path) = task
            .output_file
            .as_ref()
            .filter(|_| !matches!(task.kind, TaskKind::Text(_)) && !output.halts)
        {
            output.files.insert(relative_path(path.fill(&[])?.trim())?, output.page());
            (output.based_on, output.is_pending) = (self.digests(output.files.keys()), true);
        }
        if (task.is_shown || (self.is_last(task) && output.files.is_empty())) && !output.halts {
            host.emit(Event::Result { task: task.name.clone(), text: output.page() });
        }
        Ok(output)
    }

    /// Writes an output's files, if they wait for that and it is allowed.
    fn deliver(&self, task: &Task, step: usize, host: &Host) -> Result<()> {
        let mut output = self.outputs_of(&task.name).remove(step);
        if !output.is_pending {
            return Ok(());
        }
        match self.save(task, &output, host)? {
            SaveResult::Denied => return Ok(()),
            SaveResult::Yes => output.is_pending = false,
            SaveResult::Overtaken(path) => {
                let reason = format!(
                    "{path} was edited meanwhile, and is left alone; `resume` goes on from your version"
                );
                (output.verdict, output.reason, output.halts) =
                    (Verdict::Unverified, Some(reason), true);
            }
        }
        let mut run_store = self.run_store.borrow_mut();
        if let Some(kept) =
            run_store.state.outputs.iter_mut().filter(|it| it.task == task.name).nth(step)
        {
            *kept = output;
        }
        run_store.keep(&self.meter)
    }

    fn is_last(&self, task: &Task) -> bool {
        self.crew.tasks.last().is_some_and(|it| it.name == task.name)
    }

    /// Those that it runs for, if it runs for any.
    pub fn steps_of(&self, task: &Task) -> Vec<PlannedStep> {
        let TaskKind::Text(text_options) = &task.kind else { return Vec::new() };
        text_options
            .for_each
            .iter()
            .flat_map(|planner| self.outputs_of(planner))
            .flat_map(|it| it.steps)
            .collect()
    }

    fn halt_after(&self, task: &Task, output: &TaskOutput) -> HaltReason {
        let name = &task.name;
        let lacking =
            output.files.keys().find(|path| output.is_pending && !formats::is_prose(path));
        match lacking {
            _ if output.halts => Some(format!("{name} left nothing to go on from")),
            _ if task.is_gate && !output.verdict.is_good() => {
                Some(format!("the gate {name} is shut"))
            }
            lacking => lacking.map(|path| format!("{path} was not saved")),
        }
    }

    pub fn outputs_of(&self, task: &str) -> Vec<TaskOutput> {
        self.run_store.borrow().state.outputs.iter().filter(|it| it.task == task).cloned().collect()
    }

    fn keep(&self, output: TaskOutput) -> Result<()> {
        let (task, mut run_store) = (output.task.clone(), self.run_store.borrow_mut());
        run_store.state.outputs.push(output);
        if !self.crew.only_builds() {
            run_store.record.write(&self.page_name(&task), &run_store.state.page_of(&task))?;
        }
        run_store.keep(&self.meter)
    }

    /// Of the file in the record that keeps a task's result.
    pub fn page_name(&self, task: &str) -> String {
        let number = self.crew.tasks.iter().position(|it| it.name == task).unwrap_or(0) + 1;
        let plain: String =
            task.chars().take(40).map(|it| if it.is_alphanumeric() { it } else { '_' }).collect();
        format!("{number}-{plain}.md")
    }
}
