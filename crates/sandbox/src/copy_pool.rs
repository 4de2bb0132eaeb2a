//! Where files are tried out. Commands run on a working copy, so nothing that they create or change
//! can reach the project, or the next trial.

use std::collections::BTreeMap;
use std::io::{
    ErrorKind, {self},
};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use devcrew_common::Host;

use super::sandbox::ScratchDir;
use super::working_copy::WorkingCopy;
use super::{Limits, Project, ProjectDir, Sandbox};

/// With more files, a second working copy costs more than trials side by side gain.
const MAX_FILES_TO_COPY_TWICE: usize = 1_000;

/// Texts by path.
pub type Files = BTreeMap<String, String>;

/// Files that are to go, each with the path that it moves to, if it does.
pub type Removals = BTreeMap<String, Option<String>>;

/// Sandboxes commands to a folder, as [`Sandbox::new`] does.
pub type SandboxFactory = fn(&ProjectDir, Limits) -> Sandbox;

pub struct CopyPool {
    /// What every copy starts from.
    pub project: Project,
    pub limits: Limits,
    new_sandbox: SandboxFactory,
    idle: IdleCopies,
    /// Holds the working copies, and the compilers' cache that they share.
    folder: ScratchDir,
}

/// The working copies that no trial is using.
#[derive(Clone, Default)]
struct IdleCopies(Arc<Mutex<Vec<WorkingCopy>>>);

impl IdleCopies {
    fn lock(&self) -> MutexGuard<'_, Vec<WorkingCopy>> {
        self.0.lock().expect("no holder panics")
    }
}

/// A working copy in use, and the way to run commands in it. It goes back to its pool when dropped.
pub struct BorrowedCopy {
    pub workspace: ProjectDir,
    pub sandbox: Sandbox,
    working: Option<WorkingCopy>,
    idle: IdleCopies,
}

impl CopyPool {
    pub fn new(project: Project, limits: Limits, new_sandbox: SandboxFactory) -> Result<Self> {
        Ok(Self {
            project,
            limits,
            new_sandbox,
            idle: IdleCopies::default(),
            folder: ScratchDir::new(&[])?,
        })
    }

    /// One with the same rules and no project.
    pub fn empty(&self) -> Result<Self> {
        Self::new(Project::default(), self.limits, self.new_sandbox)
    }

    pub fn is_enforced(&self) -> Result<bool> {
        Ok((self.new_sandbox)(&ProjectDir::open(self.folder.path())?, self.limits).is_enforced())
    }

    /// Whether trials should run side by side, each in a working copy with build caches of its own.
    pub fn suits_parallel_trials(&self) -> bool {
        let is_compiled =
            |path: &String| ["Cargo.toml", "go.mod", ".c"].iter().any(|end| path.ends_with(end));
        let files = &self.project.files;
        files.len() <= MAX_FILES_TO_COPY_TWICE && !files.iter().any(is_compiled)
    }

    /// The project with `files` written over it, where a command may run for `time` at most.
    pub fn copy(&self, files: &Files, time: Duration, host: &Host) -> Result<BorrowedCopy> {
        self.make_copy(files, time, host).map_err(|error| {
            let advice = match error.downcast_ref().map(io::Error::kind) {
                Some(ErrorKind::PermissionDenied) => "add what you cannot read to .gitignore",
                _ => "check TMPDIR and free space",
            };
            let folder = self.folder.path().display();
            error.context(format!("cannot copy the project to {folder}; {advice}"))
        })
    }

    fn make_copy(&self, files: &Files, time: Duration, host: &Host) -> Result<BorrowedCopy> {
        let synced = |mut copy: WorkingCopy| copy.sync(&self.project, files, host).map(|()| copy);
        let used = self.idle.lock().pop();
        // A command can leave a copy beyond repair, as by making a folder read-only.
        let working = match used.map(synced) {
            Some(Ok(copy)) => copy,
            _ => synced(WorkingCopy::new(self.folder.path())?)?,
        };
        let workspace = working.workspace()?;
        let sandbox = (self.new_sandbox)(&workspace, self.limits)
            .within(time)
            .with_cache(&self.folder.path().join("cache"));
        let sandbox = working.equip(sandbox);
        Ok(BorrowedCopy { workspace, sandbox, working: Some(working), idle: self.idle.clone() })
    }
}

impl BorrowedCopy {
    /// For commands that run in `folder`, which may have packages of its own.
    pub fn sandbox_for(&self, folder: &str) -> Sandbox {
        self.sandbox.clone().with_variables(self.working().variables_for(folder))
    }

    /// The project's files that commands go without, by the reason, which follows "they".
    pub fn withheld(&self) -> [(&[String], &'static str); 2] {
        self.working().withheld()
    }

    /// Whether a command has made, changed or removed a file.
    pub fn is_changed(&self) -> bool {
        self.working().is_changed()
    }

    fn working(&self) -> &WorkingCopy {
        self.working.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for BorrowedCopy {
    fn drop(&mut self) {
        self.idle.lock().extend(self.working.take());
    }
}

/// The first of `files` that `workspace` does not hold as it is.
pub fn first_changed<'a>(files: &'a Files, workspace: &ProjectDir) -> Option<&'a str> {
    let differs = |path: &str, text: &String| !workspace.read(path).is_ok_and(|it| it == *text);
    files.iter().find(|(path, text)| differs(path, text)).map(|(path, _)| path.as_str())
}

impl BorrowedCopy {
    /// For tests. It lasts only as long as its pool.
    pub fn holding(files: &[(&str, &str)]) -> (Self, CopyPool) {
        let copies =
            CopyPool::new(Project::default(), Limits::default(), Sandbox::trusted).unwrap();
        let files = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        (copies.copy(&files, Duration::MAX, &Host::silent()).unwrap(), copies)
    }
}
