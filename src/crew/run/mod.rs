//! Runs a crew's tasks in order, from wherever the record says that they were left.

pub mod audience;
pub mod delivery;
mod equipment;
pub mod keeper;
pub mod log;
mod material;
pub mod metered;
mod outcome;
pub mod output;
mod overview;
mod site;
mod telemetry;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use self::audience::{Audience, Nobody};
use self::delivery::Saved;
use self::keeper::Keeper;
use self::log::Log;
use self::metered::{Meter, Models};
use self::output::{Output, Step};
use super::build::Build;
use super::definition::{Kind, Task};
use super::record::Record;
use super::{Crew, Job, check, kinds};
use crate::event::{Event, Host, Interrupted, Outcome, Question, Verdict};
use crate::tools::mcp::Connection;
use crate::tools::{Grants, Seen};
use crate::verify::formats;
use crate::workspace::{Project, Stage, relative_path};

/// Why the crew goes no further, if it does not.
pub type Halt = Option<String>;

impl Crew {
    /// Does the job, or the rest of the one that `resumed` keeps, and emits [`Event::Finished`].
    /// After an error or an interruption, the files and the record stay as far as they had come.
    pub fn run(
        &self,
        models: &mut dyn Models,
        job: &Job,
        resumed: Option<Record>,
        host: &Host,
    ) -> Result<Outcome> {
        let record = resumed.map_or_else(|| Record::start(&job.runs, &job.order), Ok)?;
        let run = Run::open(self, models, job, record, &Nobody, host)?;

        let host = &Log::tap(&run.keeper.borrow().record, host)?;
        let outcome = run.conclude(host).inspect_err(|_| run.say_what_is_kept(host))?;
        host.emit(Event::Finished(outcome.clone().into()));
        Ok(outcome)
    }
}

pub struct Run<'a> {
    pub crew: &'a Crew,
    pub job: &'a Job,
    pub audience: &'a dyn Audience,
    pub meter: Meter<'a>,
    pub keeper: RefCell<Keeper>,
    /// Where commands run. Its project is the folder as the present task found it.
    pub stage: RefCell<Stage>,
    /// How the plan and its files fared, if they were worked on this time.
    pub built: RefCell<Option<Outcome>>,
    pub grants: Grants,
    /// The MCP servers that have been started, by name.
    pub connections: RefCell<HashMap<String, Rc<Connection>>>,
    /// How often the present task has been handed on.
    pub hops: Cell<usize>,
    /// What the next agent to get tools knows of the files, from earlier turns of a conversation.
    pub seen: Cell<Seen>,
}

impl<'a> Run<'a> {
    pub fn open(
        crew: &'a Crew,
        models: &'a mut dyn Models,
        job: &'a Job,
        record: Record,
        audience: &'a dyn Audience,
        host: &Host,
    ) -> Result<Self> {
        let keeper = Keeper::open(record, crew, job, host)?;
        let limits = check::limits_for(job.requirement.language, job.limits);
        Ok(Self {
            crew,
            job,
            audience,
            meter: Meter::new(models, job.temperature, keeper.state.replies, keeper.state.usage),
            keeper: RefCell::new(keeper),
            stage: RefCell::new(Stage::new(Project::default(), limits, job.confine)?),
            built: RefCell::default(),
            grants: Grants::default(),
            connections: RefCell::default(),
            hops: Cell::new(0),
            seen: Cell::default(),
        })
    }

    /// Works until the tasks or the time are at an end, and records how it went.
    fn conclude(&self, host: &Host) -> Result<Outcome> {
        let halt = match self.work(&host.within(self.job.max_time), host) {
            Err(error) if error.is::<Interrupted>() && host.proceed().is_ok() => {
                Some(self.keeper.borrow().out_of_time(host))
            }
            halt => halt?,
        };
        let outcome = self.outcome(halt);
        let record = &mut self.keeper.borrow_mut().record;
        record.update(serde_json::json!({"checks": outcome.checks, "outcome": outcome}))?;
        Ok(outcome)
    }

    fn say_what_is_kept(&self, host: &Host) {
        let keeper = self.keeper.borrow();
        if keeper.state.plan.is_none() && self.crew.only_builds() {
            return;
        }
        let id = keeper.record.id();
        let mut text =
            format!("the work so far is kept; `devcrew-local resume {id}` goes on from there");
        if keeper.journal.has_writes() {
            text += &format!(", and `devcrew-local undo {id}` takes back the files that it wrote");
        }
        host.notice(text);
    }

