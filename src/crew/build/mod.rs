//! A plan, its files and their review: the tasks of `build` and `change`, in whatever crew they stand.

mod architect;
pub mod bench;
mod ending;
pub mod evidence;
pub mod layout;
mod packages;
mod tasks;
pub mod writer;

use std::time::Duration;

use anyhow::{Result, ensure};
use devcrew_common::Interrupted;
use devcrew_engine::chat::{Message, fence};
use devcrew_sandbox::{Files, Project};

use self::architect::Architect;
use self::bench::{Attempt, Bench};
use self::layout::Layout;
use self::writer::Writer;
use super::change::Offer;
use super::definition::{AgentConfig, PlanOptions, Task, TaskKind};
use super::plan::Plan;
use super::run::Run;
use super::run::output::{RegressionChecks, TaskOutput};
use super::run::store::{RunState, RunStore};
use super::search::Search;
use super::{Job, RunMode};
use crate::event::Host;
use crate::outcome::Outcome;
use crate::tools::AutoApproveLevel;
use crate::verify::formats;

pub struct Build<'a, 'm> {
    run: &'a Run<'m>,
    tasks: &'a [Task],
    run_store: &'a mut RunStore,
    /// Notes, and the results of earlier tasks.
    context_blocks: String,
    /// The last check of the drafts that are kept, and the files that they make.
    best: Attempt,
    files: Files,
}

impl<'a, 'm> Build<'a, 'm> {
    /// How it ended, and what each task yields to later ones. `untimed` is `host` without its time
    /// limit, for a build that runs out of time still ends with its best attempt.
    pub fn run(
        run: &Run<'m>,
        tasks: &[Task],
        host: &Host,
        untimed: &Host,
    ) -> Result<(Outcome, Vec<TaskOutput>)> {
        let [architect, writer] = [0, 1].map(|index| run.crew.member_for(&tasks[index]));
        ensure!(
            run.gate(writer).rights > AutoApproveLevel::ReadOnly,
            "this crew writes files, so it needs more than --access read-only"
        );
        let model = architect.map(|member| run.meter.model_of(member, host)).transpose()?;
        let context_blocks = model
            .map(|model| run.context_blocks(&tasks[0], None, &model, untimed))
            .transpose()?
            .unwrap_or_default();
        let (run_store, before) = (&mut *run.run_store.borrow_mut(), run.meter.usage());
        let mut build = Build {
            run,
            tasks,
            run_store,
            context_blocks,
            best: Attempt::default(),
            files: Files::new(),
        };
        let setback = match build.work(host) {
            Err(error) if error.is::<Interrupted>() && untimed.check_cancelled().is_ok() => {
                Some(build.run_store.out_of_time(untimed))
            }
            setback => setback?.map(String::from),
        };
        let outcome = build.finish(setback, untimed)?;
        let mut outputs = build.outputs(&outcome);
        outputs[1].usage = run.meter.usage() - before;
        Ok((outcome, outputs))
    }

    /// They share a verdict, since they are done again only together.
    fn outputs(&self, outcome: &Outcome) -> Vec<TaskOutput> {
        let state = &self.run_store.state;
        let named = |task: &Task, output| TaskOutput {
            task: task.name.clone(),
            verdict: outcome.verdict,
            reason: outcome.reason.clone(),
            halts: self.files.is_empty() || outcome.applied == Some(false),
            ..output
        };
        let mut files = self.files.clone();
        files.retain(|path, _| formats::is_code(path));
        let commands = self.run.commands_of(&self.tasks[1]);
        let regression_checks =
            outcome.verdict.is_good().then(|| RegressionChecks::new(&files, commands, Vec::new()));
        let findings = state.findings.iter().flat_map(|(findings, _)| findings);
        let outputs = [
            TaskOutput::of_text(state.plan.as_ref().map(Plan::to_string).unwrap_or_default()),
            TaskOutput {
                files,
                checks: outcome.checks.clone(),
                unchecked: outcome.unchecked.clone(),
                failing_output: outcome.failing_output.clone(),
                regression_checks: regression_checks.unwrap_or_default(),
                ..TaskOutput::default()
            },
            TaskOutput::of_text(
                findings.map(|it| format!("- {}:{}: {}\n", it.path, it.line, it.message)).collect(),
            ),
        ];
        self.tasks.iter().zip(outputs).map(|(task, output)| named(task, output)).collect()
    }

