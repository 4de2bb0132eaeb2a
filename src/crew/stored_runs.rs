//! The runs that have been kept: listing them, finding one, and taking one back.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::{EDITED, UndoJournal, is_locked};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::record::RunRecord;
use super::state::RunState;
use super::{LockedFolder, RunMode, RunSpec};
use crate::event::Host;
use crate::outcome::{Outcome, Verdict};
use crate::secrets::SecretMasker;

const ADVICE: &str = "`devcrew-local runs` lists them with their ids";

/// A run, as its record has it.
#[derive(Serialize)]
pub struct StoredRun {
    pub id: String,
    /// Unix time.
    pub started: i64,
    pub status: RunStatus,
    #[serde(flatten)]
    pub spec: RunSpec,
    #[serde(rename = "record")]
    path: PathBuf,
    #[serde(skip)]
    started_ns: u32,
    /// For whatever is shown of `spec`.
    #[serde(skip)]
    pub masker: SecretMasker,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Running,
    Stopped,
    Undone,
    NotApplied,
    #[serde(untagged)]
    Ended(Verdict),
}

impl RunStatus {
    /// Of a run that came to its end.
    pub fn of(verdict: Verdict, applied: Option<bool>) -> Self {
        let is_withheld = applied == Some(false) && verdict != Verdict::Failed;
        if is_withheld { Self::NotApplied } else { Self::Ended(verdict) }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotApplied => formatter.write_str("not applied"),
            Self::Ended(verdict) => verdict.fmt(formatter),
            _ => self.serialize(formatter),
        }
    }
}

/// What a list needs of a record.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RecordHeader {
    version: u64,
    started: i64,
    started_ns: u32,
    job: Option<RunSpec>,
    outcome: Option<StoredVerdict>,
    undone: bool,
    secrets: Vec<String>,
}

#[derive(Deserialize)]
struct StoredVerdict {
    verdict: Verdict,
    applied: Option<bool>,
}

/// Those under `model_pool`, each of which may hold a record.
pub fn folders(model_pool: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(model_pool).into_iter().flatten().flatten();
    let is_folder =
        |it: &fs::DirEntry| it.file_type().is_ok_and(|it| it.is_dir()) || it.path().is_dir();
    entries.filter(is_folder).map(|entry| entry.path()).collect()
}

/// What `read` makes of the records in `folders`. One that it cannot read is named and passed over.
pub fn read_all<T: Send>(
    folders: &[PathBuf],
    read: fn(&Path) -> Result<Option<T>>,
    host: &Host,
) -> Vec<T> {
    let results: Vec<_> = folders.par_iter().map(|path| read(path)).collect();
    let named = |result: Result<_>| result.inspect_err(|it| host.notice(format!("{it:#}"))).ok()?;
    results.into_iter().filter_map(named).collect()
}

/// What the last task of a run yielded, unmasked, for the next crew may put it in a file.
pub fn last_result(outcome: &Outcome) -> Option<String> {
    let task = outcome.crew.as_ref()?.tasks.last()?;
    let record = RunRecord::open(Path::new(&outcome.record)).ok()??;
    Some(RunState::of(&record).ok()?.page_of(&task.name))
}

/// The second in which a run started, as its folder's name has it.
fn second_of(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.split('-').next()?.parse().ok()
}

impl StoredRun {
    /// The newest first.
    pub fn all(runs: &Path, host: &Host) -> Vec<Self> {
        Self::among(&folders(runs), host)
    }

    /// Like [`Self::all`], but it reads no further back than it is asked to.
    pub fn latest(runs: &Path, host: &Host) -> impl Iterator<Item = Self> {
        let mut by_second = BTreeMap::<_, Vec<_>>::new();
        for folder in folders(runs) {
            by_second.entry(second_of(&folder)).or_default().push(folder);
        }
        by_second.into_values().rev().flat_map(|folders| Self::among(&folders, host))
    }

    fn among(folders: &[PathBuf], host: &Host) -> Vec<Self> {
        let mut all = read_all(folders, Self::read, host);
        all.sort_by_key(|run| Reverse((run.started, run.started_ns)));
        all
    }

