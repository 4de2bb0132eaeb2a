//! What is kept of a run, in a folder of its own that generated code cannot reach.

use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::workspace::Workspace;

const VERSION: u32 = 1;

/// `run.json`, which gains a field at each stage, and pages for people beside it.
pub struct Record {
    folder: Workspace,
    run: Value,
}

impl Record {
    /// Makes a folder under `runs`. Their names sort by time.
    pub fn start(runs: &Path, job: impl Serialize) -> Result<Self> {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let path = runs.join(format!("{started}-{:08x}", rand::random::<u32>()));
        let mut private = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        fs::create_dir_all(runs).and_then(|()| private.create(&path)).with_context(|| {
            format!("cannot keep the run in {}; set DEVCREW_HOME to another folder", runs.display())
        })?;
        let run = json!({"version": VERSION, "started": started});
        let mut record = Self { folder: Workspace::open(&path)?, run };
        record.set("job", job)?;
        Ok(record)
    }

    pub fn path(&self) -> &Path {
        self.folder.root()
    }

    pub fn set(&mut self, field: &str, value: impl Serialize) -> Result<()> {
        self.run[field] = serde_json::to_value(value)?;
        self.write("run.json", &format!("{:#}\n", self.run))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let written = self.folder.write(name, text);
        written.with_context(|| format!("cannot keep the run in {}", self.path().display()))
    }
}
