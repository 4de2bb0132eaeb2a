//! Every write of a run to the user's folder, noted before it is made so that it can be taken back.
//!
//! Whenever the process dies, each file holds either what it held before the run or something that
//! the journal knows of. Anything else is the user's own edit, and is never overwritten.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::digest::digest;
use serde::{Deserialize, Serialize};

use super::files::PendingWrite;
use super::{Files, ProjectDir, Removals, is_disk_fault, relative_path};

const FILE: &str = "journal.json";
const VERSION: u32 = 1;
/// The folders, beside the journal, of files as they were before the run, and of edits that an undo
/// was told to go over.
const ORIGINALS: &str = "originals";
pub const EDITED: &str = "edited";

/// The digest of a file's bytes, or `None` for no file.
type Content = Option<String>;

#[derive(Clone, Default, Serialize, Deserialize)]
struct JournalFile {
    version: u32,
    files: BTreeMap<String, JournalEntry>,
    /// Folders that were made for those files.
    folders: BTreeSet<String>,
    /// Folders that an installer made and filled.
    installed: BTreeSet<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct JournalEntry {
    before: Content,
    written: BTreeSet<Content>,
    /// Of a file that the run removes, for when it is brought back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<u32>,
}

/// A path, its bytes, and its mode if it is not there yet.
type NextVersion = (String, Vec<u8>, Option<u32>);

pub struct UndoJournal {
    project: ProjectDir,
    store: ProjectDir,
    log: JournalFile,
}

impl UndoJournal {
    /// Starts or continues the journal that `store` keeps of the folder `project`.
    pub fn open(project: &Path, store: &Path) -> Result<Self> {
        let (project, store) = (ProjectDir::open(project)?, ProjectDir::open(store)?);
        let log = match store.bytes(FILE)? {
            None => JournalFile { version: VERSION, ..JournalFile::default() },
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
            self.store(&format!("{ORIGINALS}/{}", digest(bytes)), bytes)?;
        }
        let before = bytes.as_deref().map(digest);
        self.log.files.insert(path, JournalEntry { before, ..JournalEntry::default() });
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

    /// Writes `files` and removes those `removed`, all watched or new, unless one has been
    /// [`Self::edited`]. None takes its place until all are on the disk, so a disk that is full or
    /// read-only changes none.
    pub fn write(&mut self, files: &Files, removed: &Removals) -> Result<()> {
        let (mut log, mut stored) = (self.log.clone(), Vec::new());
        for path in files.keys().chain(removed.keys()) {
            ensure!(
                !self.is_edited(&relative_path(path)?),
                "{path} was edited during the run, and is left alone; `devcrew-local resume` goes \
                 on from your version"
            );
        }
        for path in removed.keys() {
            let entry = log.files.entry(path.clone()).or_default();
            entry.written.insert(None);
            entry.mode = self.project.mode(path).or(entry.mode);
        }
        for (path, text) in files {
            let path = relative_path(path)?;
            let origin = removed.iter().find(|(_, to)| to.as_ref() == Some(&path));
            let origin = origin.map(|(from, _)| from);
            let bytes = self.project.encode(origin.unwrap_or(&path), text);
            log.files.entry(path.clone()).or_default().written.insert(Some(digest(&bytes)));
            let folders = path.match_indices('/').map(|(at, _)| path[..at].to_owned());
            log.folders.extend(folders.filter(|it| !self.project.root().join(it).exists()));
            stored.push((path, bytes, origin.and_then(|it| self.project.mode(it))));
        }
        if let Some((path, ..)) = stored.iter().find(|(path, ..)| log.folders.contains(path)) {
            bail!("{path} cannot be both a file and a folder; give one of them another name");
        }
        self.keep_as(&log)?;
        let drafts = draft_all(&self.project, &stored).inspect_err(|_| {
            let made = log.folders.iter().rev().filter(|it| !self.log.folders.contains(*it));
            made.for_each(|folder| self.project.remove_folder_if_empty(folder));
            // If this fails too, the journal only knows of writes that were never made.
            let _ = self.keep();
        })?;
        self.log = log;
        drafts.into_iter().try_for_each(PendingWrite::place)?;
        // Last, so that a kill in the middle of a move leaves both files and not neither.
        for path in removed.keys() {
            self.project.remove(path)?;
            path.rmatch_indices('/')
                .for_each(|(at, _)| self.project.remove_folder_if_empty(&path[..at]));
        }
        Ok(())
    }

    /// Notes that an installer is about to make `folder`.
    pub fn install_into(&mut self, folder: &str) -> Result<()> {
        self.log.installed.insert(relative_path(folder)?);
        self.keep()
    }

    /// Restores what the run wrote, and returns those paths. A file that was edited since stops
    /// it, unless `force` is set, which first keeps the edit under [`EDITED`].
    pub fn undo(&self, force: bool) -> Result<Vec<String>> {
        self.tidy();
        let paths = self.written();
        let edited: Vec<_> = paths.iter().filter(|path| self.is_edited(path)).cloned().collect();
        ensure!(
            force || edited.is_empty(),
            "nothing was undone, because these were edited after the run: {}; add --force to undo \
             it all the same, and to keep a copy of them",
            edited.join(", ")
        );
        for path in edited {
            if let Some(bytes) = self.project.bytes(&path)? {
                self.keep_edit(&path, &bytes)?;
            }
        }
        let drafts = self.originals_of(&paths).and_then(|it| draft_all(&self.project, &it));
        self.take_back(drafts.context("nothing was undone")?, &paths).with_context(|| {
            let folder = self.project.root().display();
            format!("the undo is not complete; check the permissions in {folder}, and repeat it")
        })?;
        Ok(paths)
    }

    /// Under its path, or with a number after that where an earlier undo kept another edit.
    fn keep_edit(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let (mut name, mut number) = (format!("{EDITED}/{path}"), 1);
        while self.store.root().join(&name).is_dir()
            || self.store.bytes(&name)?.is_some_and(|kept| kept != bytes)
        {
            number += 1;
            name = format!("{EDITED}/{path}.{number}");
        }
        self.store(&name, bytes)
    }

    /// What those of `paths` held before the run, where they now hold something else.
    fn originals_of(&self, paths: &[String]) -> Result<Vec<NextVersion>> {
        let mut originals = Vec::new();
        for path in paths {
            let JournalEntry { before, mode, .. } = &self.log.files[path];
            if let Some(name) = before
                && self.content(path)? != *before
            {
                let original = self.store.bytes(&format!("{ORIGINALS}/{name}"))?;
                let original = original.filter(|bytes| digest(bytes) == *name);
                let lost = || format!("the run's copy of {path} is lost or damaged");
                originals.push((path.clone(), original.with_context(lost)?, *mode));
            }
        }
        Ok(originals)
    }

    fn take_back(&self, originals: Vec<PendingWrite>, paths: &[String]) -> Result<()> {
        originals.into_iter().try_for_each(PendingWrite::place)?;
        let mut made = paths.iter().filter(|path| self.log.files[*path].before.is_none());
        made.try_for_each(|path| self.project.remove(path))?;
        self.log.installed.iter().try_for_each(|folder| self.project.remove_folder(folder))?;
        self.log.folders.iter().rev().for_each(|it| self.project.remove_folder_if_empty(it));
        Ok(())
    }

    /// Whether the file is now as the run wrote it.
    pub fn holds_what_it_wrote(&self, path: &str) -> bool {
        let now = self.content(path).unwrap_or_default();
        self.log.files.get(path).is_some_and(|entry| entry.written.contains(&now))
    }

    pub fn is_edited(&self, path: &str) -> bool {
        let Ok(now) = self.content(path) else { return true };
        match self.log.files.get(path) {
            Some(entry) => now != entry.before && !entry.written.contains(&now),
            None => now.is_some(),
        }
    }

    fn content(&self, path: &str) -> Result<Content> {
        Ok(self.project.bytes(path)?.as_deref().map(digest))
    }

    fn keep(&self) -> Result<()> {
        self.keep_as(&self.log)
    }

    fn keep_as(&self, log: &JournalFile) -> Result<()> {
        self.store(FILE, &serde_json::to_vec_pretty(log)?)
    }

    fn store(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.store.write_bytes(name, bytes).map_err(|error| with_advice(error, &self.store))
    }
}

fn draft_all<'a>(project: &'a ProjectDir, files: &[NextVersion]) -> Result<Vec<PendingWrite<'a>>> {
    let drafts = files.iter().map(|(path, bytes, mode)| project.draft(path, bytes, *mode));
    drafts.collect::<Result<_>>().map_err(|error| with_advice(error, project))
}

