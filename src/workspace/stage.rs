//! Where files are tried out. Commands run on a copy, so nothing that they create or change can
//! reach the project, or the next trial.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::sandbox::Scratch;
use super::{Limits, Project, Sandbox, Workspace};
use crate::event::Host;

/// Texts by path.
pub type Files = BTreeMap<String, String>;

/// Confines commands to a folder, as [`Sandbox::new`] does.
pub type Confine = fn(&Workspace, Limits) -> Sandbox;

pub struct Stage {
    /// What every copy starts from.
    pub project: Project,
    pub limits: Limits,
    confine: Confine,
    /// Holds the copies, and the compilers' cache that they share.
    folder: Scratch,
}

/// A temporary folder, and the way to run commands in it.
pub struct Copy {
    pub workspace: Workspace,
    pub sandbox: Sandbox,
    _folder: TempDir,
}

impl Stage {
    pub fn new(project: Project, limits: Limits, confine: Confine) -> Result<Self> {
        Ok(Self { project, limits, confine, folder: Scratch::new(&[])? })
    }

    pub fn is_confined(&self) -> Result<bool> {
        Ok((self.confine)(&Workspace::open(self.folder.path())?, self.limits).is_confined())
    }

    /// The project with `files` written over it, where a command may run for `time` at most.
    pub fn copy(&self, files: &Files, time: Duration, host: &Host) -> Result<Copy> {
        self.make_copy(files, time, host).map_err(|error| {
            let advice = match error.downcast_ref().map(io::Error::kind) {
                Some(ErrorKind::PermissionDenied) => "add what you cannot read to .gitignore",
                _ => "check TMPDIR and free space",
            };
            let folder = self.folder.path().display();
            error.context(format!("cannot copy the project to {folder}; {advice}"))
        })
    }

    fn make_copy(&self, files: &Files, time: Duration, host: &Host) -> Result<Copy> {
        let folder = TempDir::new_in(self.folder.path())?;
        let workspace = Workspace::create(&folder.path().join("project"))?.temporary();
        let cache = Workspace::create(&self.folder.path().join("cache"))?;
        let mut sandbox =
            (self.confine)(&workspace, self.limits).within(time).with_cache(cache.root());

        let Project { root, links, environments, .. } = &self.project;
        let mut made = HashSet::new();
        let mut place = |path: &String, how: fn(&Path, &Path) -> io::Result<()>| {
            host.proceed()?;
            let target = workspace.root().join(path);
            if let Some(parent) = target.parent().filter(|it| made.insert(it.to_path_buf())) {
                fs::create_dir_all(parent)?;
            }
            match how(&root.join(path), &target) {
                // The user goes on working meanwhile.
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                result => result.with_context(|| format!("cannot copy {path}")),
            }
        };
        for path in &self.project.files {
            place(path, |from, to| fs::copy(from, to).map(drop))?;
        }
        for path in links.iter().filter(|path| !environments.contains(path)) {
            place(path, |from, to| link(&fs::read_link(from)?, to))?;
        }
        for path in environments {
            place(path, link)?;
            sandbox = sandbox.with_environment(&root.join(path));
        }
        for (path, text) in files {
            workspace.write(path, text)?;
        }
        Ok(Copy { workspace, sandbox, _folder: folder })
    }
}

/// The first of `files` that `workspace` does not hold as it is.
pub fn first_changed<'a>(files: &'a Files, workspace: &Workspace) -> Option<&'a str> {
    let differs = |path: &str, text: &String| !workspace.read(path).is_ok_and(|it| it == *text);
    files.iter().find(|(path, text)| differs(path, text)).map(|(path, _)| path.as_str())
}

#[cfg(unix)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// A junction needs no privilege. A link to a file does, and is left out where we lack it.
#[cfg(windows)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    use windows_sys::Win32::Foundation::ERROR_PRIVILEGE_NOT_HELD;

    let whole = name.with_file_name("").join(target);
    if whole.is_dir() {
        return junction::create(whole, name);
    }
    match std::os::windows::fs::symlink_file(target, name) {
        Err(error) if error.raw_os_error() == Some(ERROR_PRIVILEGE_NOT_HELD as i32) => Ok(()),
        result => result,
    }
}

#[cfg(test)]
impl Copy {
    /// It lasts only as long as its stage.
    pub fn holding(files: &[(&str, &str)]) -> (Self, Stage) {
        let stage = Stage::new(Project::default(), Limits::default(), Sandbox::new).unwrap();
        let files = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        (stage.copy(&files, Duration::MAX, &Host::silent()).unwrap(), stage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Interrupted;

    /// Or the program would leave in the middle of a long copy, and the copy stay behind.
    #[test]
    fn an_interruption_ends_a_copy() {
        let ((original, _stage), host) = (Copy::holding(&[("a.py", "")]), Host::silent());
        let project = Project::survey(original.workspace.root(), &host).unwrap();
        let stage = Stage::new(project, Limits::default(), Sandbox::new).unwrap();
        host.interrupt();
        let copy = stage.copy(&Files::new(), Duration::MAX, &host);
        assert!(copy.is_err_and(|error| error.is::<Interrupted>()));
    }
}
