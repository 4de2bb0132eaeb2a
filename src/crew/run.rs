//! Runs a crew's tasks in order, from wherever the record says that they were left.

use std::time::Duration;

use anyhow::Result;

use super::architect::Architect;
use super::bench::{Attempt, Bench};
use super::change::{self, Offer};
use super::definition::{Kind, Member, Planning, Task};
use super::keeper::{Keeper, State};
use super::layout::{Layout, README};
use super::metered::Metered;
use super::plan::Plan;
use super::record::Record;
use super::search::Search;
use super::writer::Writer;
use super::{Crew, Job, Verb, evidence, packages};
use crate::chat::{ChatModel, ContextOverflow, Message, fence};
use crate::event::{Event, Host, Interrupted, Outcome, Verdict};
use crate::review::{Reviewer, Source};
use crate::verify;
use crate::workspace::{Files, Limits, Project, Stage, first_changed};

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

struct Run<'a> {
    crew: &'a Crew,
    model: Metered<'a>,
    job: &'a Job,
    keeper: Keeper,
    /// The last check of the drafts that are kept, and the files that they make.
    best: Attempt,
    files: Files,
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
        if !bench.stage.is_confined()? {
            // Each command needs the user's approval, which candidates would ask for by the dozen.
            (budget.rounds, budget.revises) = (budget.rounds.min(2), false);
            budget.candidates = 1;
        }
        let (member, bare_briefing) =
            (crew.member_for(task), bare_briefing.filter(|_| !bench.plan.is_change()));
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
                Kind::Files(_) if !write(&mut search)? => {
                    return Ok(Some("the model gave no usable text for a file"));
                }
                Kind::Findings => review(&mut search, task, crew.member_for(task))?,
                _ => {}
            }
            search.keeper.state.done = index + 1;
            search.save(search.keeper.state.drafts.clone())?;
        }
        Ok(None)
    }

    fn finish(&mut self, setback: Option<String>, host: &Host) -> Result<Outcome> {
        let State { plan, drafts, findings, test_command, .. } = self.keeper.state.clone();
        let missing: Vec<_> =
            plan.iter().flat_map(Plan::labels).filter(|it| !drafts.contains_key(it)).collect();
        let is_checked = plan.is_some()
            && self.best.drafts.iter().all(|(label, text)| drafts.get(label) == Some(text))
            && plan
                .iter()
                .flat_map(Plan::labels)
                .all(|label| self.best.drafts.contains_key(&label));
        let (mut verdict, mut reason) = match setback {
            _ if is_checked => self.best.report.verdict(),
            Some(setback) if !missing.is_empty() => (
                Verdict::Failed,
                Some(format!("planned files are missing: {}; {setback}", missing.join(", "))),
            ),
            setback => {
                (if plan.is_some() { Verdict::Unverified } else { Verdict::Failed }, setback)
            }
        };

        let (mut files, mut applied) = (self.files.clone(), None);
        if self.job.order.verb == Verb::Change {
            files.retain(|path, text| {
                is_checked && self.keeper.state.originals.get(path) != Some(text)
            });
            let delivery = change::deliver(&files, verdict, &mut self.keeper, self.job, host)?;
            applied = Some(delivery == Ok(true));
            if let Some(obstacle) = delivery.err().filter(|_| is_checked) {
                (verdict, reason) = (Verdict::Failed, Some(obstacle));
            }
        } else if let Some(path) =
            first_changed(&files, &self.keeper.project).filter(|_| verdict == Verdict::Passed)
        {
            (verdict, reason) =
                (Verdict::Unverified, Some(format!("{path} was changed after it was checked")));
        }

        let plan = plan.unwrap_or_default();
        let mut paths: Vec<_> = files.into_keys().collect();
        paths.sort_by_key(|path| {
            plan.labels().iter().position(|it| it == path).unwrap_or(usize::MAX)
        });
        let installer = self.job.requirement.conventions.installer.as_ref();
        let activate = installer
            .filter(|it| !plan.is_change() && self.keeper.project.root().join(&it.folder).exists());
        let activate = activate
            .and_then(|it| it.activate.as_ref())
            .map(|it| format!("{it} && "))
            .unwrap_or_default();
        Ok(Outcome {
            verdict,
            reason,
            applied,
            id: self.keeper.record.id(),
            model: self.model.name().into(),
            folder: self.job.folder.path().to_string_lossy().into(),
            files: paths,
            checks: self.best.report.summaries(),
            run: plan
                .run
                .filter(|_| drafts.contains_key(&plan.entry))
                .map(|run| format!("{activate}{run}")),
            test: test_command.map(|test| format!("{activate}{test}")),
            findings: findings
                .filter(|(_, is_complete)| *is_complete)
                .map(|(findings, _)| findings.len()),
            record: self.keeper.record.path().to_string_lossy().into(),
            usage: self.model.usage,
        })
    }
}

/// The task that yields files. Says whether it has them all.
fn write(search: &mut Search) -> Result<bool> {
    let Writer { bench: bench @ Bench { plan, requirement, .. }, host, .. } = search.writer;
    let sources: Vec<_> = plan.sources.iter().map(|source| source.label()).collect();
    // The code is settled by the user's examples first, so that the tests are written for code that works.
    for labels in [&sources, &plan.tests].into_iter().filter(|labels| !labels.is_empty()) {
        if !search.draft(labels)? {
            return Ok(false);
        }
        search.settle()?;
    }
    if !plan.is_change() {
        let mut drafts = search.best.drafts.clone();
        let test = verify::command_for_people(&search.best.report, &drafts, bench.stage, host)?;
        drafts
            .entry(README.into())
            .or_insert(Layout { plan, requirement }.readme(test.as_deref())?);
        search.keeper.state.test_command = test;
        search.best.drafts = drafts.clone();
        search.save(drafts)?;
    }
    Ok(true)
}

/// The task that yields findings.
fn review(search: &mut Search, task: &Task, member: &Member) -> Result<()> {
    let Writer { bench, briefing, host, .. } = search.writer;
    if search.keeper.state.findings.is_none() {
        let drafts = bench
            .plan
            .sources
            .iter()
            .map(|it| Source { text: search.best.drafts[&it.label()].clone(), path: it.label() });
        let sources: Vec<_> =
            drafts.filter(|it| bench.original(&it.path).as_ref() != Some(&it.text)).collect();
        let reviewer = Reviewer {
            role: member.role.clone(),
            leading: briefing.to_vec(),
            persona: format!("{}\n{}", member.persona(), task.ask(&task.description, &[])?),
        };
        let report = match reviewer.review(search.writer.model, &sources, host) {
            Err(error) if error.is::<ContextOverflow>() => {
                host.notice(format!("there is no review: {error}"));
                return Ok(());
            }
            report => report?,
        };
        search.keeper.record.set("review", &report)?;
        search.keeper.record.write("review.md", &report.markdown())?;
        search.keeper.state.findings = Some((report.findings.clone(), report.is_complete()));
        search.save(search.best.drafts.clone())?;
    }
    let findings = search.keeper.state.findings.clone().map(|(findings, _)| findings);
    search.revise(&findings.unwrap_or_default())
}

fn plan_page(plan: &Plan, job: &Job) -> String {
    let tests = plan.tests.iter().map(|path| format!("\nTests: {path}")).collect::<String>();
    format!(
        "# Requirement\n\n{}\n\n# Plan\n\n{}\n",
        fence::wrap("text", &job.requirement.text),
        fence::wrap("text", &format!("{plan}{tests}")),
    )
}
