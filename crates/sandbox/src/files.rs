//! Files beneath one folder. No `..`, absolute path or link leads out of it.

use std::fs::File;
use std::io::{
    ErrorKind, Read, Write, {self},
};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use devcrew_common::{paths, text};

use super::encoding::TextEncoding;
use super::{holds_secrets, lock};

const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
/// How the name of a file that is still being written starts and ends.
const DRAFT: (&str, &str) = (".devcrew-", ".tmp");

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
        ensure!(!is_git(name), "{path:?} is in .git, which is off limits");
        ensure!(
            !(cfg!(windows) && paths::is_unfit_for_windows(name)),
            "Windows allows no file named {name:?}; choose another name"
        );
    }
    Ok(names.join("/"))
}

/// File systems variously ignore letter case, trailing dots and spaces, and marks that do not show,
/// and NTFS gives the folder a short name too.
fn is_git(name: &str) -> bool {
    let is_hidden = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = name.replace(is_hidden, "").to_ascii_lowercase();
    matches!(name.trim_end_matches(['.', ' ']), ".git" | "git~1")
}

/// A project folder. Every path is relative to it and must pass [`relative_path`].
pub struct ProjectDir {
    root: PathBuf,
    dir: Dir,
    /// Whether a write waits for the disk.
    durable: bool,
}

impl ProjectDir {
    /// Opens a folder that exists.
    pub fn open(folder: &Path) -> Result<Self> {
        let opened = dunce::canonicalize(folder).and_then(|root| {
            Ok(Self {
                dir: Dir::open_ambient_dir(&root, ambient_authority())?,
                root,
                durable: true,
            })
        });
        opened.with_context(|| format!("cannot open the folder {}", folder.display()))
    }

    /// Opens a folder, making it first if need be.
    pub fn create(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create the folder {}", folder.display()))?;
        Self::open(folder)
    }

    /// For a folder that nobody would miss after a power cut.
    pub(super) fn temporary(self) -> Self {
        Self { durable: false, ..self }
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
        let bytes = self.bytes(path)?.ok_or(io::Error::from(ErrorKind::NotFound));
        bytes
            .map_err(Into::into)
            .and_then(|it| text::decode(&it))
            .context(format!("cannot read {path}"))
    }

