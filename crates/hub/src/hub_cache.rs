//! The Hugging Face cache's layout, which other programs read and write too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devcrew_common::paths::when_free;

use super::disk;
use super::local_model::{LocalModel, ModelLocation};
use super::remote_model::{RemoteFile, RemoteModel};

pub struct HubCache {
    pub root: PathBuf,
}

/// Where one file of a release is kept.
pub struct CachePaths {
    /// The file under its own name, in its revision's folder: a link to `blob`.
    pub link: PathBuf,
    pub blob: PathBuf,
    pub partial: PathBuf,
    /// The lock that `huggingface_hub` takes for the same file.
    pub lock: PathBuf,
    pub snapshots: PathBuf,
}

impl HubCache {
    pub fn snapshot(&self, release: &RemoteModel) -> PathBuf {
        self.root.join(folder_name(release)).join("snapshots").join(&release.revision)
    }

    pub fn slot(&self, release: &RemoteModel, file: &RemoteFile) -> CachePaths {
        let name = folder_name(release);
        let hash = file.etag();
        let blobs = self.root.join(&name).join("blobs");
        CachePaths {
            link: self.snapshot(release).join(&file.path),
            blob: blobs.join(hash),
            partial: blobs.join(format!("{hash}.incomplete")),
            lock: self.root.join(".locks").join(&name).join(format!("{hash}.lock")),
            snapshots: self.root.join(&name).join("snapshots"),
        }
    }

    /// Records the release as the main branch, unless one that still has files is recorded.
    pub fn mark_main(&self, release: &RemoteModel) -> Result<()> {
        let folder = self.root.join(folder_name(release));
        let path = folder.join("refs/main");
        let in_use = fs::read_to_string(&path).is_ok_and(|main| {
            !disk::files(&folder.join("snapshots").join(main.trim()), disk::MODEL_DEPTH).is_empty()
        });
        if in_use { Ok(()) } else { disk::write(&path, release.revision.as_bytes()) }
    }

    /// Every complete model, each repository's main branch first.
    pub fn models(&self) -> Vec<LocalModel> {
        let mut models = Vec::new();
        for (name, folder) in disk::entries(&self.root) {
            let Some(repository) = name.strip_prefix("models--") else { continue };
            let repository = repository.replacen("--", "/", 1);
            let main = fs::read_to_string(folder.join("refs/main")).unwrap_or_default();
            let mut snapshots = disk::entries(&folder.join("snapshots"));
            snapshots.sort_by_key(|(revision, _)| revision != main.trim());
            for (_, snapshot) in snapshots {
                models.extend(LocalModel::all_in(&snapshot, &repository, ModelLocation::HubCache));
            }
        }
        models
    }
}

impl CachePaths {
    /// How many of the file's `size` bytes are still to come. Only a partial file is continued.
    pub fn lacks(&self, size: u64) -> u64 {
        if is_whole(&self.link, size) || is_whole(&self.blob, size) {
            return 0;
        }
        size.checked_sub(disk::size(&self.partial)).unwrap_or(size)
    }

    /// Makes the partial file the blob.
    pub fn finish(&self) -> Result<()> {
        when_free(|| fs::rename(&self.partial, &self.blob))
            .with_context(|| disk::unwritable(&self.blob))
    }

    /// Gives the finished blob its name in the snapshot.
    pub fn publish(&self) -> Result<()> {
        disk::make_parent(&self.link)?;
        disk::remove(&self.link)?;
        let below = self.link.strip_prefix(&self.snapshots)?.components().count();
        let mut target: PathBuf = std::iter::repeat_n("..", below).collect();
        target.push("blobs");
        target.extend(self.blob.file_name());
        // Without links the snapshot holds the file itself, as it does for `huggingface_hub`.
        symlink(&target, &self.link)
            // Some file systems take a link and will not follow it.
            .and_then(|()| fs::metadata(&self.link).map(drop))
            .or_else(|_| when_free(|| fs::rename(&self.blob, &self.link)))
            .with_context(|| disk::unwritable(&self.link))
    }

    /// Whether any revision has a link to the blob.
    pub fn is_linked(&self) -> bool {
        let Ok(blob) = fs::canonicalize(&self.blob) else { return false };
        disk::files(&self.snapshots, disk::MODEL_DEPTH + 1)
            .iter()
            .any(|name| fs::canonicalize(self.snapshots.join(name)).is_ok_and(|path| path == blob))
    }
}

pub fn is_whole(path: &Path, size: u64) -> bool {
    fs::metadata(path).is_ok_and(|it| it.len() == size)
}

fn folder_name(release: &RemoteModel) -> String {
    format!("models--{}", release.repository.replace('/', "--"))
}

fn symlink(target: &Path, link: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(target, link);
}
