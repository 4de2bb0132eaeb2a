//! A run's state with its record, its journal and its folder.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use devcrew_common::Interrupted;
use devcrew_engine::chat::{Message, fence};
use devcrew_sandbox::{Files, ProjectDir, Removals, UndoJournal};
use serde_json::json;

use super::RunState;
use super::output::TaskOutput;
use crate::change::Round;
use crate::crew::definition::Crew;
use crate::crew::metered::UsageMeter;
use crate::crew::plan::Plan;
use crate::crew::record::RunRecord;
use crate::crew::run_spec::{Job, RunMode, RunSpec};
use crate::event::{Event, Host};
use crate::review::learn_secrets;
use crate::tools::{AutoApproveLevel, FILE_WRITER};

pub struct RunStore {
    pub state: RunState,
    pub record: RunRecord,
    pub journal: UndoJournal,
    pub project: ProjectDir,
    /// A build's drafts go to its folder as they come. A change's wait for approval.
    pub delivers: bool,
    _running: File,
}

impl RunStore {
    /// Takes up `record` where it was left, which may be at its start.
    pub fn open(record: RunRecord, crew: &Crew, job: &Job, host: &Host) -> Result<Self> {
        let _running =
            record.lock()?.context("that run is still going on; wait for it, or stop it")?;
        learn_secrets(job.folder.path(), &record.masker, host)?;
        record.masker.learn(None, &job.spec.requirement);
        let mut state = RunState::of(&record)?;
        let place = record.path().display();
        ensure!(state.is_sound(), "`state` in {place} is damaged; start a new run");
        let (project, journal) = (
            ProjectDir::open(job.folder.path())?,
            UndoJournal::open(job.folder.path(), record.path())?,
        );
        // What failed is done again, as is what an undo took back. A build goes on by itself.
        let starts_over = crew.only_builds() || record.get("undone")? == Some(true);
        let stands =
            |output: &&TaskOutput| !starts_over && output.verdict.is_good() && !output.halts;
        state.outputs.truncate(state.outputs.iter().take_while(stands).count());
        let writing = crew.plan_tasks().map(|it| it.files);
        let rights = job.spec.rights(crew, writing.and_then(|task| crew.member_for(task)));
        let is_building =
            writing.is_some_and(|task| state.outputs.iter().all(|it| it.task != task.name));
        let mut run_store = Self {
            state,
            record,
            journal,
            project,
            delivers: job.spec.verb == RunMode::Build && rights >= AutoApproveLevel::Writing,
            _running,
        };
        run_store.journal.tidy();
        if is_building {
            run_store.take_on_edits(host)?;
        }
        run_store.take_on_hints(&job.spec)?;
        run_store
            .record
            .update(json!({"state": run_store.state, "outcome": null, "undone": false}))?;
        Ok(run_store)
    }

    /// The user may have worked on the files since the run stopped, and their work comes first.
    fn take_on_edits(&mut self, host: &Host) -> Result<()> {
        if !self.delivers {
            let RunState { drafts, originals, change, .. } = &self.state;
            let is_edited = |path: &&String| {
                self.project.read(path).ok().as_ref() != originals.get(*path)
                    && !self.journal.holds_what_it_wrote(path)
            };
            let edited = drafts.keys().chain(change.removed.keys()).filter(is_edited);
            let edited = edited.cloned().collect::<Vec<_>>().join(", ");
            if !edited.is_empty() {
                ensure!(
                    !self.journal.has_writes(),
                    "{edited} was edited after the change was applied; start a new change"
                );
                host.notice(format!("{edited} has been edited, so the change is worked out again"));
                self.state = RunState {
                    outputs: std::mem::take(&mut self.state.outputs),
                    replies: self.state.replies,
                    usage: self.state.usage,
                    ..RunState::default()
                };
                // First, or a kill in between would let the old change overwrite the edit.
                self.record.update(json!({"state": self.state, "repairs": null}))?;
                self.journal.forget()?;
            }
            return Ok(());
        }
        let planned = self.state.plan.iter().flat_map(Plan::labels);
        let paths: Vec<_> = planned.chain(self.state.drafts.keys().cloned()).collect();
        for path in paths {
            if self.journal.is_edited(&path) {
                host.notice(format!("going on from your version of {path}"));
                self.state.drafts.insert(
                    path.clone(),
                    self.project.read_to_edit(&path).context(format!("cannot use {path}"))?,
                );
                self.state.done = self.state.done.min(1);
                // First, or a kill in between would let the old draft overwrite the edit.
                self.record.set("state", &self.state)?;
                self.journal.watch(&path)?;
            }
        }
        Ok(())
    }

