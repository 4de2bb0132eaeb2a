//! Files beneath one folder. No `..`, absolute path or link leads out of it.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use crate::text;

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Checks a path that a model chose, and returns it in its plain form: `./a//b.py` is `a/b.py`.
pub fn relative_path(path: &str) -> Result<String> {
    ensure!(path.len() <= MAX_PATH_BYTES, "the path is longer than {MAX_PATH_BYTES} bytes");
    ensure!(
        !path.starts_with('/') && !path.starts_with("~/"),
        "{path:?} is an absolute path; give one relative to the project folder"
    );
    // `\` and `:` would mean a folder, a drive or a hidden stream on Windows.
    ensure!(
        !path.contains(|c: char| c.is_control() || c == '\\' || c == ':'),
        "{path:?} holds a control character, `\\` or `:`; use a plain name, with `/` after folders"
    );
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    ensure!(!names.is_empty() && !path.ends_with('/'), "{path:?} does not name a file");
    for name in &names {
        ensure!(*name != "..", "{path:?} holds `..`; stay inside the project folder");
        ensure!(name.len() <= MAX_NAME_BYTES, "{path:?} holds a name over {MAX_NAME_BYTES} bytes");
        // Some file systems ignore letter case and trailing dots and spaces.
        ensure!(
            !name.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git"),
            "{path:?} is in .git, which is off limits"
        );
    }
    Ok(names.join("/"))
}

/// A project folder. Every path is relative to it and must pass [`relative_path`].
pub struct Workspace {
    root: PathBuf,
    dir: Dir,
}

impl Workspace {
    /// Opens a folder that exists.
    pub fn open(folder: &Path) -> Result<Self> {
        let opened = folder.canonicalize().and_then(|root| {
            Ok(Self { dir: Dir::open_ambient_dir(&root, ambient_authority())?, root })
        });
        opened.with_context(|| format!("cannot open the folder {}", folder.display()))
    }

    /// Opens a folder, making it first if need be.
    pub fn create(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create the folder {}", folder.display()))?;
        Self::open(folder)
    }

    /// Absolute, with links resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_file(&self, path: &str) -> bool {
        relative_path(path).is_ok_and(|path| self.dir.is_file(path))
    }

    /// Reads a regular text file. Links are followed only while they stay in the folder.
    pub fn read(&self, path: &str) -> Result<String> {
        let path = relative_path(path)?;
        self.read_text(&path).with_context(|| format!("cannot read {path}"))
    }

    /// Replaces a file in one step, keeping its mode, or creates it and its folders.
    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        let path = relative_path(path)?;
        self.replace(Path::new(&path), content).with_context(|| format!("cannot write {path}"))
    }

    /// Removes, as far as it can, the folder `name` from beside `file`.
    pub fn remove_folder_beside(&self, file: &str, name: &str) {
        if let Ok(file) = relative_path(file) {
            let _ = self.dir.remove_dir_all(Path::new(&file).with_file_name(name));
        }
    }

    fn read_text(&self, path: &str) -> Result<String> {
        let mut options = OpenOptions::new();
        // Opening a named pipe would otherwise wait for a writer.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = self.dir.open_with(path, options.read(true))?;
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        text::read_from(file)
    }

    fn replace(&self, path: &Path, content: &str) -> Result<()> {
        ensure!(content.len() <= text::MAX_BYTES, "it is over {} MiB", text::MAX_BYTES >> 20);
        // Even a link that stays in the folder could lead into .git.
        for step in path.ancestors() {
            let is_link = self.dir.symlink_metadata(step).is_ok_and(|found| found.is_symlink());
            ensure!(!is_link, "{} is a link", step.display());
        }
        if let Some(parent) = path.parent() {
            self.dir.create_dir_all(parent)?;
        }
        let permissions = match self.dir.metadata(path) {
            Ok(old) => {
                ensure!(old.is_file(), "it is not a regular file");
                Some(old.permissions())
            }
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };

        let draft = path.with_file_name(format!(".devcrew-{:016x}.tmp", rand::random::<u64>()));
        let mut file =
            self.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        let written = permissions
            .map_or(Ok(()), |permissions| file.set_permissions(permissions))
            .and_then(|()| file.write_all(content.as_bytes()))
            .and_then(|()| file.sync_all())
            .and_then(|()| self.dir.rename(&draft, &self.dir, path));
        if written.is_err() {
            let _ = self.dir.remove_file(&draft);
        }
        Ok(written?)
    }
}

#[cfg(test)]
#[path = "files_tests.rs"]
mod tests;
