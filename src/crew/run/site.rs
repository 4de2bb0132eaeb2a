//! The run's folder as agents and tasks reach it: writes are journalled, commands run on a copy, and
//! what a copy would lack cannot be read.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Run;
use super::output::Digests;
use crate::crew::language::guard;
use crate::event::Host;
use crate::store::digest;
use crate::tools::{Broken, Seen, Site};
use crate::workspace::{
    Files, Output, Project, is_disk_fault, is_secret, relative_path, unified_diff,
};

impl Site for Run<'_> {
    fn files(&self, _: &Host) -> Result<Vec<String>> {
        Ok(self.stage.borrow().project.files.clone())
    }

    fn read(&self, path: &str) -> Result<String> {
        let (path, stage) = (relative_path(path)?, self.stage.borrow());
        ensure!(
            stage.project.has(&path),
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
            stage.project.has(&path),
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
        // The toolbox tells of the call.
        let files = Files::from([(relative_path(path)?, text.into())]);
        self.put(&files, &Host::silent()).map_err(fatal_if_the_disks)
    }

    fn seen(&self) -> Seen {
        self.seen.take()
    }

    fn run(&self, line: &str, host: &Host) -> Result<Output> {
        let copy = self.stage.borrow().copy(&Files::new(), Duration::MAX, host);
        let output = copy.and_then(|it| it.sandbox.run(line, host)).map_err(fatal_if_the_disks)?;
        self.audience.hear_command(line, &output, host);
        Ok(output)
    }
}

/// An agent is told of its own mistakes. One that was told of a full disk would say that it is done.
fn fatal_if_the_disks(error: anyhow::Error) -> anyhow::Error {
    if is_disk_fault(&error) { Broken(format!("{error:#}")).into() } else { error }
}

impl Run<'_> {
    /// Takes the folder as it is now. What the run wrote counts even where git ignores it.
    pub fn survey(&self, host: &Host) -> Result<()> {
        let (keeper, mut project) =
            (self.keeper.borrow(), Project::survey(&self.job.order.folder, host)?);
        for path in keeper.journal.written() {
            if keeper.project.is_file(&path) && !project.secrets.contains(&path) {
                project.add(path);
            }
        }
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

    /// Writes `files`, which have been allowed, over whatever is there.
    pub fn put(&self, files: &Files, host: &Host) -> Result<()> {
        let mut keeper = self.keeper.borrow_mut();
        for path in files.keys() {
            // What is there is the user's, so it is what an undo brings back.
            if keeper.journal.is_edited(path) {
                keeper.journal.watch(path)?;
            }
        }
        keeper.write(files, host)?;
        files.keys().for_each(|path| self.stage.borrow_mut().project.add(path.clone()));
        Ok(())
    }

    pub fn diff(&self, files: &Files) -> Result<String> {
        files
            .iter()
            .map(|(path, text)| Ok(unified_diff(path, self.replaced(path)?.as_deref(), text)))
            .collect()
    }
}
