//! A private temporary folder, which goes away whatever commands have left in it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

pub struct ScratchDir(PathBuf);

impl ScratchDir {
    pub fn new(files: &[(&str, &str)]) -> Result<Self> {
        Self::create(files).with_context(|| {
            let parent = std::env::temp_dir();
            format!("cannot prepare a folder in {}; check TMPDIR and free space", parent.display())
        })
    }

    /// An empty one in `parent`.
    pub fn within(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(private());
        Ok(Self(builder.prefix("devcrew-").tempdir_in(parent)?.keep()))
    }

    fn create(files: &[(&str, &str)]) -> io::Result<Self> {
        let scratch = Self::within(&dunce::canonicalize(std::env::temp_dir())?)?;
        for (name, content) in files {
            fs::write(scratch.path().join(name), content)?;
        }
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        if fs::remove_dir_all(&self.0).is_ok() {
            return;
        }
        // The command left folders that cannot be written, as Go's module cache does.
        let mut folders = vec![self.0.clone()];
        while let Some(folder) = folders.pop() {
            make_private(&folder);
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            folders.extend(inner.map(|entry| entry.path()));
        }
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// On Windows the temporary folder is the user's own already.
fn make_private(#[cfg_attr(windows, expect(unused_variables))] folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, private());
}

#[cfg(unix)]
fn private() -> fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}