    /// A regular file as it is stored, or `None` if there is nothing at `path`.
    pub fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let path = relative_path(path)?;
        self.read_bytes(&path).with_context(|| format!("cannot read {path}"))
    }

    /// Like [`Self::bytes`], for a file that is to leave the folder: no link of any kind, and no secret.
    pub fn bytes_to_share(&self, path: &str) -> Result<Vec<u8>> {
        let path = relative_path(path)?;
        self.refuse_links(Path::new(&path))?;
        let bytes = self.read_bytes(&path)?.context("it is gone")?;
        #[cfg(unix)]
        ensure!(
            cap_std::fs::MetadataExt::nlink(&self.dir.metadata(&path)?) == 1,
            "it has another name, as a hard link"
        );
        ensure!(!holds_secrets(&path, &bytes), "it may hold secrets");
        Ok(bytes)
    }

    /// Replaces a file's text, keeping its encoding and line ends, or creates the file.
    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        self.write_bytes(path, &self.encode(path, content))
    }

    /// What [`Self::write`] would store.
    pub fn encode(&self, path: &str, content: &str) -> Vec<u8> {
        let old = self.bytes(path).ok().flatten();
        old.and_then(|bytes| TextEncoding::of(&bytes).ok()).unwrap_or_default().encode(content)
    }

    /// Replaces a file in one step, keeping its mode, owner and attributes, or creates it and its folders.
    pub fn write_bytes(&self, path: &str, content: &[u8]) -> Result<()> {
        self.draft(path, content, None)?.place()
    }

    /// All of [`Self::write_bytes`] that needs room on the disk, and nothing that shows at `path`.
    /// A new file gets the Unix `mode`, if there is one.
    pub(super) fn draft(
        &self,
        path: &str,
        content: &[u8],
        mode: Option<u32>,
    ) -> Result<PendingWrite<'_>> {
        let (path, (start, end)) = (relative_path(path)?, DRAFT);
        let name = format!("{start}{:016x}{end}", rand::random::<u64>());
        let draft =
            PendingWrite { dir: &self.dir, file: Path::new(&path).with_file_name(name), path };
        self.fill(&draft, content, mode).with_context(|| format!("cannot write {}", draft.path))?;
        Ok(draft)
    }

    /// The text of a file that [`Self::write`] could change and lose nothing else of.
    pub fn read_to_edit(&self, path: &str) -> Result<String> {
        let path = relative_path(path)?;
        self.refuse_links(Path::new(&path))?;
        let file = self.dir.open(&path)?.into_std().metadata()?;
        ensure!(!file.permissions().readonly(), "it is read-only");
        #[cfg(unix)]
        {
            let user = rustix::process::geteuid();
            ensure!(file.nlink() == 1, "it has another name, as a hard link");
            ensure!(user.is_root() || file.uid() == user.as_raw(), "another user owns it");
        }
        let bytes = self.read_bytes(&path)?.context("it is gone")?;
        TextEncoding::of(&bytes)?;
        text::decode(&bytes)
    }

    /// The permissions of a file, on Unix.
    pub(super) fn mode(&self, path: &str) -> Option<u32> {
        let _file = self.dir.metadata(path).ok()?;
        cfg_select! {
            unix => Some(cap_std::fs::MetadataExt::mode(&_file) & 0o777),
            _ => None,
        }
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, path: &str) -> Result<()> {
        self.refuse_links(Path::new(&relative_path(path)?))?;
        removed(path, self.dir.remove_file(path))
    }

    /// Removes a folder with all that it holds, if it is there.
    pub(super) fn remove_folder(&self, path: &str) -> Result<()> {
        removed(path, self.dir.remove_dir_all(relative_path(path)?))
    }

    pub(super) fn remove_folder_if_empty(&self, path: &str) {
        let _ = self.dir.remove_dir(path);
    }

    /// Removes what a write that was killed may have left beside `path`.
    pub fn remove_drafts_beside(&self, path: &str) {
        let folder = Path::new(".").join(path).with_file_name("");
        for entry in self.dir.read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(DRAFT.0) && name.ends_with(DRAFT.1) {
                let _ = entry.remove_file();
            }
        }
    }

    /// Keeps other runs from writing to the folder for as long as the result lives. `None` if one
    /// has it already.
    pub fn lock(&self) -> Result<Option<File>> {
        lock::take(&self.root).with_context(|| format!("cannot lock {}", self.root.display()))
    }

    fn read_bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let mut options = OpenOptions::new();
        // Opening a named pipe would otherwise wait for a writer.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = match self.dir.open_with(path, options.read(true)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        let mut bytes = Vec::new();
        file.take(text::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        refuse_oversized(&bytes)?;
        Ok(Some(bytes))
    }

    /// Even a link that stays in the folder could lead into .git.
    fn refuse_links(&self, path: &Path) -> Result<()> {
        for step in path.ancestors() {
            let is_link = self.dir.symlink_metadata(step).is_ok_and(|found| found.is_symlink());
            ensure!(!is_link, "{} is a link", step.display());
        }
        Ok(())
    }

    fn fill(&self, draft: &PendingWrite, content: &[u8], mode: Option<u32>) -> Result<()> {
        let path = Path::new(&draft.path);
        refuse_oversized(content)?;
        self.refuse_links(path)?;
        if let Some(parent) = path.parent() {
            self.dir.create_dir_all(parent)?;
        }
        let old = match self.dir.metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old?),
        };
        ensure!(old.as_ref().is_none_or(Metadata::is_file), "it is not a regular file");

        let mut file =
            self.dir.open_with(&draft.file, OpenOptions::new().write(true).create_new(true))?;
        #[cfg(unix)]
        if old.is_some() {
            copy_attributes(&self.root.join(path), &self.root.join(&draft.file));
        }
        #[cfg(unix)]
        if let Some(mode) = mode {
            file.set_permissions(cap_std::fs::PermissionsExt::from_mode(mode))?;
        }
        #[cfg(not(unix))]
        let _ = mode;
        old.map_or(Ok(()), |old| take_over(&old, &file))?;
        file.write_all(content)?;
        if self.durable {
            file.sync_all()?;
        }
        Ok(())
    }
}

/// A file's next version, written beside it. It is removed unless it is placed.
pub(super) struct PendingWrite<'a> {
    dir: &'a Dir,
    file: PathBuf,
    path: String,
}

impl PendingWrite<'_> {
    pub fn place(self) -> Result<()> {
        paths::when_free(|| self.dir.rename(&self.file, self.dir, &self.path))
            .with_context(|| format!("cannot write {}", self.path))
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        let _ = self.dir.remove_file(&self.file);
    }
}

/// Whether the disk is full or closed to us, which no other path or text would mend.
pub fn is_disk_fault(error: &anyhow::Error) -> bool {
    use ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};

    // A path that leads out of the folder is denied too, but not by the system.
    let cause = error.downcast_ref::<io::Error>().filter(|it| it.raw_os_error().is_some());
    matches!(
        cause.map(io::Error::kind),
        Some(StorageFull | QuotaExceeded | ReadOnlyFilesystem | PermissionDenied)
    )
}

fn removed(path: &str, result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {path}")),
    }
}

fn refuse_oversized(bytes: &[u8]) -> Result<()> {
    ensure!(bytes.len() <= text::MAX_BYTES, "it is over {} MiB", text::MAX_BYTES >> 20);
    Ok(())
}

/// Extended attributes hold access lists, labels and tags. Some are the system's alone to set.
#[cfg(unix)]
fn copy_attributes(old: &Path, new: &Path) {
    for name in xattr::list(old).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get(old, &name) {
            let _ = xattr::set(new, &name, &value);
        }
    }
}

/// Gives `new` the owner and the mode of the file that it replaces.
fn take_over(old: &Metadata, new: &cap_std::fs::File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use cap_std::fs::MetadataExt;
        // Only root may give a file away, and only a member may choose its group.
        let _ = std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid()));
    }
    new.set_permissions(old.permissions())
}

#[cfg(test)]
#[path = "files_tests.rs"]
mod tests;
