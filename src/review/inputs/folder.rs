//! The files of a folder: those that git tracks, and those that it would not ignore.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use devcrew_common::text::MAX_BYTES;
use devcrew_sandbox::{tracked_files, walk_as_git};
use rayon::prelude::*;

use super::whole;
use crate::event::Host;
use crate::secrets::SecretMasker;

#[derive(Default)]
pub struct FolderListing {
    /// Files, links and folders. A hidden folder is there with only what git tracks in it.
    pub paths: BTreeSet<PathBuf>,
    /// Why a part of the folder could not be listed.
    pub errors: Vec<String>,
}

impl FolderListing {
    pub fn of(folder: &Path, host: &Host) -> Result<Self> {
        let (mut listing, mut walk) = (Self::default(), walk_as_git(folder));
        let root = folder.to_owned();
        walk.filter_entry(move |entry| {
            let parent = entry.path().parent().filter(|parent| *parent != root);
            entry.file_name() != ".git" && !parent.is_some_and(is_hidden)
        });
        for entry in walk.build() {
            host.check_cancelled()?;
            match entry {
                Ok(entry) if entry.depth() == 0 => {}
                Ok(entry) => drop(listing.paths.insert(entry.into_path())),
                Err(error) => listing.errors.push(error.to_string()),
            }
        }
        for path in tracked_files(folder) {
            // It may have been deleted, or its folder replaced by a link.
            let steps = Path::new(&path).ancestors().filter(|it| !it.as_os_str().is_empty());
            let steps: Vec<_> = steps.map(|it| folder.join(it)).collect();
            if !listing.paths.contains(&steps[0])
                && steps[0].symlink_metadata().is_ok()
                && !steps[1..].iter().any(|it| it.is_symlink())
            {
                listing.paths.extend(steps);
            }
        }
        Ok(listing)
    }
}

/// Has `masker` learn the secrets that a review of `folder` would mask.
pub fn learn_secrets(folder: &Path, masker: &SecretMasker, host: &Host) -> Result<()> {
    FolderListing::of(folder, host)?.paths.par_iter().try_for_each(|path| {
        let is_file =
            path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES as u64);
        if is_file && let Ok(source) = whole(path) {
            masker.learn(Some(&source.path), &source.text);
        }
        Ok(host.check_cancelled()?)
    })
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
