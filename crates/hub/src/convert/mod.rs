//! Turns a safetensors checkpoint into one quantised GGUF file, once, and keeps it.
//!
//! Each source has a folder in our store, with `source.json` and `FINGERPRINT.gguf`.

mod checkpoint;
mod config;
mod gguf;
mod plan;
mod tensor;
mod vocabulary;

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devcrew_common::{Host, ProgressUnit};
use serde::{Deserialize, Serialize};

use self::checkpoint::Checkpoint;
pub use self::plan::ConversionPlan;
use super::local_model::{LocalModel, ModelId, ModelLocation};
use super::{ModelStore, disk};

/// Raise this when a change here makes earlier conversions wrong or clearly worse.
const VERSION: u32 = 1;
const RECORD: &str = "source.json";
const LOCK: &str = "lock";

#[derive(Serialize, Deserialize)]
struct ConversionRecord {
    version: u32,
    source: String,
}

impl ModelStore {
    /// Where the conversion of the checkpoint, as it is now, belongs.
    pub(super) fn conversion(&self, source: &LocalModel) -> Result<PathBuf> {
        let mut fingerprint = VERSION.to_string();
        for path in &source.files {
            let metadata = fs::metadata(path)?;
            let since_epoch = metadata.modified()?.duration_since(std::time::UNIX_EPOCH);
            let nanoseconds = since_epoch.unwrap_or_default().as_nanos();
            let real = path.canonicalize()?;
            let name = real.file_name().unwrap_or_default().display();
            fingerprint += &format!("\n{name} {} {nanoseconds}", metadata.len());
        }
        let folder = self.home.join("converted").join(disk::key(&source.id.source));
        Ok(folder.join(disk::key(&fingerprint) + ".gguf"))
    }

    pub(super) fn convert(&self, source: &LocalModel, host: &Host) -> Result<PathBuf> {
        let target = self.conversion(source)?;
        if target.is_file() {
            return Ok(target);
        }
        let plan = ConversionPlan::read(source.path())?;
        let checkpoint = Checkpoint::open(&source.files, &plan)?;
        let folder = disk::make_parent(&target)?;
        let _lock = disk::lock(&folder.join(LOCK), host)?;
        if target.is_file() {
            return Ok(target);
        }
        // Earlier conversions of this source, and whatever a killed one left.
        empty(folder)?;
        disk::require_space(folder, plan.size(), "DEVCREW_HOME")?;
        let name = source.name();
        host.notice(format!("quantising {name} to {}; this is done once", plan.mix()));
        let record = ConversionRecord { version: VERSION, source: source.id.source.clone() };
        disk::write(&folder.join(RECORD), &serde_json::to_vec(&record)?)?;
        disk::replace(&target, |file| {
            let mut out = BufWriter::new(file);
            let unwritable = || disk::unwritable(&target);
            let write = |bytes: &[u8]| out.write_all(bytes).with_context(unwritable);
            write_gguf(write, &name, &plan, &checkpoint, host)?;
            out.flush().with_context(unwritable)
        })?;
        Ok(target)
    }

    pub(super) fn conversions(&self) -> Vec<LocalModel> {
        let finished = |(id, folder): (ModelId, PathBuf)| {
            let (_, file) =
                disk::entries(&folder).into_iter().find(|it| it.0.ends_with(".gguf"))?;
            Some(LocalModel { id, place: ModelLocation::Converted, files: vec![file] })
        };
        self.conversion_folders().filter_map(finished).collect()
    }

    /// Also those in which a conversion was killed.
    pub(super) fn conversion_folders(&self) -> impl Iterator<Item = (ModelId, PathBuf)> {
        disk::entries(&self.home.join("converted")).into_iter().filter_map(|(_, folder)| {
            let ConversionRecord { version, source } =
                disk::read_json(&folder.join(RECORD)).ok()?;
            (version == VERSION).then_some((ModelId { source, variant: None }, folder))
        })
    }
}

/// Gives the bytes that this frees.
pub fn remove_conversion(folder: &Path, host: &Host) -> Result<u64> {
    let _lock = disk::lock(&folder.join(LOCK), host)?;
    empty(folder)
}

/// Leaves the lock, on which another process may be waiting.
fn empty(folder: &Path) -> Result<u64> {
    let entries = disk::entries(folder).into_iter().filter(|(name, _)| name != LOCK);
    entries.map(|(_, path)| disk::remove(&path)).sum()
}

fn write_gguf(
    mut write: impl FnMut(&[u8]) -> Result<()>,
    name: &str,
    plan: &ConversionPlan,
    checkpoint: &Checkpoint,
    host: &Host,
) -> Result<()> {
    write(&gguf::header(&plan.metadata(name), &plan.tensors))?;
    let total = plan.tensors.iter().map(|tensor| tensor.size()).sum();
    let mut done = 0;
    for tensor in &plan.tensors {
        checkpoint.quantise(tensor, |bytes| {
            host.check_cancelled()?;
            write(bytes)?;
            done += bytes.len() as u64;
            Ok(())
        })?;
        write(&gguf::padding(tensor.size()))?;
        host.progress("quantising", ProgressUnit::Bytes, done, total);
    }
    Ok(())
}
