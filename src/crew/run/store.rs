//! How far a run has come, kept after every step so that it can go on from there.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use devcrew_common::TokenUsage;
use devcrew_engine::chat::Message;
use devcrew_sandbox::{Files, ProjectDir, UndoJournal};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::metered::UsageMeter;
use super::output::TaskOutput;
use crate::crew::plan::{Plan, PlannedFile};
use crate::crew::record::RunRecord;
use crate::crew::search::Round;
use crate::crew::{Crew, Job, RunMode};
use crate::event::{Event, Host};
use crate::review::{Finding, learn_secrets};
use crate::tools::{AutoApproveLevel, FILE_WRITER};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunState {
    /// What the crew's tasks have yielded, in order.
    pub outputs: Vec<TaskOutput>,
    /// The rest is of a plan and its files. This is how many of their tasks are done.
    pub done: usize,
    pub plan: Option<Plan>,
    /// The messages that hold the requirement and the plan.
    pub briefing: Vec<Message>,
    /// What to do if a package that was not installed turns out to be missing.
    pub package_advice: Option<String>,
    /// The planned files that a change starts from.
    pub originals: Files,
    /// The best text so far of everything that the run writes, and the first, by label.
    pub drafts: Files,
    pub first_drafts: Files,
    #[serde(skip)]
    pub rounds: Vec<Round>,
    /// With whether the review read everything.
    pub findings: Option<(Vec<Finding>, bool)>,
    /// Why passing the checks is no proof, if the search found a reason.
    pub misgiving: Option<String>,
    pub test_command: Option<String>,
    pub replies: u64,
    pub usage: TokenUsage,
}

impl RunState {
    pub fn of(record: &RunRecord) -> Result<Self> {
        Ok(Self {
            rounds: record.get("repairs")?.unwrap_or_default(),
            ..record.get("state")?.unwrap_or_default()
        })
    }

    /// All that `task` has yielded, as Markdown.
    pub fn page_of(&self, task: &str) -> String {
        let outputs = self.outputs.iter().filter(|it| it.task == task);
        outputs.map(TaskOutput::page).collect::<Vec<_>>().join("\n")
    }

    /// Whether its parts agree, as the work that goes on from it takes for granted.
    fn is_sound(&self) -> bool {
        let is_drafted = |source: &PlannedFile| self.drafts.contains_key(&source.label());
        let fits = |plan: &Plan| {
            plan.fits(&self.originals) && (self.done < 2 || plan.sources.iter().all(is_drafted))
        };
        self.plan.as_ref().is_none_or(fits) && u32::try_from(self.replies).is_ok()
    }
}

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
        let writing = crew.build().map(|tasks| &crew.tasks[tasks.start + 1]);
        let rights = crew.rights(writing.and_then(|task| crew.member_for(task)), &job.spec);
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
        run_store
            .record
            .update(json!({"state": run_store.state, "outcome": null, "undone": false}))?;
        Ok(run_store)
    }

    /// The user may have worked on the files since the run stopped, and their work comes first.
    fn take_on_edits(&mut self, host: &Host) -> Result<()> {
        if !self.delivers {
            let edited = self.journal.edited().join(", ");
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
        if self.delivers { self.write(&self.state.drafts.clone(), host) } else { Ok(()) }
    }

    /// The one way into the project. It writes those of `files` that are not there already, and if
    /// the disk refuses one, none.
    pub fn write(&mut self, files: &Files, host: &Host) -> Result<()> {
        let mut files = files.clone();
        files.retain(|path, text| !self.project.read(path).is_ok_and(|held| held == *text));
        files.iter().for_each(|(path, text)| self.record.masker.learn(Some(path), text));
        if !files.is_empty() {
            self.journal.write(&files)?;
        }
        for subject in files.into_keys() {
            host.emit(Event::Tool { name: FILE_WRITER.into(), subject, succeeded: true });
        }
        Ok(())
    }

    pub fn note(&mut self, round: Round) -> Result<()> {
        self.state.rounds.push(round);
        self.record.set("repairs", &self.state.rounds)
    }
}
