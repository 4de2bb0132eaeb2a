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

use self::architect::Architect;
use self::bench::{Attempt, Bench};
use self::layout::Layout;
use self::writer::Writer;
use super::change::Offer;
use super::definition::{Kind, Member, Planning, Task};
use super::plan::Plan;
use super::run::Run;
use super::run::keeper::{Keeper, State};
use super::run::output::{Output, Promises};
use super::search::Search;
use super::{Job, Verb};
use crate::chat::{Message, fence};
use crate::event::{Host, Interrupted, Outcome};
use crate::tools::Rights;
use crate::verify::formats;
use crate::workspace::{Files, Project};

pub struct Build<'a, 'm> {
    run: &'a Run<'m>,
    tasks: &'a [Task],
    keeper: &'a mut Keeper,
    /// Notes, and the results of earlier tasks.
    material: String,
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
    ) -> Result<(Outcome, Vec<Output>)> {
        let [architect, writer] = [0, 1].map(|index| run.crew.member_for(&tasks[index]));
        ensure!(
            run.warden(writer).rights > Rights::ReadOnly,
            "this crew writes files, so it needs more than --access read-only"
        );
        let model = architect.map(|member| run.meter.model_of(member, host)).transpose()?;
        let material = model
            .map(|model| run.material(&tasks[0], None, &model, untimed))
            .transpose()?
            .unwrap_or_default();
        let (keeper, before) = (&mut *run.keeper.borrow_mut(), run.meter.usage());
        let mut build =
            Build { run, tasks, keeper, material, best: Attempt::default(), files: Files::new() };
        let setback = match build.work(host) {
            Err(error) if error.is::<Interrupted>() && untimed.proceed().is_ok() => {
                Some(build.keeper.out_of_time(untimed))
            }
            setback => setback?.map(String::from),
        };
        let outcome = build.finish(setback, untimed)?;
        let mut outputs = build.outputs(&outcome);
        outputs[1].usage = run.meter.usage() - before;
        Ok((outcome, outputs))
    }

    /// They share a verdict, since they are done again only together.
    fn outputs(&self, outcome: &Outcome) -> Vec<Output> {
        let state = &self.keeper.state;
        let named = |task: &Task, output| Output {
            task: task.name.clone(),
            verdict: outcome.verdict,
            reason: outcome.reason.clone(),
            halts: self.files.is_empty() || outcome.applied == Some(false),
            ..output
        };
        let mut files = self.files.clone();
        files.retain(|path, _| formats::is_code(path));
        let commands = self.run.commands_of(&self.tasks[1]);
        let promises =
            outcome.verdict.is_good().then(|| Promises::new(&files, commands, Vec::new()));
        let findings = state.findings.iter().flat_map(|(findings, _)| findings);
        let outputs = [
            Output::of_text(state.plan.as_ref().map(Plan::to_string).unwrap_or_default()),
            Output {
                files,
                checks: outcome.checks.clone(),
                unchecked: outcome.unchecked.clone(),
                failing_output: outcome.failing_output.clone(),
                promises: promises.unwrap_or_default(),
                ..Output::default()
            },
            Output::of_text(
                findings.map(|it| format!("- {}:{}: {}\n", it.path, it.line, it.message)).collect(),
            ),
        ];
        self.tasks.iter().zip(outputs).map(|(task, output)| named(task, output)).collect()
    }

    fn member(&self, task: usize) -> &'a Member {
        self.run.crew.member_for(&self.tasks[task]).expect("the loader gives each of them an agent")
    }

    /// Returns why the work could not be carried to its end, if it could not.
    fn work(&mut self, host: &Host) -> Result<Option<&'static str>> {
        let (run, job) = (self.run, self.run.job);
        let root = self.keeper.project.root().to_owned();
        let surveyed =
            (job.order.verb == Verb::Change).then(|| Project::survey(&root, host)).transpose()?;
        let first = &self.tasks[0];
        let Kind::Plan(planning) = &first.kind else {
            unreachable!("the loader puts a plan first")
        };
        if self.keeper.state.plan.is_none()
            && let Err(setback) = self.plan(first, planning, surveyed.as_ref(), host)?
        {
            return Ok(Some(setback));
        }
        self.keeper.save(&run.meter, host)?;
        packages::restore(job, self.keeper, host)?;

        let State { plan: Some(plan), originals, briefing, .. } = &self.keeper.state.clone() else {
            return Ok(None);
        };
        run.stage.borrow_mut().project = match surveyed {
            Some(project) => project,
            // Earlier tasks may have left files that the new ones need.
            None if self.keeper.state.outputs.iter().any(|it| !it.files.is_empty()) => {
                Project::survey(&root, host)?
            }
            None => Project::environments_of(&root),
        };
        let stage = run.stage.borrow();
        let mut bench = Bench {
            plan,
            requirement: &job.requirement,
            originals,
            stage: &stage,
            evidence: Default::default(),
        };
        bench.evidence =
            evidence::gather(&bench, job, run.commands_of(&self.tasks[1]), self.keeper, host)?;
        let bare = self.material.clone()
            + &planning.briefing.fill(&[("requirement", &job.requirement.text)])?;
        let result =
            self.carry_out(&bench, briefing, Some(bare).filter(|_| briefing.len() == 3), host);
        self.files = bench.assemble(&self.keeper.state.drafts);
        result
    }

    fn plan(
        &mut self,
        task: &Task,
        planning: &Planning,
        project: Option<&Project>,
        host: &Host,
    ) -> Result<Result<(), &'static str>> {
        let (job, member) = (self.run.job, self.member(0));
        let (keeper, mut model) = (&mut *self.keeper, self.run.meter.model_of(member, host)?);
        let requirement = &job.requirement;
        let offer = project
            .map(|it| Offer::new(it, &keeper.project, requirement, &model, host))
            .transpose()?;
        let mut architect = Architect {
            model: &mut model,
            material: &self.material,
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
                keeper.state.originals = offer.take(&plan, &keeper.project, &mut keeper.journal)?
            }
            None => {
                // An installer has the network, and obeys files that it finds in the folder.
                let is_safe = self.run.crew.is_trusted || !keeper.journal.has_writes();
                keeper.state.package_advice = match is_safe {
                    true => packages::provide(&mut plan, job, &mut keeper.journal, host)?,
                    false => Some("nothing is installed among files that a stranger's crew wrote; install the packages yourself".into()),
                };
                keeper.state.drafts = Layout { plan: &plan, requirement }.manifests()?;
            }
        }
        briefing.push(Message::assistant(plan.to_string()));
        keeper.record.set("plan", &plan)?;
        keeper.record.write("plan.md", &plan_page(&plan, job))?;
        (keeper.state.plan, keeper.state.briefing, keeper.state.done) = (Some(plan), briefing, 1);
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
        let Kind::Files(writing) = &task.kind else {
            unreachable!("the loader puts files after a plan")
        };
        let reviewer = (self.tasks.len() > 2).then(|| self.member(2));
        let mut model = run.meter.model_of(member, host)?;
        // Who asks for a change has asked for commands on a copy, unless somebody said otherwise.
        let is_watched = !run.crew.is_trusted || member.access.or(run.job.order.access).is_some();
        let writer = Writer {
            model: &mut model,
            warden: is_watched.then(|| run.warden(Some(member))),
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
            self.keeper,
            &mut self.best,
            run.job.budget(bench.stage.is_confined()?),
        );

        if search.keeper.state.done > 1 {
            *search.best =
                bench.attempt(search.keeper.state.drafts.clone(), Duration::MAX, host)?;
        }
        for (index, task) in self.tasks.iter().enumerate().skip(search.keeper.state.done) {
            match (&task.kind, reviewer) {
                (Kind::Files(_), _) if !tasks::write(&mut search)? => {
                    return Ok(Some("the model gave no usable text for a file"));
                }
                (Kind::Findings(_), Some(member)) => tasks::review(
                    &mut search,
                    task,
                    member,
                    &mut run.meter.model_of(member, host)?,
                )?,
                _ => {}
            }
            search.keeper.state.done = index + 1;
            search.save(search.keeper.state.drafts.clone())?;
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
