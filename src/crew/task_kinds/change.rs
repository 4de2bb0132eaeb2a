//! A plan, its files and their review, in a project that exists: [`Change`], with a crew's agents and
//! prompts, and kept in a run's record.

use anyhow::Result;
use devcrew_common::digest::digest;
use devcrew_engine::chat::Message;
use devcrew_sandbox::Files;

use crate::change::{
    Author, Change, ChangeAttempt, ChangeLog, ChangeProgress, ChangeRequest, CrewPrompt, Location,
    PlannedEdit, Round, Team,
};
use crate::crew::build::review::review;
use crate::crew::definition::PlanTasks;
use crate::crew::packages;
use crate::crew::plan::{FilePart, Plan, PlannedFile};
use crate::crew::run::{Run, context};
use crate::crew::state::RunState;
use crate::crew::state::output::TaskOutput;
use crate::event::Host;
use crate::review::{Finding, SourceText};
use crate::verify::CheckReport;

/// `untimed` is `host` without its time limit.
pub fn change(run: &Run, tasks: PlanTasks, host: &Host, untimed: &Host) -> Result<TaskOutput> {
    let mut log = RecordedChange { run, tasks, opening: Vec::new(), report: None };
    let worked = work(&mut log, host);
    let store = run.folder.store.borrow();
    let setback = store.setback(worked, untimed)?;
    let RunState { drafts, originals, change, misgiving, .. } = &store.state;
    let (mut files, removed) = (drafts.clone(), change.removed.clone());
    files.retain(|path, text| originals.get(path) != Some(text));
    let Some(report) = log.report.filter(|_| !files.is_empty() || !removed.is_empty()) else {
        let advice = "no edit was found that does it; say more exactly what to change, and where";
        return Ok(TaskOutput::failure(setback.unwrap_or(advice.into())));
    };
    let based_on = originals.iter().map(|(path, text)| (path.clone(), digest(text))).collect();
    let output = TaskOutput { files, removed, based_on, is_pending: true, ..TaskOutput::default() };
    Ok(output.judged(&report, report.verdict()).doubted(misgiving.clone()))
}

/// Returns why the work could not be carried to its end, if it could not.
fn work(log: &mut RecordedChange, host: &Host) -> Result<Option<String>> {
    let RecordedChange { run, tasks, .. } = *log;
    let (job, spec, PlanTasks { planning, writing, .. }) = (run.job, &run.job.spec, tasks);
    packages::install_allowed(job, &mut run.folder.store.borrow_mut().journal, host)?;
    run.folder.survey(host)?;
    let state = run.folder.store.borrow().state.clone();
    let change = Change {
        request: ChangeRequest {
            text: &spec.requirement,
            hints: &spec.hints,
            paths: &spec.paths,
            fixes: &spec.fixes,
        },
        language: job.language,
        checks: run.commands_of(tasks.files),
        test_command: job.test_command.as_deref(),
        budget: job.budget(run.folder.copies.borrow().is_enforced()?),
        progress: state.change,
        earlier: state.drafts,
        host,
    };
    if state.done > 1 && !(change.earlier.is_empty() && change.progress.removed.is_empty()) {
        log.report = Some(change.recheck(&mut run.folder.copies.borrow_mut())?.report);
        return Ok(None);
    }
    log.update(|state| state.plan = state.plan.take().or(Some(Plan::default())))?;

    let (architect, writer) = (tasks.architect, tasks.writer);
    let mut models = [run.meter.model_of(architect, host)?, run.meter.model_of(writer, host)?];
    let briefing = context::blocks(run, tasks.plan, None, &models[0], host)?
        + &planning.briefing.fill(&[("requirement", &spec.requirement)])?;
    log.opening = vec![
        Message::system(&planning.system),
        Message::user(&briefing),
        Message::assistant("Understood."),
    ];
    let prompt = |prompt: CrewPrompt| match prompt {
        CrewPrompt::Plan { project } => {
            let values = [("project", project), ("language", &job.language.name), ("ending", "")];
            tasks.plan.ask(&tasks.plan.description, &values)
        }
        CrewPrompt::Replan { notes } => planning.notes.fill(&[("notes", notes)]),
        CrewPrompt::Write { path, advice } => {
            let values = [("path", path), ("advice", advice), ("requirement", &spec.requirement)];
            tasks.files.ask(&tasks.files.description, &values)
        }
        CrewPrompt::Repair { path, failure, is_test } => {
            let prompt = if is_test { &writing.repair_tests } else { &writing.repair_code };
            tasks.files.ask(prompt, &[("path", path), ("failure", failure)])
        }
        CrewPrompt::Revise { path, findings } => {
            tasks.files.ask(&writing.revise, &[("path", path), ("findings", findings)])
        }
    };
    let [architects, writers] = &mut models;
    let mut team = Team {
        architect: Author {
            model: architects,
            role: &architect.role,
            persona: architect.persona(),
        },
        writer: Author { model: writers, role: &writer.role, persona: writer.persona() },
        prompt: &prompt,
        system: &planning.system,
        briefing,
        max_entries: planning.max_files,
        max_line: planning.max_line,
        max_tokens: writing.max_tokens,
        max_test_tokens: writing.max_test_tokens,
        sequence: run.meter.replies(),
    };
    change.run(&mut run.folder.copies.borrow_mut(), &mut team, log)
}