    /// With a new hint or package the search starts again from the best so far, and has its whole budget.
    fn take_on_hints(&mut self, spec: &RunSpec) -> Result<()> {
        let Some(stored) = self.record.get::<RunSpec>("job")? else { return Ok(()) };
        let hint = spec.hints.get(stored.hints.len());
        if hint.is_none() && spec.packages == stored.packages {
            return Ok(());
        }
        let job = RunSpec { hints: spec.hints.clone(), packages: spec.packages.clone(), ..stored };
        ensure!(
            self.delivers
                || !self.state.drafts.keys().any(|it| self.journal.holds_what_it_wrote(it)),
            "that change is applied; undo it first, or start another"
        );
        let state = &mut self.state;
        (state.done, state.findings) = (state.done.min(1), None);
        state.rounds.clear();
        if let Some(hint) = hint.filter(|_| !state.briefing.is_empty()) {
            state.briefing.extend([Message::user(hint), Message::assistant("Understood.")]);
        }
        self.record.update(json!({"job": job, "state": state, "repairs": null}))
    }

    pub fn keep_plan(&mut self, plan: Plan, requirement: &str) -> Result<()> {
        let tests: String = plan.tests.iter().map(|path| format!("\nTests: {path}")).collect();
        let [requirement, text] =
            [requirement, &format!("{plan}{tests}")].map(|it| fence::wrap("text", it));
        self.record.set("plan", &plan)?;
        self.state.plan = Some(plan);
        self.record
            .write("plan.md", &format!("# Requirement\n\n{requirement}\n\n# Plan\n\n{text}\n"))
    }

    /// Why work that may have run out of time was not carried to its end, if it was not.
    pub fn setback(
        &self,
        worked: Result<Option<String>>,
        untimed: &Host,
    ) -> Result<Option<String>> {
        match worked {
            Err(error) if error.is::<Interrupted>() && untimed.check_cancelled().is_ok() => {
                Ok(Some(self.out_of_time(untimed)))
            }
            worked => worked,
        }
    }

    pub fn keep(&mut self, meter: &UsageMeter) -> Result<()> {
        (self.state.replies, self.state.usage) = (meter.replies(), meter.usage());
        self.record.set("state", &self.state)
    }

    /// Says so, and gives that as the reason for stopping.
    pub fn out_of_time(&self, host: &Host) -> String {
        let text = format!("the time ran out; `devcrew-local resume {}` goes on", self.record.id());
        host.notice(&text);
        text
    }

    /// Keeps the state, and brings a build's folder up to it.
    pub fn save(&mut self, meter: &UsageMeter, host: &Host) -> Result<()> {
        self.keep(meter)?;
        if self.delivers {
            self.write(&self.state.drafts.clone(), &Removals::new(), host)
        } else {
            Ok(())
        }
    }

    /// The one way into the project. It writes those of `files` that are not there already, and if
    /// the disk refuses one, none.
    pub fn write(&mut self, files: &Files, removed: &Removals, host: &Host) -> Result<()> {
        let mut files = files.clone();
        files.retain(|path, text| !self.project.read(path).is_ok_and(|held| held == *text));
        files.iter().for_each(|(path, text)| self.record.masker.learn(Some(path), text));
        if !files.is_empty() || !removed.is_empty() {
            self.journal.write(&files, removed)?;
        }
        for subject in files.into_keys().chain(removed.keys().map(|it| format!("{it} (removed)"))) {
            host.emit(Event::Tool { name: FILE_WRITER.into(), subject, succeeded: true });
        }
        Ok(())
    }

    pub fn note(&mut self, round: Round) -> Result<()> {
        self.state.rounds.push(round);
        self.record.set("repairs", &self.state.rounds)
    }
}