fn with_advice(error: anyhow::Error, folder: &ProjectDir) -> anyhow::Error {
    if !is_disk_fault(&error) {
        return error;
    }
    error.context(format!("{} is full or read-only; mend that first", folder.root().display()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn files(texts: &[(&str, &str)]) -> Files {
        texts.iter().map(|&(path, text)| (path.into(), text.into())).collect()
    }

    #[test]
    fn files_are_written_together_or_not_at_all() {
        let [project, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let open = || UndoJournal::open(project.path(), store.path()).unwrap();
        let too_large = "x".repeat(devcrew_common::text::MAX_BYTES + 1);
        open()
            .write(&files(&[("a", "new"), ("b/c/d", "new"), ("e", &too_large)]), &Removals::new())
            .unwrap_err();
        open()
            .write(&files(&[("a", "new"), ("b", "new"), ("b/c", "new")]), &Removals::new())
            .unwrap_err();
        assert_eq!(fs::read_dir(&project).unwrap().count(), 0);
        assert!(!open().has_writes());
    }

    #[test]
    fn an_undo_that_lacks_one_original_restores_none() {
        let [project, store] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut journal = UndoJournal::open(project.path(), store.path()).unwrap();
        for path in ["a", "b"] {
            fs::write(project.path().join(path), path).unwrap();
            journal.watch(path).unwrap();
        }
        journal
            .write(&files(&[("0", "new"), ("a", "new"), ("b", "new")]), &Removals::new())
            .unwrap();
        fs::write(store.path().join(ORIGINALS).join(digest("b")), "damaged").unwrap();

        let error = format!("{:#}", journal.undo(false).unwrap_err());
        assert_eq!(error, "nothing was undone: the run's copy of b is lost or damaged");
        assert!(["0", "a", "b"].iter().all(|path| journal.holds_what_it_wrote(path)));
    }
}
