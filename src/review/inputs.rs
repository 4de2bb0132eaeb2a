//! From the paths on the command line to texts, before any model is loaded.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ignore::{DirEntry, WalkBuilder};

use super::{Skipped, Source};
use crate::event::Host;
use crate::text::{self, Binary};

/// Endings of files that tools write, and that would take hours to read.
const GENERATED: [&str; 6] = [".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".min.css"];

#[derive(Default)]
pub struct Inputs {
    pub sources: Vec<Source>,
    pub skipped: Vec<Skipped>,
    seen: HashSet<PathBuf>,
}

impl Inputs {
    /// Reads files and walks folders, each file once. Fails if that leaves nothing to review.
    pub fn read(paths: &[PathBuf], host: &Host) -> Result<Self> {
        let mut inputs = Self::default();
        // Files first, since one that is named is read even if its folder's walk would pass it by.
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
        for path in files {
            host.proceed()?;
            if inputs.is_new(path) {
                inputs.add(path, true);
            }
        }
        for folder in folders {
            let mut walk = WalkBuilder::new(folder);
            for entry in walk.require_git(false).sort_by_file_name(Ord::cmp).build() {
                host.proceed()?;
                match entry {
                    Ok(entry) => inputs.add_entry(&entry),
                    Err(error) => inputs.skip(folder, error.to_string(), true),
                }
            }
        }
        if inputs.sources.is_empty() {
            match &inputs.skipped[..] {
                [] => bail!(
                    "nothing to review: every file is hidden or ignored, or there is none; name a file"
                ),
                [only] => bail!("cannot review {}: {}", only.path, only.reason),
                all => {
                    let reasons =
                        all.iter().map(|file| format!("\n  {}: {}", file.path, file.reason));
                    bail!("nothing to review:{}", reasons.collect::<String>())
                }
            }
        }
        Ok(inputs)
    }

    fn add_entry(&mut self, entry: &DirEntry) {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        if entry.depth() == 0 || entry.file_type().is_some_and(|kind| kind.is_dir()) {
            return;
        }
        if !entry.file_type().is_some_and(|kind| kind.is_file()) {
            self.skip(path, "it is a link or a special file; name it to review it".into(), false);
        } else if self.is_new(path) {
            if GENERATED.iter().any(|ending| name.ends_with(ending)) {
                self.skip(path, "it is generated; name it to review it".into(), false);
            } else {
                self.add(path, false);
            }
        }
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()))
    }

    fn add(&mut self, path: &Path, is_named: bool) {
        match File::open(path).map_err(Into::into).and_then(text::read_from) {
            Ok(text) => self.sources.push(Source { path: shown(path), text }),
            Err(error) if error.is::<Binary>() => self.skip(path, error.to_string(), is_named),
            Err(error) if error.is::<std::io::Error>() => {
                self.skip(path, format!("{error}; check the path and its permissions"), true);
            }
            Err(error) => self.skip(path, error.to_string(), true),
        }
    }

    fn skip(&mut self, path: &Path, reason: String, is_gap: bool) {
        self.skipped.push(Skipped { path: shown(path), reason, is_gap });
    }
}

fn shown(path: &Path) -> String {
    let plain = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    plain.unwrap_or(path).display().to_string()
}
