//! The files by which git could be made to run something, later and unconfined.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Each such file with the time of its last change, which no command can set.
#[derive(PartialEq)]
pub struct GitControls(Vec<(PathBuf, i64, i64)>);

impl GitControls {
    pub fn of(project: &Path) -> Self {
        let git = project.join(".git");
        let hooks = fs::read_dir(git.join("hooks")).into_iter().flatten().flatten();
        let settings = ["config", "config.worktree", "commondir"].map(|name| git.join(name));
        // `.git` itself can be a file that names another folder.
        let paths = hooks.map(|hook| hook.path()).chain(settings).chain([git]);
        let stamp = |path: PathBuf| {
            let file = path.metadata().ok().filter(|file| !file.is_dir())?;
            Some((path, file.ctime(), file.ctime_nsec()))
        };
        let mut stamps: Vec<_> = paths.filter_map(stamp).collect();
        stamps.sort();
        Self(stamps)
    }
}
