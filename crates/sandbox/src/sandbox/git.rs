//! The files by which git could be made to run something, later and unsandboxed.

use std::fs::{
    Metadata, {self},
};
use std::path::{Path, PathBuf};

/// Each such file with the time of its last change.
#[derive(PartialEq)]
pub struct GitConfigSnapshot(Vec<(PathBuf, i128)>);

impl GitConfigSnapshot {
    pub fn of(project: &Path) -> Self {
        let git = project.join(".git");
        let hooks = fs::read_dir(git.join("hooks")).into_iter().flatten().flatten();
        let settings = ["config", "config.worktree", "commondir"].map(|name| git.join(name));
        // `.git` itself can be a file that names another folder.
        let paths = hooks.map(|hook| hook.path()).chain(settings).chain([git]);
        let stamp = |path: PathBuf| {
            let file = path.metadata().ok().filter(|file| !file.is_dir())?;
            Some((path, changed(&file)))
        };
        let mut stamps: Vec<_> = paths.filter_map(stamp).collect();
        stamps.sort();
        Self(stamps)
    }
}

/// A time that no command can set.
#[cfg(unix)]
pub fn changed(file: &Metadata) -> i128 {
    use std::os::unix::fs::MetadataExt;
    i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec())
}

#[cfg(windows)]
pub fn changed(file: &Metadata) -> i128 {
    std::os::windows::fs::MetadataExt::last_write_time(file).into()
}
