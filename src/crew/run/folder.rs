//! The run's folder as agents and tasks reach it: writes are journalled, commands run on a copy, and
//! what a copy would lack cannot be read.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::digest::digest;
use devcrew_sandbox::{
    CommandOutput, CopyPool, Files, Project, Removals, abridge, is_disk_fault, is_secret,
    relative_path, removal_diff, unified_diff,
};

use super::AgentSession;
use crate::conventions::rewrite_guard;
use crate::crew::run_spec::Job;
use crate::crew::state::output::{FileDigests, TaskOutput};
use crate::crew::state::store::RunStore;
use crate::event::{Event, Host};
use crate::tools::{FatalToolError, ProjectFs, ProjectReader, SeenFiles};

/// Of a command's output.
const MAX_SHOWN_CHARS: usize = 3_000;

pub struct RunFolder<'a> {
    pub store: RefCell<RunStore>,
    /// Where commands run. Its project is the folder as the present task found it.
    pub copies: RefCell<CopyPool>,
    session: &'a AgentSession,
}

impl ProjectReader for RunFolder<'_> {
    fn files(&self, host: &Host) -> Result<Vec<String>> {
        self.copies.borrow().project.files(host)
    }

    fn read(&self, path: &str) -> Result<String> {
        ProjectReader::read(&self.copies.borrow().project, path)
    }
}

impl ProjectFs for RunFolder<'_> {
    fn replaced(&self, path: &str) -> Result<Option<String>> {
        let (path, run_store, copies) =
            (relative_path(path)?, self.store.borrow(), self.copies.borrow());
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
        self.put(&files, &Removals::new(), &Host::silent()).map_err(fatal_if_the_disks)
    }

    fn seen(&self) -> SeenFiles {
        self.session.seen.take()
    }

    fn run(&self, line: &str, host: &Host) -> Result<CommandOutput> {
        let copy = self.copies.borrow().copy(&Files::new(), Duration::MAX, host);
        let output = copy.and_then(|it| it.sandbox.run(line, host)).map_err(fatal_if_the_disks)?;
        // One who has asked for a command wants its output, and not only an agent's account of it.
        if self.session.turn.is_some() {
            let text = format!("{}\n", abridge(output.text().trim_end(), MAX_SHOWN_CHARS));
            host.emit(Event::Result { task: line.into(), text });
        }
        Ok(output)
    }
}

/// An agent is told of its own mistakes. One that was told of a full disk would say that it is done.
fn fatal_if_the_disks(error: anyhow::Error) -> anyhow::Error {
    if is_disk_fault(&error) { FatalToolError(format!("{error:#}")).into() } else { error }
}

impl<'a> RunFolder<'a> {
    pub fn new(store: RunStore, job: &Job, session: &'a AgentSession) -> Result<Self> {
        let copies =
            CopyPool::new(Project::default(), job.language.limits(job.limits), job.new_sandbox)?;
        Ok(Self { store: store.into(), copies: copies.into(), session })
    }

    /// Takes the folder as it is now. What the run wrote counts even where git ignores it.
    pub fn survey(&self, host: &Host) -> Result<()> {
        let (run_store, mut project) =
            (self.store.borrow(), Project::survey(self.store.borrow().project.root(), host)?);
        for path in run_store.journal.written() {
            if run_store.project.is_file(&path) && !project.secrets.contains(&path) {
                project.add(path);
            }
        }
        self.copies.borrow_mut().project = project;
        Ok(())
    }

    /// Of those of `paths` that are there.
    pub fn digests<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> FileDigests {
        let run_store = self.store.borrow();
        paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), digest(&run_store.project.read(path).ok()?))))
            .collect()
    }

    /// The first of the files of `output` that the user has edited since it was based on them.
    pub fn overtaken(&self, output: &TaskOutput) -> Option<String> {
        let (now, store) = (self.digests(output.paths()), self.store.borrow());
        let is_edited = |path: &&String| {
            now.get(*path) != output.based_on.get(*path) && !store.journal.holds_what_it_wrote(path)
        };
        output.paths().find(is_edited).cloned()
    }

    /// Writes `files` over whatever is there, and removes others. That has been allowed.
    pub fn put(&self, files: &Files, removed: &Removals, host: &Host) -> Result<()> {
        let mut store = self.store.borrow_mut();
        for path in files.keys().chain(removed.keys()) {
            // What is there is the user's, so it is what an undo brings back.
            if store.journal.is_edited(path) {
                store.journal.watch(path)?;
            }
        }
        store.write(files, removed, host)?;
        files.keys().for_each(|path| self.copies.borrow_mut().project.add(path.clone()));
        Ok(())
    }

    pub fn diff(&self, files: &Files, removed: &Removals) -> Result<String> {
        let (mut patch, mut files) = (String::new(), files.clone());
        for (path, to) in removed {
            if let Some(old) = self.replaced(path)? {
                let new = to.as_ref().and_then(|to| files.remove_entry(to));
                patch += &removal_diff(path, &old, new.as_ref().map(|(to, text)| (&**to, &**text)));
            }
        }
        for (path, text) in &files {
            patch += &unified_diff(path, self.replaced(path)?.as_deref(), text);
        }
        Ok(patch)
    }
}
