//! What the tasks of one run share: the crew, the job, the models, the folder and the agents' session.

pub mod context;
pub mod delivery;
mod folder;
pub mod outcome;
mod overview_tool;
mod session;
mod tests_tool;
pub mod toolset;
mod usage_tool;

use anyhow::{Result, ensure};
use devcrew_common::TokenUsage;
use devcrew_sandbox::relative_path;

use self::delivery::SaveResult;
use self::folder::RunFolder;
pub use self::session::{AgentSession, UserRefused, UserTurn};
use super::definition::{AgentConfig, Crew, PlanTasks, Task, TaskKind};
use super::metered::{ModelProvider, UsageMeter};
use super::plan::Plan;
use super::record::RunRecord;
use super::run_spec::Job;
use super::state::output::{PlannedStep, RegressionChecks, TaskOutput};
use super::state::store::RunStore;
use crate::event::{Event, Host, Question};
use crate::outcome::Verdict;
use crate::tools::{AutoApproveLevel, PermissionGate};
use crate::verify::formats;

/// Why the crew goes no further, if it does not.
pub type HaltReason = Option<String>;

pub struct Run<'a> {
    pub crew: &'a Crew,
    pub job: &'a Job,
    pub meter: UsageMeter<'a>,
    pub folder: RunFolder<'a>,
    pub session: &'a AgentSession,
}

impl<'a> Run<'a> {
    pub fn open(
        crew: &'a Crew,
        models: &'a mut dyn ModelProvider,
        job: &'a Job,
        record: RunRecord,
        session: &'a AgentSession,
        host: &Host,
    ) -> Result<Self> {
        let store = RunStore::open(record, crew, job, host)?;
        let meter =
            UsageMeter::new(models, job.temperature, store.state.replies, store.state.usage);
        Ok(Self { crew, job, meter, folder: RunFolder::new(store, job, session)?, session })
    }

    /// With no `member`, for what the program does in the crew's name.
    pub fn gate<'s>(&'s self, member: Option<&'s AgentConfig>) -> PermissionGate<'s> {
        let agent = member.map_or(&self.crew.name, |member| &member.role);
        PermissionGate {
            agent,
            rights: self.job.spec.rights(self.crew, member),
            grants: &self.session.grants,
        }
    }

    pub fn ensure_may_write(&self, task: &Task) -> Result<()> {
        ensure!(
            self.gate(self.crew.member_for(task)).rights > AutoApproveLevel::ReadOnly,
            "this crew writes files, so it needs more than --access read-only"
        );
        Ok(())
    }

