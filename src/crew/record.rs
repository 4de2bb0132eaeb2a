//! What is kept of a run, in a folder of its own that generated code cannot reach.

use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::ProjectDir;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::secrets::SecretMasker;

const FILE: &str = "run.json";
const VERSION: u64 = 1;
/// The field that lists the secrets in the other fields, which stay exact for `resume`. A report can
/// then mask them when the project no longer shows them to be secrets.
const SECRETS: &str = "secrets";

/// `run.json`, which gains a field at each stage, and pages for people beside it.
pub struct RunRecord {
    folder: ProjectDir,
    run: Value,
    /// For all that is shown or logged of the run.
    pub masker: SecretMasker,
}

impl RunRecord {
    /// Makes a folder under `runs`. Their names sort by time.
    pub fn start(runs: &Path, job: impl Serialize) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let path = runs.join(format!("{}-{:08x}", now.as_secs(), rand::random::<u32>()));
        #[cfg_attr(windows, expect(unused_mut))]
        let mut private = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
        fs::create_dir_all(runs).and_then(|()| private.create(&path)).with_context(|| {
            format!("cannot keep the run in {}; set DEVCREW_HOME to another folder", runs.display())
        })?;
        let run =
            json!({"version": VERSION, "started": now.as_secs(), "started_ns": now.subsec_nanos()});
        let mut record =
            Self { folder: ProjectDir::open(&path)?, run, masker: SecretMasker::default() };
        record.set("job", job)?;
        Ok(record)
    }

    /// `None` if its run was killed before it had written anything.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let folder = ProjectDir::open(path)?;
        let Some(bytes) = folder.bytes(FILE)? else { return Ok(None) };
        let damaged = || format!("{} is damaged", path.join(FILE).display());
        let run: Value = serde_json::from_slice(&bytes).with_context(damaged)?;
        let version = run["version"].as_u64().filter(|it| *it > 0).with_context(damaged)?;
        ensure!(version == VERSION, "a later release kept {}; upgrade to open it", path.display());
        let record = Self { folder, run, masker: SecretMasker::default() };
        record.masker.extend(record.get::<Vec<_>>(SECRETS)?.unwrap_or_default());
        Ok(Some(record))
    }

    /// Only the fields that `T` has, which is several times faster than [`Self::open`].
    pub fn skim<T: DeserializeOwned>(path: &Path, version: fn(&T) -> u64) -> Result<Option<T>> {
        let bytes = fs::read(path.join(FILE)).unwrap_or_default();
        match serde_json::from_slice(&bytes) {
            Ok(head) if version(&head) == VERSION => Ok(Some(head)),
            // The slow way says what is wrong.
            _ => Self::open(path)?
                .map(|record| serde_json::from_value(record.run))
                .transpose()
                .with_context(|| format!("{} is damaged", path.join(FILE).display())),
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.root()
    }

    /// The end of its folder's name, which is enough to tell it by.
    pub fn id(&self) -> String {
        Self::id_at(self.path())
    }

    pub fn id_at(path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.rsplit('-').next().unwrap_or_default().into()
    }

    /// Marks the run as going on, for as long as the result lives. `None` if it is already.
    pub fn lock(&self) -> Result<Option<fs::File>> {
        self.folder.lock()
    }

    /// `None` if the run has not come that far.
    pub fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        let value = serde_json::from_value(self.run[field].clone());
        value.with_context(|| {
            format!("`{field}` in {} is damaged", self.path().join(FILE).display())
        })
    }

    pub fn set(&mut self, field: &str, value: impl Serialize) -> Result<()> {
        self.update(json!({field: value}))
    }

    /// Sets all the fields of `fields` in one step.
    pub fn update(&mut self, fields: impl Serialize) -> Result<()> {
        for (field, value) in serde_json::to_value(fields)?.as_object().into_iter().flatten() {
            self.run[field] = value.clone();
        }
        let secrets = self.masker.secrets_in(self.run.clone());
        if !secrets.is_empty() {
            self.run[SECRETS] = json!(secrets);
        }
        self.store(FILE, &format!("{:#}\n", self.run))
    }

    /// What [`Self::write`] kept, if it did.
    pub fn page(&self, name: &str) -> Result<Option<String>> {
        self.folder.is_file(name).then(|| self.folder.read(name)).transpose()
    }

    /// Keeps a page for people to read, with its secrets masked.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        self.store(name, &self.masker.mask(text))
    }

    fn store(&self, name: &str, text: &str) -> Result<()> {
        let written = self.folder.write_bytes(name, text.as_bytes());
        written.with_context(|| format!("cannot keep the run in {}", self.path().display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_told_from_a_later_release() {
        let folder = tempfile::tempdir().unwrap();
        for (text, expected) in [
            ("", "is damaged"),
            ("[]", "is damaged"),
            (r#"{"verzion": 1}"#, "is damaged"),
            (r#"{"version": 2}"#, "upgrade"),
        ] {
            fs::write(folder.path().join(FILE), text).unwrap();
            let error = RunRecord::open(folder.path()).err().unwrap().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
}
