//! The run's folder as agents and tasks reach it: writes are journalled, commands run on a copy, and
//! what a copy would lack cannot be read.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::definition::Task;
use super::guard;
use super::output::Digests;
use super::run::Run;
use crate::event::{Effect, Event, Host};
use crate::store::digest;
use crate::tools::{Denied, FILE_WRITER, Rights, Seen, Site};
use crate::workspace::{Files, Output, Project, abridge, is_secret, relative_path, unified_diff};

const MAX_SHOWN_CHARS: usize = 3_000;

impl Site for Run<'_> {
    fn files(&self, _: &Host) -> Result<Vec<String>> {
        Ok(self.stage.borrow().project.files.clone())
    }

    fn read(&self, path: &str) -> Result<String> {
        let (path, stage) = (relative_path(path)?, self.stage.borrow());
        ensure!(
            stage.project.files.contains(&path),
            "cannot read {path}: it is not there, or is ignored by git, a link or a secret"
        );
        stage.project.text_of(&path)
    }

    fn replaced(&self, path: &str) -> Result<Option<String>> {
        let (path, keeper, stage) =
            (relative_path(path)?, self.keeper.borrow(), self.stage.borrow());
        let holds_secrets = is_secret(&path) || stage.project.secrets.contains(&path);
        ensure!(!holds_secrets, "{path} is left alone, because it may hold secrets");
        if keeper.project.root().join(&path).symlink_metadata().is_err() {
            return Ok(None);
        }
        ensure!(
            stage.project.files.contains(&path),
            "{path} is left alone, because it is ignored by git, a link or only just made; move it away"
        );
        keeper
            .project
            .read_to_edit(&path)
            .map(Some)
            .with_context(|| format!("{path} is left alone"))
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let old = self.replaced(path)?.unwrap_or_default();
        let refusal = guard::refuse_weaker_tests(path, &old, text, false);
        if let Some(why) = refusal.or_else(|| guard::refuse_code(&old, text)) {
            bail!("nothing was written: {why}");
        }
        self.put(path, text)
    }

    fn seen(&self) -> Seen {
        self.seen.take()
    }

    fn run(&self, line: &str, host: &Host) -> Result<Output> {
        let output =
            self.stage.borrow().copy(&Files::new(), Duration::MAX)?.sandbox.run(line, host)?;
        // One who has asked for a command wants its output, and not only an agent's account of it.
        if self.job.order.is_turn {
            let text = format!("{}\n", abridge(output.text().trim_end(), MAX_SHOWN_CHARS));
            host.emit(Event::Result { task: line.into(), text });
        }
        Ok(output)
    }
}

/// What came of a task's files.
#[derive(PartialEq)]
pub enum Saved {
    Yes,
    Denied,
    /// The user has edited this one since the task read it.
    Overtaken(String),
}

impl Run<'_> {
    /// Takes the folder as it is now. What the run wrote counts even where git ignores it.
    pub fn survey(&self, host: &Host) -> Result<()> {
        let (keeper, mut project) =
            (self.keeper.borrow(), Project::survey(&self.job.order.folder, host)?);
        let is_unseen = |path: &String| {
            keeper.project.is_file(path)
                && !project.files.contains(path)
                && !project.secrets.contains(path)
        };
        let unseen: Vec<_> = keeper.journal.written().into_iter().filter(is_unseen).collect();
        project.files.extend(unseen);
        self.stage.borrow_mut().project = project;
        Ok(())
    }

    /// Of those of `paths` that are there.
    pub fn digests<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> Digests {
        let keeper = self.keeper.borrow();
        paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), digest(&keeper.project.read(path).ok()?))))
            .collect()
    }

    /// Writes a task's files, which were worked out from those that have the digests `based_on`. The
    /// crew asks for this and not the agent, so a read-only agent's answer can be saved with consent.
    pub fn save(
        &self,
        task: &Task,
        files: &Files,
        based_on: &Digests,
        host: &Host,
    ) -> Result<Saved> {
        let mut warden = self.warden(self.crew.member_for(task));
        if warden.rights == Rights::ReadOnly {
            warden.rights = self.warden(None).rights.min(Rights::Reading);
        }
        let now = self.digests(files.keys());
        let is_overtaken = |path: &&String| {
            now.get(*path) != based_on.get(*path) && self.keeper.borrow().journal.is_edited(path)
        };
        if let Some(path) = files.keys().find(is_overtaken) {
            return Ok(Saved::Overtaken(path.clone()));
        }
        if self.diff(files)?.is_empty() {
            return Ok(Saved::Yes);
        }
        let paths = files.keys().cloned().collect::<Vec<_>>().join(", ");
        match warden.permit(
            FILE_WRITER,
            &paths,
            Effect::Write,
            &|| self.diff(files).map(Some),
            host,
        ) {
            Err(error) if error.is::<Denied>() => return Ok(Saved::Denied),
            permitted => permitted?,
        }
        for (path, text) in files {
            self.put(path, text)?;
            host.emit(Event::Tool {
                name: FILE_WRITER.into(),
                subject: path.clone(),
                succeeded: true,
            });
        }
        Ok(Saved::Yes)
    }

    fn put(&self, path: &str, text: &str) -> Result<()> {
        let (path, journal) = (relative_path(path)?, &mut self.keeper.borrow_mut().journal);
        // What is there is the user's, so it is what an undo brings back.
        if journal.is_edited(&path) {
            journal.watch(&path)?;
        }
        journal.write(&path, text)?;
        let files = &mut self.stage.borrow_mut().project.files;
        files.extend((!files.contains(&path)).then_some(path));
        Ok(())
    }

    pub fn diff(&self, files: &Files) -> Result<String> {
        files
            .iter()
            .map(|(path, text)| Ok(unified_diff(path, self.replaced(path)?.as_deref(), text)))
            .collect()
    }
}
