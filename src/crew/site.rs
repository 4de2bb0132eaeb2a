//! The run's folder as agents and tasks reach it: writes are journalled, commands run on a copy, and
//! what a copy would lack cannot be read.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::definition::Task;
use super::run::Run;
use crate::event::{Effect, Event, Host};
use crate::tools::{Denied, FILE_WRITER, Rights, Site, Warden};
use crate::workspace::{Files, Output, is_secret, relative_path, unified_diff};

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
        let (path, keeper) = (relative_path(path)?, self.keeper.borrow());
        let holds_secrets = is_secret(&path) || self.stage.borrow().project.secrets.contains(&path);
        ensure!(!holds_secrets, "{path} is left alone, because it may hold secrets");
        let is_there = keeper.project.root().join(&path).symlink_metadata().is_ok();
        let old = is_there.then(|| keeper.project.read_to_edit(&path)).transpose();
        old.with_context(|| format!("{path} is left alone"))
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = relative_path(path)?;
        self.replaced(&path)?;
        let journal = &mut self.keeper.borrow_mut().journal;
        // What is there is the user's, so it is what an undo brings back.
        if journal.is_edited(&path) {
            journal.watch(&path)?;
        }
        journal.write(&path, text)?;
        let files = &mut self.stage.borrow_mut().project.files;
        files.extend((!files.contains(&path)).then_some(path));
        Ok(())
    }

    fn run(&self, line: &str, host: &Host) -> Result<Output> {
        self.stage.borrow().copy(&Files::new(), Duration::MAX)?.sandbox.run(line, host)
    }
}

impl Run<'_> {
    /// Writes a task's files, and says whether that was allowed. The path is the crew's choice and
    /// not the agent's, so a read-only agent's answer is saved like anybody's who must ask.
    pub fn save(&self, task: &Task, files: &Files, host: &Host) -> Result<bool> {
        let member = self.crew.member_for(task);
        let mut warden: Warden = self.warden(member);
        if warden.rights == Rights::ReadOnly {
            warden.rights = self.warden(None).rights;
        }
        let changes = || self.diff(files).map(Some);
        if changes()?.is_some_and(|diff| diff.is_empty()) {
            return Ok(true);
        }
        let paths = files.keys().cloned().collect::<Vec<_>>().join(", ");
        match warden.permit(FILE_WRITER, &paths, Effect::Write, &changes, host) {
            Err(error) if error.is::<Denied>() => return Ok(false),
            permitted => permitted?,
        }
        for (path, text) in files {
            self.write(path, text)?;
            host.emit(Event::Tool {
                name: FILE_WRITER.into(),
                subject: path.clone(),
                succeeded: true,
            });
        }
        Ok(true)
    }

    pub fn diff(&self, files: &Files) -> Result<String> {
        files
            .iter()
            .map(|(path, text)| Ok(unified_diff(path, self.replaced(path)?.as_deref(), text)))
            .collect()
    }
}
