//! Every write of a run to the user's folder, noted before it is made so that it can be taken back.
//!
//! Whenever the process dies, each file holds either what it held before the run or something that
//! the journal knows of. Anything else is the user's own edit, and is never overwritten.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Workspace, relative_path};
use crate::store::digest;

const FILE: &str = "journal.json";
const VERSION: u32 = 1;
/// The folders, beside the journal, of files as they were before the run, and of edits that an undo
/// was told to go over.
const ORIGINALS: &str = "originals";
pub const EDITED: &str = "edited";

/// The digest of a file's bytes, or `None` for no file.
type Content = Option<String>;

#[derive(Default, Serialize, Deserialize)]
struct Log {
    version: u32,
    files: BTreeMap<String, Entry>,
    /// Folders that were made for those files.
    folders: BTreeSet<String>,
    /// Folders that an installer made and filled.
    installed: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    before: Content,
    written: BTreeSet<Content>,
}

pub struct Journal {
    project: Workspace,
    store: Workspace,
    log: Log,
}

impl Journal {
    /// Starts or continues the journal that `store` keeps of the folder `project`.
    pub fn open(project: &Path, store: &Path) -> Result<Self> {
        let (project, store) = (Workspace::open(project)?, Workspace::open(store)?);
        let log = match store.bytes(FILE)? {
            None => Log { version: VERSION, ..Log::default() },
            Some(bytes) => serde_json::from_slice(&bytes)
                .with_context(|| format!("{FILE} in {} is damaged", store.root().display()))?,
        };
        ensure!(log.version == VERSION, "a later release kept this run; upgrade to work on it");
        Ok(Self { project, store, log })
    }

    /// Removes what a kill in the middle of a write left. No other run may have the folder.
    pub fn tidy(&self) {
        self.log.files.keys().for_each(|path| self.project.remove_drafts_beside(path));
    }

    /// Whether the run ever set out to write.
    pub fn has_writes(&self) -> bool {
        !self.log.installed.is_empty() || self.log.files.values().any(|it| !it.written.is_empty())
    }

    /// The files that the run has set out to write.
    pub fn written(&self) -> Vec<String> {
        self.log
            .files
            .iter()
            .filter(|(_, it)| !it.written.is_empty())
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// The text that a file had before the run, if it had one.
    pub fn original(&self, path: &str) -> Option<String> {
        let name = self.log.files.get(path)?.before.as_ref()?;
        self.store.read(&format!("{ORIGINALS}/{name}")).ok()
    }

    /// Takes the file as it is now for the one that the run starts from, and that an undo restores.
    pub fn watch(&mut self, path: &str) -> Result<()> {
        let path = relative_path(path)?;
        let bytes = self.project.bytes(&path)?;
        if let Some(bytes) = &bytes {
            self.store.write_bytes(&format!("{ORIGINALS}/{}", digest(bytes)), bytes)?;
        }
        let before = bytes.as_deref().map(digest);
        self.log.files.insert(path, Entry { before, written: BTreeSet::new() });
        self.keep()
    }

    /// Stops watching, which is safe only while nothing [was written](Self::has_writes).
    pub fn forget(&mut self) -> Result<()> {
        self.log.files.clear();
        self.keep()
    }

    /// The watched or written files that somebody else has changed since.
    pub fn edited(&self) -> Vec<String> {
        self.log.files.keys().filter(|path| self.is_edited(path)).cloned().collect()
    }

    /// Writes a file that is watched or new, unless it has been [`Self::edited`].
    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        let path = &relative_path(path)?;
        ensure!(
            !self.is_edited(path),
            "{path} was edited during the run, and is left alone; `devcrew-local resume` goes on \
             from your version"
        );
        let bytes = self.project.encode(path, text);
        let new = Entry { before: None, written: BTreeSet::new() };
        self.log.files.entry(path.clone()).or_insert(new).written.insert(Some(digest(&bytes)));
        let folders = path.match_indices('/').map(|(at, _)| path[..at].to_owned());
        self.log.folders.extend(folders.filter(|it| !self.project.root().join(it).exists()));
        self.keep()?;
        self.project.write_bytes(path, &bytes)
    }

    /// Notes that an installer is about to make `folder`.
    pub fn install_into(&mut self, folder: &str) -> Result<()> {
        self.log.installed.insert(relative_path(folder)?);
        self.keep()
    }

    /// Restores what the run wrote, and returns those paths. A file that was edited since stops
    /// it, unless `force` is set, which first keeps the edit under [`EDITED`].
    pub fn undo(&mut self, force: bool) -> Result<Vec<String>> {
        self.tidy();
        let files = self.log.files.iter().filter(|(_, entry)| !entry.written.is_empty());
        let paths = files.clone().map(|(path, _)| path.as_str());
        let edited: Vec<_> = paths.filter(|path| self.is_edited(path)).collect();
        ensure!(
            force || edited.is_empty(),
            "nothing was undone, because these were edited after the run: {}; add --force to undo \
             it all the same, and to keep a copy of them",
            edited.join(", ")
        );
        for path in edited {
            if let Some(bytes) = self.project.bytes(path)? {
                self.store.write_bytes(&format!("{EDITED}/{path}"), &bytes)?;
            }
        }
        for (path, entry) in files.clone() {
            match &entry.before {
                None => self.project.remove(path)?,
                Some(name) => {
                    let original = self.store.bytes(&format!("{ORIGINALS}/{name}"))?;
                    let original = original.filter(|bytes| digest(bytes) == *name);
                    let lost = || format!("the run's copy of {path} is lost or damaged");
                    self.project.write_bytes(path, &original.with_context(lost)?)?;
                }
            }
        }
        for folder in &self.log.installed {
            let _ = fs::remove_dir_all(self.project.root().join(folder));
        }
        for folder in self.log.folders.iter().rev() {
            // This fails on a folder that holds anything of the user's, as it should.
            let _ = fs::remove_dir(self.project.root().join(folder));
        }
        Ok(files.map(|(path, _)| path.clone()).collect())
    }

    /// Whether the file is now as the run wrote it.
    pub fn holds_what_it_wrote(&self, path: &str) -> bool {
        let now = self.project.bytes(path).ok().flatten().as_deref().map(digest);
        self.log.files.get(path).is_some_and(|entry| entry.written.contains(&now))
    }

    pub fn is_edited(&self, path: &str) -> bool {
        let Ok(now) = self.project.bytes(path) else { return true };
        let now = now.as_deref().map(digest);
        match self.log.files.get(path) {
            Some(entry) => now != entry.before && !entry.written.contains(&now),
            None => now.is_some(),
        }
    }

    fn keep(&self) -> Result<()> {
        self.store.write(FILE, &serde_json::to_string_pretty(&self.log)?)
    }
}