    fn read(path: &Path) -> Result<Option<Self>> {
        let head = RunRecord::skim(path, |head: &RecordHeader| head.version)?;
        let RecordHeader { started, started_ns, job, outcome, undone, secrets, .. } =
            head.unwrap_or_default();
        let Some(spec) = job else { return Ok(None) };
        let status = match outcome {
            _ if undone => RunStatus::Undone,
            Some(StoredVerdict { verdict, applied }) => RunStatus::of(verdict, applied),
            None if is_locked(&dunce::canonicalize(path)?)? => RunStatus::Running,
            None => RunStatus::Stopped,
        };
        let (id, path) = (RunRecord::id_at(path), path.into());
        let masker = SecretMasker::default();
        masker.extend(secrets);
        Ok(Some(Self { id, started, started_ns, status, spec, path, masker }))
    }

    /// The run whose id, or whose folder's name, is `id`.
    pub fn with_id(runs: &Path, id: &str) -> Result<Self> {
        let id = id.trim_end_matches('/').rsplit('-').next().unwrap_or(id);
        let folder =
            folders(runs).into_iter().find(|it| RunRecord::id_at(it).eq_ignore_ascii_case(id));
        let run = folder.map(|folder| Self::read(&folder)).transpose()?.flatten();
        run.with_context(|| format!("there is no run {id}; {ADVICE}"))
    }

    /// The newest that worked in or under `folder` and is `wanted` for `verb`.
    pub fn latest_in(
        runs: &Path,
        folder: &Path,
        verb: &str,
        wanted: fn(&Self) -> bool,
        host: &Host,
    ) -> Result<Self> {
        let is_meant = |run: &Self| run.spec.folder.starts_with(folder) && wanted(run);
        let run = Self::latest(runs, host).find(is_meant);
        run.with_context(|| format!("there is no run to {verb} in this folder; {ADVICE}"))
    }

    /// Whether it wrote files that have not been taken back. One whose journal is damaged may have,
    /// and an earlier run must not be undone in its place.
    pub fn can_be_undone(&self) -> bool {
        self.status != RunStatus::Undone
            && self.spec.folder.is_dir()
            && UndoJournal::open(&self.spec.folder, &self.path).map_or(true, |it| it.has_writes())
    }

    /// A turn of a conversation cannot.
    pub fn can_be_resumed(&self) -> bool {
        !self.spec.is_turn
    }

    pub fn record(&self) -> Result<RunRecord> {
        RunRecord::open(&self.path)?.context("the run's record is gone")
    }

    /// Its record and its folder, ready to go on.
    pub fn reopen(&self) -> Result<(RunRecord, LockedFolder)> {
        let has_state = self.record()?.get::<serde_json::Value>("state")?.is_some();
        ensure!(
            has_state || self.started_ns != 0,
            "an earlier release kept this run, with too little to go on from or undo"
        );
        let folder = &self.spec.folder;
        let has_writes =
            UndoJournal::open(folder, &self.path).is_ok_and(|journal| journal.has_writes());
        let folder = match self.spec.verb {
            // Another build may have taken the empty folder since.
            RunMode::Build
                if !has_writes || self.status == RunStatus::Undone || !folder.exists() =>
            {
                LockedFolder::claim(Path::new(""), Some(folder))
            }
            _ => LockedFolder::hold(folder),
        };
        // Read once the folder is held, for another `resume` may have been at work until then.
        folder.and_then(|folder| Ok((self.record()?, folder)))
    }

    /// Restores the files that it wrote, and returns their paths.
    pub fn undo(&self, force: bool, host: &Host) -> Result<Vec<String>> {
        if self.status == RunStatus::Undone
            || (self.spec.verb == RunMode::Build && !self.spec.folder.exists())
        {
            return Ok(Vec::new());
        }
        let _held = LockedFolder::hold(&self.spec.folder)?;
        let mut record = self.record()?;
        ensure!(
            self.started_ns != 0,
            "an earlier release kept this run, with no journal; remove its folder yourself"
        );
        let paths = UndoJournal::open(&self.spec.folder, &self.path)?.undo(force)?;
        if self.path.join(EDITED).exists() {
            host.notice(format!(
                "your later edits are kept in {}",
                self.path.join(EDITED).display()
            ));
        }
        if self.spec.made_folder {
            // This fails on a folder that holds anything, as it should.
            let _ = fs::remove_dir(&self.spec.folder);
        }
        record
            .set("undone", true)
            .context("the files are restored, but repeat the undo to record it")?;
        Ok(paths)
    }
}
