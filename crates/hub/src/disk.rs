//! File-system steps that downloads and conversions share.

use std::fs::{
    File, TryLockError, {self},
};
use std::io::{
    Write, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;
use devcrew_common::digest::digest;
use indicatif::DecimalBytes;
use serde::de::DeserializeOwned;

/// Large tokenizers have 20 MB, which is more than `text::read` takes.
const MAX_JSON_BYTES: u64 = 128 << 20;

/// A folder's entries, sorted by name. One that is missing or unreadable has none.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let mut entries: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        .collect();
    entries.sort();
    entries
}

/// The files in `folder` and up to `depth` folders below it, as relative names with `/`.
pub fn files(folder: &Path, depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for (name, path) in entries(folder) {
        if name.starts_with('.') {
            continue;
        } else if path.is_file() {
            names.push(name);
        } else if depth > 0 {
            names.extend(files(&path, depth - 1).iter().map(|below| format!("{name}/{below}")));
        }
    }
    names
}

/// Zero for a missing file.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        ensure!(size(path) <= MAX_JSON_BYTES, "it is larger than {} MiB", MAX_JSON_BYTES >> 20);
        Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&fs::read(path)?).0)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// What to say of a write that failed.
pub fn unwritable(path: &Path) -> String {
    format!(
        "cannot write {}; check free space and permissions, then run this again, or choose other \
         folders with HF_HOME and DEVCREW_HOME",
        path.display()
    )
}

/// Replaces `path` in one step with what `fill` writes, making its folder if need be.
pub fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    // Not the builder's own file, which only its owner may read: caches are often shared.
    let file = tempfile::Builder::new()
        .make_in(make_parent(path)?, |path| File::create_new(path))
        .with_context(|| unwritable(path))?;
    fill(file.as_file())?;
    file.as_file().sync_all().with_context(|| unwritable(path))?;
    file.persist(path).map(drop).with_context(|| unwritable(path))
}

pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    replace(path, |mut file| file.write_all(contents).with_context(|| unwritable(path)))
}

pub fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().context("a file needs a folder")?;
    fs::create_dir_all(parent).with_context(|| unwritable(parent))?;
    Ok(parent)
}

/// Removes a file or link if it is there, and gives the bytes that this frees.
pub fn remove(path: &Path) -> Result<u64> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(0) };
    fs::remove_file(path).with_context(|| {
        format!("cannot remove {}; check its folder's permissions", path.display())
    })?;
    Ok(if metadata.is_file() { metadata.len() } else { 0 })
}

/// Takes a lock among processes, which lasts until the file is dropped or the process dies.
pub fn lock(path: &Path, host: &Host) -> Result<File> {
    make_parent(path)?;
    // Windows locks no file that is open only for appending.
    let file = File::options().create(true).read(true).append(true).open(path);
    let file = file.with_context(|| unwritable(path))?;
    let mut told = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", path.display()));
            }
            Err(TryLockError::WouldBlock) if told => host.pause(Host::POLL)?,
            Err(TryLockError::WouldBlock) => {
                host.notice("waiting for another process that is at work on this model");
                told = true;
            }
        }
    }
}

/// Refuses early what would fill the disk. `variable` is the one that moves `folder`.
pub fn require_space(folder: &Path, bytes: u64, variable: &str) -> Result<()> {
    // Some network file systems do not say; there a failed write is the only warning.
    let Ok(free) = volume(folder).map(|volume| volume.available_space()) else { return Ok(()) };
    ensure!(
        free >= bytes,
        "not enough disk space in {}: {} needed, {} free; free some, or point {variable} at \
         another disk",
        folder.display(),
        DecimalBytes(bytes),
        DecimalBytes(free)
    );
    Ok(())
}

/// Two disks of exactly one size count as one, which errs on the safe side.
pub fn on_one_disk(a: &Path, b: &Path) -> bool {
    let capacity = |path| volume(path).map(|volume| volume.total_space()).ok();
    capacity(a) == capacity(b)
}

fn volume(folder: &Path) -> io::Result<fs4::FsStats> {
    fs4::statvfs(folder.ancestors().find(|path| path.exists()).unwrap_or(folder))
}

/// A short file name that stands for `text`.
pub fn key(text: &str) -> String {
    digest(text)[..16].to_owned()
}

/// How many folders deep in a repository models are looked for.
pub const MODEL_DEPTH: usize = 4;