    /// The task's own commands that must pass, and the user's if they are for it.
    pub fn commands_of(&self, task: &Task) -> Vec<String> {
        let is_last = self.crew.last_checked().is_some_and(|it| it.name == task.name);
        task.checks.iter().chain(self.job.spec.checks.iter().filter(|_| is_last)).cloned().collect()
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
        if is_new {
            self.folder.survey(host)?;
            self.keep(self.take_up(task, work, host)?)?;
        }
        let halt = self.deliver(task, step, host)?;
        let is_end = self.is_last(task) && step + 1 >= self.steps_of(task).len();
        if halt.is_none()
            && is_new
            && task.pauses
            && !is_end
            && host.ask(&Question::GoOn) == Some(false)
        {
            let id = self.folder.store.borrow().record.id();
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
        let (spent, refusals) = (self.meter.usage(), self.session.grants.refused_changes());
        self.session.hops.set(0);
        let mut output = TaskOutput { task: task.name.clone(), ..work()? };
        output.usage = self.meter.usage() - spent;
        if self.session.grants.refused_changes() > refusals && output.verdict.is_good() {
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
            (output.based_on, output.is_pending) = (self.folder.digests(output.files.keys()), true);
        }
        if (task.is_shown || (self.is_last(task) && output.files.is_empty())) && !output.halts {
            host.emit(Event::Result { task: task.name.clone(), text: output.page() });
        }
        Ok(output)
    }

    /// Keeps what a plan and its review yield to later tasks, and what its `files` do.
    pub fn keep_plan(
        &self,
        tasks: PlanTasks,
        mut files: TaskOutput,
        usage: TokenUsage,
    ) -> Result<()> {
        let state = self.folder.store.borrow().state.clone();
        let (verdict, reason, halts) = (files.verdict, files.reason.clone(), files.halts);
        let named = |task: &Task, output| TaskOutput {
            task: task.name.clone(),
            verdict,
            reason: reason.clone(),
            halts,
            ..output
        };
        if verdict.is_good() {
            let mut code = files.files.clone();
            code.retain(|path, _| formats::is_code(path));
            files.regression_checks =
                RegressionChecks::new(&code, self.commands_of(tasks.files), Vec::new());
        }
        let findings = state.findings.iter().flat_map(|(findings, _)| findings);
        let findings =
            findings.map(|it| format!("- {}:{}: {}\n", it.path, it.line, it.message)).collect();
        self.keep(named(
            tasks.plan,
            TaskOutput::of_text(state.plan.as_ref().map(Plan::to_string).unwrap_or_default()),
        ))?;
        self.keep(named(tasks.files, TaskOutput { usage, ..files }))?;
        tasks.review.map_or(Ok(()), |task| self.keep(named(task, TaskOutput::of_text(findings))))
    }

    /// Writes the files of a task's `step`, if they wait for that and it is allowed.
    pub fn deliver(&self, task: &Task, step: usize, host: &Host) -> Result<HaltReason> {
        let mut output = self.outputs_of(&task.name).remove(step);
        if output.is_pending {
            self.folder.survey(host)?;
            match delivery::save(self, task, &output, host)? {
                SaveResult::Denied => {}
                SaveResult::Yes => output.is_pending = false,
                SaveResult::Overtaken(path) => {
                    let reason = format!(
                        "{path} was edited meanwhile, and is left alone; `resume` goes on from your version"
                    );
                    (output.verdict, output.reason, output.halts) =
                        (output.verdict.max(Verdict::Unverified), Some(reason), true);
                }
            }
            let mut store = self.folder.store.borrow_mut();
            let mut own = store.state.outputs.iter_mut().filter(|it| it.task == task.name);
            own.nth(step).into_iter().for_each(|kept| *kept = output.clone());
            store.keep(&self.meter)?;
        }
        let name = &task.name;
        let is_needed =
            |path: &&String| !formats::is_prose(path) || matches!(task.kind, TaskKind::Files(_));
        Ok(match output.paths().find(is_needed).filter(|_| output.is_pending) {
            _ if output.halts => Some(format!("{name} left nothing to go on from")),
            _ if task.is_gate && !output.verdict.is_good() => {
                Some(format!("the gate {name} is shut"))
            }
            lacking => lacking.map(|path| format!("{path} was not saved")),
        })
    }

    fn is_last(&self, task: &Task) -> bool {
        self.crew.tasks.last().is_some_and(|it| it.name == task.name)
    }

    /// Those that it runs for, if it runs for any.
    fn steps_of(&self, task: &Task) -> Vec<PlannedStep> {
        let TaskKind::Text(options) = &task.kind else { return Vec::new() };
        options
            .for_each
            .iter()
            .flat_map(|planner| self.outputs_of(planner))
            .flat_map(|it| it.steps)
            .collect()
    }

    pub fn outputs_of(&self, task: &str) -> Vec<TaskOutput> {
        self.folder
            .store
            .borrow()
            .state
            .outputs
            .iter()
            .filter(|it| it.task == task)
            .cloned()
            .collect()
    }

    fn keep(&self, output: TaskOutput) -> Result<()> {
        let (task, mut store) = (output.task.clone(), self.folder.store.borrow_mut());
        store.state.outputs.push(output);
        if !self.crew.only_builds() {
            store.record.write(&self.page_name(&task), &store.state.page_of(&task))?;
        }
        store.keep(&self.meter)
    }

    /// Of the file in the record that keeps a task's result.
    fn page_name(&self, task: &str) -> String {
        let number = self.crew.tasks.iter().position(|it| it.name == task).unwrap_or(0) + 1;
        let plain: String =
            task.chars().take(40).map(|it| if it.is_alphanumeric() { it } else { '_' }).collect();
        format!("{number}-{plain}.md")
    }
}
