//! The folder that a build writes to.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

const DEFAULT: &str = "output";

/// An empty folder, held against other builds. Dropping it removes the folders that were made
/// for it, if they are still empty.
#[derive(Debug)]
pub struct OutputFolder {
    path: PathBuf,
    /// Innermost first.
    made: Vec<PathBuf>,
    _lock: fs::File,
}

impl OutputFolder {
    /// Takes `wanted`, or else the first of `output`, `output-2`… under `base` that is free.
    pub fn claim(base: &Path, wanted: Option<&Path>) -> Result<Self> {
        if let Some(wanted) = wanted {
            return Self::take(base.join(wanted))?.with_context(|| {
                format!(
                    "{} already holds files, or another build is using it; a build starts from \
                     nothing, so give --out a new or empty folder",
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
        bail!("every output folder is taken; give --out a new one")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if it holds files or another build has it.
    fn take(path: PathBuf) -> Result<Option<Self>> {
        let advice = format!("cannot write to {}; give --out another folder", path.display());
        let absent = |folder: &&Path| {
            let error = folder.symlink_metadata().err();
            !folder.as_os_str().is_empty() && error.is_some_and(|e| e.kind() == ErrorKind::NotFound)
        };
        let made = path.ancestors().take_while(absent).map(Path::to_path_buf).collect();
        ensure!(
            path.is_dir() || !path.exists(),
            "{} is a file; give --out a folder",
            path.display()
        );
        fs::create_dir_all(&path).context(advice.clone())?;
        let lock = fs::File::open(&path).context(advice.clone())?;
        // A file system without locks is no reason to refuse the build.
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let folder = Self { path, made, _lock: lock };
        if fs::read_dir(&folder.path).context(advice.clone())?.next().is_some() {
            return Ok(None);
        }
        tempfile::tempfile_in(&folder.path).context(advice)?;
        Ok(Some(folder))
    }
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        for folder in &self.made {
            // This fails on a folder that holds anything, as it should.
            let _ = fs::remove_dir(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_first_free_name() {
        let base = tempfile::tempdir().unwrap();
        let base = base.path();
        fs::create_dir(base.join("output")).unwrap();
        fs::write(base.join("output/.hidden"), "").unwrap();
        fs::write(base.join("output-2"), "a file").unwrap();
        fs::create_dir(base.join("output-3")).unwrap();

        let first = OutputFolder::claim(base, None).unwrap();
        let second = OutputFolder::claim(base, None).unwrap();
        assert_eq!(first.path(), base.join("output-3"));
        assert_eq!(second.path(), base.join("output-4"));
    }

    #[test]
    fn only_empty_folders_that_were_made_for_it_are_removed() {
        let base = tempfile::tempdir().unwrap();
        let claim = |path| OutputFolder::claim(base.path(), Some(Path::new(path))).unwrap();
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
