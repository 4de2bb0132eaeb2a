//! Runs a crew's tasks in order, from wherever the record says that they were left.

use std::time::Duration;

use anyhow::Result;

use super::architect::Architect;
use super::bench::{Attempt, Bench};
use super::change::Offer;
use super::definition::{Kind, Planning, Task};
use super::keeper::{Keeper, State};
use super::layout::Layout;
use super::metered::Metered;
use super::plan::Plan;
use super::record::Record;
use super::search::Search;
use super::writer::Writer;
use super::{Crew, Job, Verb, evidence, packages, tasks};
use crate::chat::{ChatModel, Message, fence};
use crate::event::{Event, Host, Interrupted, Outcome};
use crate::workspace::{Files, Limits, Project, Stage};

impl Crew {
    /// Does the job, or the rest of the one that `resumed` keeps, and emits [`Event::Finished`].
    /// After an error or an interruption, the files and the record stay as far as they had come.
    pub fn run(
        &self,
        model: &mut dyn ChatModel,
        job: &Job,
        resumed: Option<Record>,
        host: &Host,
    ) -> Result<Outcome> {
        let record = resumed.map_or_else(|| Record::start(&job.runs, &job.order), Ok)?;
        let keeper = Keeper::open(record, job, host)?;
        let mut model = Metered::new(model, job.temperature);
        (model.replies, model.usage) = (keeper.state.replies, keeper.state.usage);
        let mut run =
            Run { crew: self, model, job, keeper, best: Attempt::default(), files: Files::new() };

        let setback = match run.work(&host.within(job.max_time)) {
            Ok(setback) => setback.map(String::from),
            Err(error) if error.is::<Interrupted>() && host.proceed().is_ok() => {
                let text = format!(
                    "the time ran out; `devcrew-local resume {}` goes on",
                    run.keeper.record.id()
                );
                host.notice(&text);
                Some(text)
            }
            Err(error) => {
                if run.keeper.state.plan.is_some() {
                    let id = run.keeper.record.id();
                    host.notice(format!(
                        "the work so far is kept; `devcrew-local resume {id}` goes on from there"
                    ));
                }
                return Err(error);
            }
        };
        let outcome = run.finish(setback, host)?;
        run.keeper
            .record
            .update(serde_json::json!({"checks": outcome.checks, "outcome": outcome}))?;
        host.emit(Event::Finished(outcome.clone().into()));
        Ok(outcome)
    }
}

pub struct Run<'a> {
    crew: &'a Crew,
    pub model: Metered<'a>,
    pub job: &'a Job,
    pub keeper: Keeper,
    /// The last check of the drafts that are kept, and the files that they make.
    pub best: Attempt,
    pub files: Files,
}

impl Run<'_> {
    /// Returns why the work could not be carried to its end, if it could not.
    fn work(&mut self, host: &Host) -> Result<Option<&'static str>> {
        let (crew, job) = (self.crew, self.job);
        let root = self.keeper.project.root().to_owned();
        let surveyed =
            (job.order.verb == Verb::Change).then(|| Project::survey(&root, host)).transpose()?;
        let first = &crew.tasks[0];
        let Kind::Plan(planning) = &first.kind else {
            unreachable!("the loader puts a plan first")
        };
        if self.keeper.state.plan.is_none()
            && let Err(setback) = self.plan(first, planning, surveyed.as_ref(), host)?
        {
            return Ok(Some(setback));
        }
        self.keeper.save(&self.model, host)?;
        packages::restore(job, &mut self.keeper, host)?;

        let State { plan: Some(plan), originals, briefing, .. } = &self.keeper.state.clone() else {
            return Ok(None);
        };
        let project = surveyed.unwrap_or_else(|| Project::environments_of(&root));
        let compiling = Duration::from_secs(job.requirement.language.compile_seconds);
        let stage = Stage::new(
            project,
            Limits { time: job.limits.time + compiling, ..job.limits },
            job.confine,
        )?;
        let mut bench = Bench {
            plan,
            requirement: &job.requirement,
            originals,
            stage: &stage,
            evidence: Default::default(),
        };
        bench.evidence = evidence::gather(&bench, &job.order.checks, &self.keeper, host)?;
        let bare = planning.briefing.fill(&[("requirement", &job.requirement.text)])?;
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
        let (job, keeper, member) = (self.job, &mut self.keeper, self.crew.member_for(task));
        let requirement = &job.requirement;
        let offer = project
            .map(|it| Offer::new(it, &keeper.project, requirement, &self.model, host))
            .transpose()?;
        let mut architect = Architect {
            model: &mut self.model,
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
                keeper.state.package_advice =
                    packages::provide(&mut plan, job, &mut keeper.journal, host)?;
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
        let crew = self.crew;
        let writing = crew.tasks.iter().find_map(|task| match &task.kind {
            Kind::Files(writing) => Some((task, writing)),
            _ => None,
        });
        let Some((task, writing)) = writing else {
            return Ok(Some("the crew has no task that yields files"));
        };
        let mut budget = self.job.order.effort.budget();
        budget.rounds = self.job.order.repairs.unwrap_or(budget.rounds);
        budget.opinions = budget.opinions.min(budget.rounds);
        if !bench.stage.is_confined()? {
            // Each command needs the user's approval, which candidates would ask for by the dozen.
            (budget.rounds, budget.revises) = (budget.rounds.min(2), false);
            (budget.candidates, budget.opinions) = (1, 0);
        }
        let (member, bare_briefing) = (crew.member_for(task), bare_briefing);
        let writer = Writer {
            model: &mut self.model,
            member,
            task,
            writing,
            bench,
            briefing,
            bare_briefing,
            host,
        };
        let mut search = Search::new(writer, &mut self.keeper, &mut self.best, budget);

        if search.keeper.state.done > 1 {
            *search.best =
                bench.attempt(search.keeper.state.drafts.clone(), Duration::MAX, host)?;
        }
        for (index, task) in crew.tasks.iter().enumerate().skip(search.keeper.state.done) {
            match task.kind {
                Kind::Files(_) if !tasks::write(&mut search)? => {
                    return Ok(Some("the model gave no usable text for a file"));
                }
                Kind::Findings => tasks::review(&mut search, task, crew.member_for(task))?,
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