struct RecordedChange<'a, 'm> {
    run: &'a Run<'m>,
    tasks: PlanTasks<'a>,
    /// The messages that the reviewer's prompts start with.
    opening: Vec<Message>,
    /// Of the drafts in the record.
    report: Option<CheckReport>,
}

impl RecordedChange<'_, '_> {
    fn update(&self, edit: impl FnOnce(&mut RunState)) -> Result<()> {
        let mut store = self.run.folder.store.borrow_mut();
        edit(&mut store.state);
        store.keep(&self.run.meter)
    }
}

impl ChangeLog for RecordedChange<'_, '_> {
    fn progressed(&mut self, progress: &ChangeProgress) -> Result<()> {
        self.update(|state| state.change = progress.clone())
    }

    fn planned(&mut self, edits: &[PlannedEdit]) -> Result<()> {
        let source = |PlannedEdit { location, purpose }: &PlannedEdit| PlannedFile {
            path: location.path.clone(),
            purpose: purpose.clone(),
            signatures: Vec::new(),
            part: location
                .title
                .clone()
                .map(|place| FilePart { place, lines: location.place.lines.clone() }),
        };
        let plan = Plan { sources: edits.iter().map(source).collect(), ..Plan::default() };
        self.run.folder.store.borrow_mut().keep_plan(plan, &self.run.job.spec.requirement)
    }

    fn tried(&mut self, round: Round) -> Result<()> {
        self.run.folder.store.borrow_mut().note(round)
    }

    fn improved(
        &mut self,
        best: &ChangeAttempt,
        originals: Files,
        misgiving: Option<String>,
    ) -> Result<()> {
        self.report = Some(best.report.clone());
        let masker = &self.run.folder.store.borrow().record.masker.clone();
        originals.iter().chain(&best.files).for_each(|(path, text)| masker.learn(Some(path), text));
        self.update(|state| {
            (state.drafts, state.originals, state.misgiving) =
                (best.files.clone(), originals, misgiving)
        })
    }

    fn review(&mut self, changed: &[Location], host: &Host) -> Result<Vec<Finding>> {
        self.update(|state| state.done = 2)?;
        let sources: Vec<_> =
            changed.iter().map(|it| SourceText::whole(it.label(), &it.text)).collect();
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let store = &mut self.run.folder.store.borrow_mut();
        review(self.run, self.tasks, store, (&sources, &self.opening), host)
    }
}