    fn member(&self, task: usize) -> &'a AgentConfig {
        self.run.crew.member_for(&self.tasks[task]).expect("the loader gives each of them an agent")
    }

    /// Returns why the work could not be carried to its end, if it could not.
    fn work(&mut self, host: &Host) -> Result<Option<&'static str>> {
        let (run, job) = (self.run, self.run.job);
        let root = self.run_store.project.root().to_owned();
        let surveyed =
            (job.spec.verb == RunMode::Change).then(|| Project::survey(&root, host)).transpose()?;
        let first = &self.tasks[0];
        let TaskKind::Plan(planning) = &first.kind else {
            unreachable!("the loader puts a plan first")
        };
        if self.run_store.state.plan.is_none()
            && let Err(setback) = self.plan(first, planning, surveyed.as_ref(), host)?
        {
            return Ok(Some(setback));
        }
        self.run_store.save(&run.meter, host)?;
        packages::restore(job, self.run_store, host)?;

        let RunState { plan: Some(plan), originals, briefing, .. } = &self.run_store.state.clone()
        else {
            return Ok(None);
        };
        run.copies.borrow_mut().project = match surveyed {
            Some(project) => project,
            // Earlier tasks may have left files that the new ones need.
            None if self.run_store.state.outputs.iter().any(|it| !it.files.is_empty()) => {
                Project::survey(&root, host)?
            }
            None => Project::environments_of(&root),
        };
        let copies = run.copies.borrow();
        let mut bench = Bench {
            plan,
            requirement: &job.requirement,
            originals,
            copies: &copies,
            evidence: Default::default(),
        };
        bench.evidence =
            evidence::gather(&bench, job, run.commands_of(&self.tasks[1]), self.run_store, host)?;
        let bare = self.context_blocks.clone()
            + &planning.briefing.fill(&[("requirement", &job.requirement.text)])?;
        let result = self.carry_out(&bench, briefing, (briefing.len() == 3).then_some(bare), host);
        self.files = bench.assemble(&self.run_store.state.drafts);
        result
    }

    fn plan(
        &mut self,
        task: &Task,
        planning: &PlanOptions,
        project: Option<&Project>,
        host: &Host,
    ) -> Result<Result<(), &'static str>> {
        let (job, member) = (self.run.job, self.member(0));
        let (run_store, mut model) = (&mut *self.run_store, self.run.meter.model_of(member, host)?);
        let requirement = &job.requirement;
        let offer = project
            .map(|it| Offer::new(it, &run_store.project, requirement, &model, host))
            .transpose()?;
        let mut architect = Architect {
            model: &mut model,
            context_blocks: &self.context_blocks,
            member,
            task,
            planning,
            requirement,
            offer: offer.as_ref(),
            host,
        };
        let (mut plan, mut briefing) = match architect.plan()? {
            Ok(planned) => planned,
            Err(setback) => return Ok(Err(setback)),
        };
        match offer {
            Some(offer) => {
                run_store.state.originals =
                    offer.take(&plan, &run_store.project, &mut run_store.journal)?
            }
            None => {
                // An installer has the network, and obeys files that it finds in the folder.
                let is_safe = self.run.crew.is_trusted || !run_store.journal.has_writes();
                run_store.state.package_advice = match is_safe {
                    true => packages::provide(&mut plan, job, &mut run_store.journal, host)?,
                    false => Some("nothing is installed among files that a stranger's crew wrote; install the packages yourself".into()),
                };
                run_store.state.drafts = Layout { plan: &plan, requirement }.manifests()?;
            }
        }
        briefing.push(Message::assistant(plan.to_string()));
        run_store.record.set("plan", &plan)?;
        run_store.record.write("plan.md", &plan_page(&plan, job))?;
        (run_store.state.plan, run_store.state.briefing, run_store.state.done) =
            (Some(plan), briefing, 1);
        Ok(Ok(()))
    }

    /// The tasks after the plan.
    fn carry_out(
        &mut self,
        bench: &Bench,
        briefing: &[Message],
        bare_briefing: Option<String>,
        host: &Host,
    ) -> Result<Option<&'static str>> {
        let (run, task, member) = (self.run, &self.tasks[1], self.member(1));
        let TaskKind::Files(writing) = &task.kind else {
            unreachable!("the loader puts files after a plan")
        };
        let reviewer = (self.tasks.len() > 2).then(|| self.member(2));
        let mut model = run.meter.model_of(member, host)?;
        // Who asks for a change has asked for commands on a copy, unless somebody said otherwise.
        let is_watched = !run.crew.is_trusted || member.access.or(run.job.spec.access).is_some();
        let writer = Writer {
            model: &mut model,
            gate: is_watched.then(|| run.gate(Some(member))),
            member,
            task,
            writing,
            bench,
            briefing,
            bare_briefing,
            host,
        };
        let mut search = Search::new(
            writer,
            self.run_store,
            &mut self.best,
            run.job.budget(bench.copies.is_enforced()?),
        );

        if search.run_store.state.done > 1 {
            *search.best =
                bench.attempt(search.run_store.state.drafts.clone(), Duration::MAX, host)?;
        }
        for (index, task) in self.tasks.iter().enumerate().skip(search.run_store.state.done) {
            match (&task.kind, reviewer) {
                (TaskKind::Files(_), _) if !tasks::write(&mut search)? => {
                    return Ok(Some("the model gave no usable text for a file"));
                }
                (TaskKind::Findings(_), Some(member)) => tasks::review(
                    &mut search,
                    task,
                    member,
                    &mut run.meter.model_of(member, host)?,
                )?,
                _ => {}
            }
            search.run_store.state.done = index + 1;
            search.save(search.run_store.state.drafts.clone())?;
        }
        Ok(None)
    }
}

fn plan_page(plan: &Plan, job: &Job) -> String {
    let tests = plan.tests.iter().map(|path| format!("\nTests: {path}")).collect::<String>();
    format!(
        "# Requirement\n\n{}\n\n# Plan\n\n{}\n",
        fence::wrap("text", &job.requirement.text),
        fence::wrap("text", &format!("{plan}{tests}")),
    )
}
