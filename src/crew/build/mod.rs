//! A plan, its files and their review, in a new folder.

mod architect;
mod bench;
pub mod evidence;
pub mod layout;
pub mod review;
mod search;
mod writer;

use std::time::Duration;

use anyhow::Result;
use devcrew_engine::chat::Message;
use devcrew_sandbox::{Project, first_changed, native_line};

use self::architect::Architect;
use self::bench::{Attempt, Bench};
use self::layout::{Layout, README};
use self::search::Search;
use self::writer::Writer;
use super::definition::PlanTasks;
use super::packages;
use super::plan::Plan;
use super::requirement::Requirement;
use super::run::{Run, context};
use super::state::RunState;
use super::state::output::TaskOutput;
use super::state::store::RunStore;
use crate::event::Host;
use crate::outcome::Verdict;
use crate::review::SourceText;
use crate::verify;

pub struct Build<'a, 'm> {
    run: &'a Run<'m>,
    tasks: PlanTasks<'a>,
    requirement: &'a Requirement,
    store: &'a mut RunStore,
    /// Notes, and the results of earlier tasks.
    context_blocks: String,
    /// The last check of the drafts that are kept.
    best: Attempt,
}

impl Build<'_, '_> {
    /// `untimed` is `host` without its time limit.
    pub fn run(run: &Run, tasks: PlanTasks, host: &Host, untimed: &Host) -> Result<TaskOutput> {
        let model = run.meter.model_of(tasks.architect, host)?;
        let mut build = Build {
            context_blocks: context::blocks(run, tasks.plan, None, &model, untimed)?,
            requirement: &Requirement::new(&run.job.spec.requirement)?,
            store: &mut run.folder.store.borrow_mut(),
            best: Attempt::default(),
            run,
            tasks,
        };
        let worked = build.work(host);
        let setback = build.store.setback(worked, untimed)?;
        Ok(build.conclude(setback))
    }

    /// Returns why the work could not be carried to its end, if it could not.
    fn work(&mut self, host: &Host) -> Result<Option<String>> {
        let Self { run, tasks, requirement, .. } = *self;
        if self.store.state.plan.is_none()
            && let Err(setback) = self.plan(host)?
        {
            return Ok(Some(setback.into()));
        }
        self.store.save(&run.meter, host)?;
        packages::restore(run.job, requirement, self.store, host)?;

        let RunState { plan: Some(plan), briefing, outputs, .. } = &self.store.state.clone() else {
            return Ok(None);
        };
        let root = self.store.project.root();
        // Earlier tasks may have left files that the new ones need.
        run.folder.copies.borrow_mut().project = match outputs.iter().any(|it| !it.files.is_empty())
        {
            true => Project::survey(root, host)?,
            false => Project::environments_of(root),
        };
        let evidence =
            evidence::gather(plan, requirement, run.commands_of(tasks.files), &self.store.state);
        let bench = Bench { plan, requirement, copies: &run.folder.copies.borrow(), evidence };
        let bare = self.context_blocks.clone()
            + &tasks.planning.briefing.fill(&[("requirement", &requirement.text)])?;
        self.carry_out(&bench, briefing, (briefing.len() == 3).then_some(bare), host)
    }

