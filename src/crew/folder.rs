//! The folder that a run writes to.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use devcrew_sandbox::ProjectDir;

const DEFAULT: &str = "output";
const TRIES: usize = 10;

/// A folder, held against other runs. Dropping it removes the folders that were made
/// for it, if they are still empty.
#[derive(Debug)]
pub struct LockedFolder {
    path: PathBuf,
    /// Innermost first.
    made: Vec<PathBuf>,
    _lock: fs::File,
}

impl LockedFolder {
    /// Takes `wanted`, or else the first of `output`, `output-2`… under `base` that is free.
    pub fn claim(base: &Path, wanted: Option<&Path>) -> Result<Self> {
        if let Some(wanted) = wanted {
            return Self::take(base.join(wanted))?.with_context(|| {
                format!(
                    "{} already holds files, or another run is using it; name a new or empty \
                     folder, or work on those files with `devcrew-local change`",
                    wanted.display()
                )
            });
        }
        for number in 1.. {
            let name = if number == 1 { DEFAULT.into() } else { format!("{DEFAULT}-{number}") };
            let path = base.join(name);
            let not_a_folder = path.symlink_metadata().is_ok_and(|entry| !entry.is_dir());
            if !not_a_folder && let Some(folder) = Self::take(path)? {
                return Ok(folder);
            }
        }
        bail!("every output folder is taken; name a new one")
    }

    /// Takes a folder that exists, whatever it holds.
    pub fn hold(path: &Path) -> Result<Self> {
        let lock = ProjectDir::open(path)?.lock()?.with_context(|| {
            format!("another run is working on {}; wait for it, or stop it", path.display())
        })?;
        Ok(Self { path: path.into(), made: Vec::new(), _lock: lock })
    }

    /// Whether it was made for this run.
    pub fn is_new(&self) -> bool {
        !self.made.is_empty()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if it holds files or another run has it.
    fn take(path: PathBuf) -> Result<Option<Self>> {
        // A run that leaves the folder empty removes it, which can happen between any two steps here.
        let mut tries = (1..TRIES).map(|_| Self::try_to_take(path.clone()));
        tries.find(Result::is_ok).unwrap_or_else(|| Self::try_to_take(path))
    }

    fn try_to_take(path: PathBuf) -> Result<Option<Self>> {
        let advice = format!("cannot write to {}; name another folder", path.display());
        let absent = |folder: &&Path| {
            let error = folder.symlink_metadata().err();
            !folder.as_os_str().is_empty() && error.is_some_and(|e| e.kind() == ErrorKind::NotFound)
        };
        let made = path.ancestors().take_while(absent).map(Path::to_path_buf).collect();
        ensure!(path.is_dir() || !path.exists(), "{} is a file; name a folder", path.display());
        fs::create_dir_all(&path).context(advice.clone())?;
        let Some(lock) = ProjectDir::open(&path).context(advice.clone())?.lock()? else {
            return Ok(None);
        };
        let folder = Self { path, made, _lock: lock };
        if fs::read_dir(&folder.path).context(advice.clone())?.next().is_some() {
            return Ok(None);
        }
        tempfile::tempfile_in(&folder.path).context(advice)?;
        Ok(Some(folder))
    }
}

impl Drop for LockedFolder {
    fn drop(&mut self) {
        for folder in &self.made {
            // This fails on a folder that holds anything, as it should.
            let _ = fs::remove_dir(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_default_is_the_first_free_name() {
        let base = tempfile::tempdir().unwrap();
        let base = base.path();
        fs::create_dir(base.join("output")).unwrap();
        fs::write(base.join("output/.hidden"), "").unwrap();
        fs::write(base.join("output-2"), "a file").unwrap();
        fs::create_dir(base.join("output-3")).unwrap();

        let first = LockedFolder::claim(base, None).unwrap();
        let second = LockedFolder::claim(base, None).unwrap();
        assert_eq!(first.path(), base.join("output-3"));
        assert_eq!(second.path(), base.join("output-4"));
    }

    #[test]
    fn runs_that_start_together_each_get_a_folder_of_their_own() {
        let (base, held) = (tempfile::tempdir().unwrap(), Mutex::new(HashSet::new()));
        let claim_and_leave = || {
            let folder = LockedFolder::claim(base.path(), None).unwrap();
            assert!(held.lock().unwrap().insert(folder.path().to_owned()));
            thread::sleep(Duration::from_millis(5));
            assert!(folder.path().is_dir() && held.lock().unwrap().remove(folder.path()));
        };
        for _ in 0..10 {
            thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(claim_and_leave))));
        }
    }

    #[test]
    fn only_empty_folders_that_were_made_for_it_are_removed() {
        let base = tempfile::tempdir().unwrap();
        let claim = |path| LockedFolder::claim(base.path(), Some(Path::new(path))).unwrap();
        fs::create_dir(base.path().join("theirs")).unwrap();
        drop(claim("theirs/a/b"));
        drop(claim("theirs"));
        assert_eq!(fs::read_dir(base.path().join("theirs")).unwrap().count(), 0);

        let used = claim("used");
        fs::write(used.path().join("a.py"), "").unwrap();
        drop(used);
        assert!(base.path().join("used/a.py").exists());
    }
}