    /// `untimed` is `host` without its time limit.
    fn work(&self, host: &Host, untimed: &Host) -> Result<Halt> {
        let build = self.crew.build().unwrap_or_default();
        for (index, task) in self.crew.tasks.iter().enumerate() {
            let halt = match &task.kind {
                Kind::Plan(_) => self.build(&self.crew.tasks[build.clone()], host, untimed)?,
                Kind::Files(_) => None,
                Kind::Findings(_) if build.contains(&index) => None,
                Kind::Text(answering) => kinds::text(self, task, answering, host)?,
                Kind::Steps(it) => {
                    self.perform(task, 0, host, || kinds::steps(self, task, it, host))?
                }
                Kind::Findings(it) => {
                    self.perform(task, 0, host, || kinds::findings(self, task, it, host))?
                }
                Kind::Checks => self.perform(task, 0, host, || kinds::checks(self, task, host))?,
                Kind::Report => self.perform(task, 0, host, || kinds::report(self, task, host))?,
            };
            if halt.is_some() {
                return Ok(halt);
            }
        }
        Ok(None)
    }

    fn build(&self, tasks: &[Task], host: &Host, untimed: &Host) -> Result<Halt> {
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
        work: impl FnOnce() -> Result<Output>,
    ) -> Result<Halt> {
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
            let id = self.keeper.borrow().record.id();
            return Ok(Some(format!("you stopped it; `devcrew-local resume {id}` goes on")));
        }
        Ok(halt)
    }

    fn take_up(
        &self,
        task: &Task,
        work: impl FnOnce() -> Result<Output>,
        host: &Host,
    ) -> Result<Output> {
        let (spent, refusals) = (self.meter.usage(), self.grants.refused_changes());
        self.hops.set(0);
        let mut output = Output { task: task.name.clone(), ..work()? };
        output.usage = self.meter.usage() - spent;
        if self.grants.refused_changes() > refusals && output.verdict.is_good() {
            (output.verdict, output.reason) =
                (Verdict::Unverified, Some("a change that it wanted was denied".into()));
        }
        // A text sees to its own file, which may need checks and repairs.
        if let Some(path) = task
            .output_file
            .as_ref()
            .filter(|_| !matches!(task.kind, Kind::Text(_)) && !output.halts)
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
            Saved::Denied => return Ok(()),
            Saved::Yes => output.is_pending = false,
            Saved::Overtaken(path) => {
                let reason = format!(
                    "{path} was edited meanwhile, and is left alone; `resume` goes on from your version"
                );
                (output.verdict, output.reason, output.halts) =
                    (Verdict::Unverified, Some(reason), true);
            }
        }
        let mut keeper = self.keeper.borrow_mut();
        if let Some(kept) =
            keeper.state.outputs.iter_mut().filter(|it| it.task == task.name).nth(step)
        {
            *kept = output;
        }
        keeper.keep(&self.meter)
    }

    fn is_last(&self, task: &Task) -> bool {
        self.crew.tasks.last().is_some_and(|it| it.name == task.name)
    }

    /// Those that it runs for, if it runs for any.
    pub fn steps_of(&self, task: &Task) -> Vec<Step> {
        let Kind::Text(answering) = &task.kind else { return Vec::new() };
        answering
            .for_each
            .iter()
            .flat_map(|planner| self.outputs_of(planner))
            .flat_map(|it| it.steps)
            .collect()
    }

    fn halt_after(&self, task: &Task, output: &Output) -> Halt {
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

    pub fn outputs_of(&self, task: &str) -> Vec<Output> {
        self.keeper.borrow().state.outputs.iter().filter(|it| it.task == task).cloned().collect()
    }

    fn keep(&self, output: Output) -> Result<()> {
        let (task, mut keeper) = (output.task.clone(), self.keeper.borrow_mut());
        keeper.state.outputs.push(output);
        if !self.crew.only_builds() {
            keeper.record.write(&self.page_name(&task), &keeper.state.page_of(&task))?;
        }
        keeper.keep(&self.meter)
    }

    /// Of the file in the record that keeps a task's result.
    pub fn page_name(&self, task: &str) -> String {
        let number = self.crew.tasks.iter().position(|it| it.name == task).unwrap_or(0) + 1;
        let plain: String =
            task.chars().take(40).map(|it| if it.is_alphanumeric() { it } else { '_' }).collect();
        format!("{number}-{plain}.md")
    }
}
