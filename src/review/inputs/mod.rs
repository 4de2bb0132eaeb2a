//! From the command line to texts, before any model is loaded.

mod folder;
mod git;

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use devcrew_common::paths::slashed;
use devcrew_common::text::{
    BinaryInput, {self},
};
use devcrew_sandbox::{Project, is_secret};

pub use self::folder::learn_secrets;
use self::folder::{FolderListing, is_hidden};
pub use self::git::{DiffSpec, TreeOverlay};
use super::{SkippedFile, SourceText};
use crate::event::Host;
use crate::verify::{Language, formats, is_test_file};

/// Endings of files that tools write, and that would take hours to read.
const GENERATED: [&str; 6] = [".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".min.css"];
/// People seldom write a line this long, and then with a space in every few bytes.
const MINIFIED_LINE_BYTES: usize = 1_000;
const MINIFIED_WORD_BYTES: usize = 12;

const NOT_REGULAR: &str = "it is a link, a submodule or a special file; name it to review it";

#[derive(Default)]
pub struct ReviewInputs {
    pub sources: Vec<SourceText>,
    /// Skipped files that are still searched for secrets and syntax errors.
    pub searched: Vec<SourceText>,
    pub skipped: Vec<SkippedFile>,
    /// Those of a project that nothing may quote.
    pub secret_files: Vec<String>,
    /// What the sources are the changed files of.
    pub changes: Option<DiffSpec>,
    seen: HashSet<PathBuf>,
}

impl ReviewInputs {
    /// Reads files and walks folders, each file once. `-` is standard input, which goes by `alias`.
    /// Fails if that leaves nothing to review.
    pub fn read(paths: &[PathBuf], alias: &Path, host: &Host) -> Result<Self> {
        let mut inputs = Self::default();
        // Files first, since one that is named is read even if its folder's walk would pass it by.
        let (folders, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.is_dir());
        for path in files {
            host.check_cancelled()?;
            if path == Path::new("-") && inputs.is_new(alias) {
                let text = text::read_from(std::io::stdin());
                inputs.add(alias, text.map(|text| SourceText::whole(shown(alias), text)), true);
            } else if path != Path::new("-") && inputs.is_new(path) {
                inputs.add(path, whole(path), true);
            }
        }
        for folder in folders {
            inputs.walk(folder, host)?;
        }
        if inputs.sources.is_empty() && !inputs.searched.iter().any(|it| is_secret(&it.path)) {
            match &inputs.skipped[..] {
                [] => {
                    bail!("nothing to review: every file is ignored, or there is none; name a file")
                }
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

    /// The files that have changed, within `paths` if there are any. There may be none.
    pub fn changed(changes: &DiffSpec, paths: &[PathBuf], host: &Host) -> Result<Self> {
        let mut inputs = Self { changes: Some(changes.clone()), ..Self::default() };
        let entries = changes.list(paths)?;
        // Git takes a mistyped name for a pattern that matches nothing.
        let is_typo =
            |path: &&PathBuf| !path.exists() && !shown(path).contains([':', '*', '?', '[']);
        if let Some(path) = paths.iter().find(is_typo).filter(|_| entries.is_empty()) {
            bail!("cannot review {}: there is no such file; check the path", path.display());
        }
        for entry in entries {
            host.check_cancelled()?;
            if entry.is_regular {
                let path = shown(&entry.path);
                let source = |(text, changed)| SourceText { path, text, changed: Some(changed) };
                inputs.add(&entry.path, entry.read().map(source), false);
            } else {
                inputs.skip(&entry.path, NOT_REGULAR.into(), false);
            }
        }
        for path in changes.untracked(paths)? {
            let reason =
                "it is new, so git's diff leaves it out; `git add` it, or review it by name";
            inputs.skip(&path, reason.into(), false);
        }
        Ok(inputs)
    }

    /// A project's code, by relative paths. Its tests and other files are only searched.
    pub fn of_project(project: &Project, host: &Host) -> Result<Self> {
        let mut inputs = Self { secret_files: project.secrets.clone(), ..Self::default() };
        for path in &project.files {
            host.check_cancelled()?;
            let source = project.text_of(path).map(|text| SourceText::whole(path, text));
            if formats::is_code(path) && !is_test_file(path) {
                inputs.add(Path::new(path), source, false);
            } else {
                inputs.searched.extend(source);
            }
        }
        let hidden = |path| SourceText::whole(path, project.text_of(path).unwrap_or_default());
        inputs.searched.extend(project.secrets.iter().map(|path| hidden(path.as_str())));
        Ok(inputs)
    }

    fn walk(&mut self, folder: &Path, host: &Host) -> Result<()> {
        let FolderListing { paths, errors } = FolderListing::of(folder, host)?;
        errors.into_iter().for_each(|error| self.skip(folder, error, true));
        for path in &paths {
            host.check_cancelled()?;
            let is =
                |test: fn(&Metadata) -> bool| path.symlink_metadata().is_ok_and(|it| test(&it));
            if path.strip_prefix(folder)?.ancestors().skip(1).any(is_hidden) {
                // Its folder is listed as skipped.
                if is(Metadata::is_file) && self.is_new(path) {
                    self.searched.extend(whole(path));
                }
            } else if !is(Metadata::is_dir) && !is(Metadata::is_file) {
                self.skip(path, NOT_REGULAR.into(), path.symlink_metadata().is_err());
            } else if is_hidden(path) && self.is_new(path) {
                self.skip(path, "it is hidden; name it to review it".into(), false);
                self.searched.extend(whole(path));
            } else if is(Metadata::is_file) && self.is_new(path) {
                self.add(path, whole(path), false);
            }
        }
        Ok(())
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()))
    }

    fn add(&mut self, path: &Path, source: Result<SourceText>, is_named: bool) {
        let name = shown(path).to_lowercase();
        let is_generated = !is_named && GENERATED.iter().any(|ending| name.ends_with(ending));
        let (reason, is_gap) = match &source {
            _ if is_generated => ("it is generated; name it to review it".into(), false),
            Ok(source) if is_minified(&source.text) => {
                ("it is minified; review what it was made from".into(), is_named)
            }
            // The model might quote a secret that no pattern knows.
            Ok(source) if is_secret(&source.path) => {
                ("it is meant to hold secrets, so it was only searched for those".into(), false)
            }
            Ok(_) => return self.sources.extend(source),
            Err(error) if error.is::<BinaryInput>() => {
                (error.to_string(), is_named || Language::for_path(&name).is_some())
            }
            Err(error) if error.is::<std::io::Error>() => {
                (format!("{error}; check the path and its permissions"), true)
            }
            Err(error) => (error.to_string(), true),
        };
        self.skip(path, reason, is_gap);
        self.searched.extend(source);
    }

    fn skip(&mut self, path: &Path, reason: String, is_gap: bool) {
        self.skipped.push(SkippedFile { path: shown(path), reason, is_gap });
    }
}

fn whole(path: &Path) -> Result<SourceText> {
    Ok(SourceText::whole(shown(path), text::read_from(File::open(path)?)?))
}

fn is_minified(text: &str) -> bool {
    let is_dense = |line: &&str| {
        line.len() > MINIFIED_LINE_BYTES
            && line.bytes().filter(u8::is_ascii_graphic).count()
                > MINIFIED_WORD_BYTES * line.split(' ').count()
    };
    2 * text.lines().filter(is_dense).map(str::len).sum::<usize>() > text.len()
}

fn shown(path: &Path) -> String {
    let plain = path.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty());
    slashed(plain.unwrap_or(path))
}
