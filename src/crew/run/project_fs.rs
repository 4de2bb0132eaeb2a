//! The run's folder as agents and tasks reach it: writes are journalled, commands run on a copy, and
//! what a copy would lack cannot be read.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::digest::digest;
use devcrew_sandbox::{
    CommandOutput, Files, Project, is_disk_fault, is_secret, relative_path, unified_diff,
};

use super::Run;
use super::output::FileDigests;
use crate::crew::language::rewrite_guard;
use crate::event::Host;
use crate::tools::{FatalToolError, ProjectFs, SeenFiles};

impl ProjectFs for Run<'_> {
    fn files(&self, _: &Host) -> Result<Vec<String>> {
        Ok(self.copies.borrow().project.files.clone())
    }

    fn read(&self, path: &str) -> Result<String> {
        let (path, copies) = (relative_path(path)?, self.copies.borrow());
        ensure!(
            copies.project.has(&path),
            "cannot read {path}: it is not there, or is ignored by git, a link or a secret"
        );
        copies.project.text_of(&path)
    }

    fn replaced(&self, path: &str) -> Result<Option<String>> {
        let (path, run_store, copies) =
            (relative_path(path)?, self.run_store.borrow(), self.copies.borrow());
        let holds_secrets = is_secret(&path) || copies.project.secrets.contains(&path);
        ensure!(!holds_secrets, "{path} is left alone, because it may hold secrets");
        if run_store.project.root().join(&path).symlink_metadata().is_err() {
            return Ok(None);
        }
        ensure!(
            copies.project.has(&path),
            "{path} is left alone, because it is ignored by git, a link or only just made; move it away"
        );
        run_store
            .project
            .read_to_edit(&path)
            .map(Some)
            .with_context(|| format!("{path} is left alone"))
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        let old = self.replaced(path)?.unwrap_or_default();
        let refusal = rewrite_guard::refuse_weaker_tests(path, &old, text, false);
        if let Some(why) = refusal.or_else(|| rewrite_guard::refuse_code(&old, text)) {
            bail!("nothing was written: {why}");
        }
        // The toolbox tells of the call.
        let files = Files::from([(relative_path(path)?, text.into())]);
        self.put(&files, &Host::silent()).map_err(fatal_if_the_disks)
    }

    fn seen(&self) -> SeenFiles {
        self.seen.take()
    }

    fn run(&self, line: &str, host: &Host) -> Result<CommandOutput> {
        let copy = self.copies.borrow().copy(&Files::new(), Duration::MAX, host);
        let output = copy.and_then(|it| it.sandbox.run(line, host)).map_err(fatal_if_the_disks)?;
        self.hooks.hear_command(line, &output, host);
        Ok(output)
    }
}

/// An agent is told of its own mistakes. One that was told of a full disk would say that it is done.
fn fatal_if_the_disks(error: anyhow::Error) -> anyhow::Error {
    if is_disk_fault(&error) { FatalToolError(format!("{error:#}")).into() } else { error }
}

impl Run<'_> {
    /// Takes the folder as it is now. What the run wrote counts even where git ignores it.
    pub fn survey(&self, host: &Host) -> Result<()> {
        let (run_store, mut project) =
            (self.run_store.borrow(), Project::survey(&self.job.spec.folder, host)?);
        for path in run_store.journal.written() {
            if run_store.project.is_file(&path) && !project.secrets.contains(&path) {
                project.add(path);
            }
        }
        self.copies.borrow_mut().project = project;
        Ok(())
    }

    /// Of those of `paths` that are there.
    pub fn digests<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> FileDigests {
        let run_store = self.run_store.borrow();
        paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), digest(&run_store.project.read(path).ok()?))))
            .collect()
    }

    /// Writes `files`, which have been allowed, over whatever is there.
    pub fn put(&self, files: &Files, host: &Host) -> Result<()> {
        let mut run_store = self.run_store.borrow_mut();
        for path in files.keys() {
            // What is there is the user's, so it is what an undo brings back.
            if run_store.journal.is_edited(path) {
                run_store.journal.watch(path)?;
            }
        }
        run_store.write(files, host)?;
        files.keys().for_each(|path| self.copies.borrow_mut().project.add(path.clone()));
        Ok(())
    }

    pub fn diff(&self, files: &Files) -> Result<String> {
        files
            .iter()
            .map(|(path, text)| Ok(unified_diff(path, self.replaced(path)?.as_deref(), text)))
            .collect()
    }
}
