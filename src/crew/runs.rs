//! The runs that have been kept: listing them, finding one, and taking one back.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::{Folder, Order, Verb};
use crate::event::{Host, Verdict};
use crate::workspace::{EDITED, Journal, is_locked};

/// A run, as its record has it.
#[derive(Serialize)]
pub struct Kept {
    pub id: String,
    /// Unix time.
    pub started: i64,
    pub status: Status,
    #[serde(flatten)]
    pub order: Order,
    #[serde(rename = "record")]
    path: PathBuf,
    #[serde(skip)]
    started_ns: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Stopped,
    Undone,
    NotApplied,
    #[serde(untagged)]
    Ended(Verdict),
}

impl Status {
    /// Of a run that came to its end.
    pub fn of(verdict: Verdict, applied: Option<bool>) -> Self {
        let is_withheld = applied == Some(false) && verdict != Verdict::Failed;
        if is_withheld { Self::NotApplied } else { Self::Ended(verdict) }
    }
}

impl fmt::Display for Status {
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
struct Head {
    version: u64,
    started: i64,
    started_ns: u32,
    job: Option<Order>,
    outcome: Option<Ending>,
    undone: bool,
}

#[derive(Deserialize)]
struct Ending {
    verdict: Verdict,
    applied: Option<bool>,
}

impl Kept {
    /// The newest first. One that cannot be read is named and passed over.
    pub fn all(runs: &Path, host: &Host) -> Vec<Self> {
        let folders = fs::read_dir(runs).into_iter().flatten().flatten().map(|entry| entry.path());
        let read = |path: PathBuf| {
            Self::read(path).inspect_err(|error| host.notice(format!("{error:#}"))).ok()?
        };
        let mut all: Vec<_> = folders.filter(|path| path.is_dir()).filter_map(read).collect();
        all.sort_by_key(|run| Reverse((run.started, run.started_ns)));
        all
    }

    fn read(path: PathBuf) -> Result<Option<Self>> {
        let head = Record::skim(&path, |head: &Head| head.version)?;
        let Head { started, started_ns, job, outcome, undone, .. } = head.unwrap_or_default();
        let Some(order) = job else { return Ok(None) };
        let status = match outcome {
            _ if undone => Status::Undone,
            Some(Ending { verdict, applied }) => Status::of(verdict, applied),
            None if is_locked(&dunce::canonicalize(&path)?)? => Status::Running,
            None => Status::Stopped,
        };
        Ok(Some(Self { id: Record::id_at(&path), started, started_ns, status, order, path }))
    }

    /// The run with `id`, or else the newest that worked in or under `folder` and is `wanted`.
    pub fn find(
        runs: &Path,
        id: Option<&str>,
        folder: &Path,
        wanted: fn(&Self) -> bool,
        host: &Host,
    ) -> Result<Self> {
        let mut all = Self::all(runs, host).into_iter();
        let advice = "`devcrew-local runs` lists them with their ids";
        match id.map(|id| id.trim_end_matches('/').rsplit('-').next().unwrap_or(id)) {
            Some(id) => all
                .find(|run| run.id.eq_ignore_ascii_case(id))
                .context(format!("there is no run {id}; {advice}")),
            None => (all.find(|run| run.order.folder.starts_with(folder) && wanted(run)))
                .context(format!("there is no such run in this folder; {advice}")),
        }
    }

    /// Whether it wrote files that have not been taken back.
    pub fn can_be_undone(&self) -> bool {
        self.status != Status::Undone
            && Journal::open(&self.order.folder, &self.path).is_ok_and(|it| it.has_writes())
    }

    pub fn record(&self) -> Result<Record> {
        Record::open(&self.path)?.context("the run's record is gone")
    }

    /// Its record and its folder, ready to go on.
    pub fn reopen(&self) -> Result<(Record, Folder)> {
        let record = self.record()?;
        let has_state = record.get::<serde_json::Value>("state")?.is_some();
        ensure!(
            has_state || self.started_ns != 0,
            "an earlier release kept this run, with too little to go on from or undo"
        );
        let folder = &self.order.folder;
        let has_writes =
            Journal::open(folder, &self.path).is_ok_and(|journal| journal.has_writes());
        let folder = match self.order.verb {
            // Another build may have taken the empty folder since.
            Verb::Build if !has_writes || self.status == Status::Undone || !folder.exists() => {
                Folder::claim(Path::new(""), Some(folder))
            }
            _ => Folder::hold(folder),
        };
        Ok((record, folder?))
    }

    /// Restores the files that it wrote, and returns their paths.
    pub fn undo(&self, force: bool, host: &Host) -> Result<Vec<String>> {
        if self.status == Status::Undone
            || (self.order.verb == Verb::Build && !self.order.folder.exists())
        {
            return Ok(Vec::new());
        }
        let _held = Folder::hold(&self.order.folder)?;
        let mut record = self.record()?;
        ensure!(
            self.started_ns != 0,
            "an earlier release kept this run, with no journal; remove its folder yourself"
        );
        let paths = Journal::open(&self.order.folder, &self.path)?.undo(force)?;
        if self.path.join(EDITED).exists() {
            host.notice(format!(
                "your later edits are kept in {}",
                self.path.join(EDITED).display()
            ));
        }
        if self.order.made_folder {
            // This fails on a folder that holds anything, as it should.
            let _ = fs::remove_dir(&self.order.folder);
        }
        record.set("undone", true)?;
        Ok(paths)
    }
}