    fn plan(&mut self, host: &Host) -> Result<Result<(), &'static str>> {
        let Self { run, tasks, requirement, .. } = *self;
        let store = &mut *self.store;
        let mut architect = Architect {
            model: &mut run.meter.model_of(tasks.architect, host)?,
            context_blocks: &self.context_blocks,
            member: tasks.architect,
            task: tasks.plan,
            planning: tasks.planning,
            requirement,
            host,
        };
        let (mut plan, mut briefing) = match architect.plan()? {
            Ok(planned) => planned,
            Err(setback) => return Ok(Err(setback)),
        };
        // An installer has the network, and obeys files that it finds in the folder.
        store.state.package_advice = match run.crew.is_trusted || !store.journal.has_writes() {
            true => packages::provide(&mut plan, run.job, requirement, &mut store.journal, host)?,
            false => Some("nothing is installed among files that a stranger's crew wrote; install the packages yourself".into()),
        };
        store.state.drafts = Layout { plan: &plan, requirement }.manifests()?;
        briefing.push(Message::assistant(plan.to_string()));
        (store.state.briefing, store.state.done) = (briefing, 1);
        store.keep_plan(plan, &requirement.text).map(Ok)
    }

    /// The tasks after the plan.
    fn carry_out(
        &mut self,
        bench: &Bench,
        briefing: &[Message],
        bare_briefing: Option<String>,
        host: &Host,
    ) -> Result<Option<String>> {
        let (run, tasks, member) = (self.run, self.tasks, self.tasks.writer);
        // Who asks for a build has asked for commands on a copy, unless somebody said otherwise.
        let is_watched = !run.crew.is_trusted || member.access.or(run.job.spec.access).is_some();
        let writer = Writer {
            model: &mut run.meter.model_of(member, host)?,
            gate: is_watched.then(|| run.gate(Some(member))),
            task: tasks.files,
            writing: tasks.writing,
            member,
            bench,
            briefing,
            bare_briefing,
            host,
        };
        let budget = run.job.budget(bench.copies.is_enforced()?);
        let mut search = Search::new(writer, self.store, &mut self.best, budget);
        if search.run_store.state.done > 1 {
            *search.best =
                bench.attempt(search.run_store.state.drafts.clone(), Duration::MAX, host)?;
        } else if !write_files(&mut search)? {
            return Ok(Some("the model gave no usable text for a file".into()));
        }
        if search.run_store.state.done < 3 && tasks.review.is_some() {
            let source = |it: &super::plan::PlannedFile| {
                SourceText::whole(it.path.clone(), &search.best.drafts[&it.path])
            };
            let sources: Vec<_> = bench.plan.sources.iter().map(source).collect();
            let findings =
                review::review(run, tasks, search.run_store, (&sources, briefing), host)?;
            search.revise(&findings)?;
            search.run_store.state.done = 3;
            search.save(search.run_store.state.drafts.clone())?;
        }
        Ok(None)
    }

    /// `setback` is why the work was not carried to its end.
    fn conclude(&mut self, setback: Option<String>) -> TaskOutput {
        let RunState { plan, drafts, misgiving, .. } = self.store.state.clone();
        let (labels, Attempt { report, drafts: checked, .. }) =
            (plan.as_ref().map(Plan::labels), &self.best);
        let missing: Vec<_> =
            labels.iter().flatten().filter(|it| !drafts.contains_key(*it)).cloned().collect();
        let is_checked = checked.iter().all(|(path, text)| drafts.get(path) == Some(text))
            && labels.is_some_and(|all| all.iter().all(|it| checked.contains_key(it)));
        let verdict = match setback {
            _ if is_checked => report.verdict(),
            Some(setback) if !missing.is_empty() => (
                Verdict::Failed,
                Some(format!("planned files are missing: {}; {setback}", missing.join(", "))),
            ),
            setback => {
                (if plan.is_some() { Verdict::Unverified } else { Verdict::Failed }, setback)
            }
        };
        let (store, installer) =
            (&mut *self.store, self.requirement.conventions.installer.as_ref());
        let changed = first_changed(&drafts, &store.project).filter(|_| store.delivers);
        let doubt =
            misgiving.or(changed.map(|path| format!("{path} was changed after it was checked")));

        let installer = installer.filter(|it| store.project.root().join(&it.folder).exists());
        let activate = installer.and_then(|it| it.activate.as_ref()).map(|it| format!("{it} && "));
        let line =
            |command: String| native_line(&(activate.clone().unwrap_or_default() + &command));
        let files = if store.delivers || is_checked { drafts } else { Default::default() };
        let output = TaskOutput {
            run: plan.and_then(|it| it.run.filter(|_| files.contains_key(&it.entry))).map(line),
            test: store.state.test_command.clone().map(line),
            is_pending: !store.delivers && is_checked,
            halts: files.is_empty(),
            files,
            ..TaskOutput::default()
        };
        output.judged(report, verdict).doubted(doubt)
    }
}

/// The task that yields files. Says whether it has them all.
fn write_files(search: &mut Search) -> Result<bool> {
    let Writer { bench: bench @ Bench { plan, requirement, .. }, host, .. } = search.writer;
    let sources: Vec<_> = plan.sources.iter().map(|source| source.path.clone()).collect();
    // The code is settled by the user's examples first, so that the tests are written for code that works.
    for paths in [&sources, &plan.tests].into_iter().filter(|paths| !paths.is_empty()) {
        if !search.draft(paths)? {
            return Ok(false);
        }
        search.settle()?;
        if paths == &sources {
            search.confirm()?;
        }
    }
    search.run_store.state.misgiving = search.misgiving()?;
    let mut drafts = search.best.drafts.clone();
    let test = verify::command_for_people(&search.best.report, &drafts, bench.copies, host)?;
    drafts.entry(README.into()).or_insert(Layout { plan, requirement }.readme(test.as_deref())?);
    (search.run_store.state.test_command, search.run_store.state.done) = (test, 2);
    search.best.drafts = drafts.clone();
    search.save(drafts).map(|()| true)
}
