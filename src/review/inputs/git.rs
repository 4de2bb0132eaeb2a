//! The files that git says have changed, as they were and as they are.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::text;
use devcrew_sandbox::git;
use similar::{DiffTag, TextDiff};

/// After this, a diff settles for marking more lines than have changed.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum DiffSpec {
    Staged,
    /// As `git diff` reads it: since a revision, or within a range.
    Since(String),
}

pub struct ChangedFile {
    /// From the current folder.
    pub path: PathBuf,
    pub is_regular: bool,
    is_unmerged: bool,
    /// `None` where there was no file, and where the new one is in the working copy.
    old: Option<String>,
    new: Option<String>,
}

/// What turns the working tree into the version under review. Paths are from the current folder.
#[derive(Default)]
pub struct TreeOverlay {
    pub texts: Vec<(PathBuf, String)>,
    pub absent: Vec<PathBuf>,
}

impl DiffSpec {
    /// Within `paths`, if there are any. A deleted file has nothing to review.
    pub(super) fn list(&self, paths: &[PathBuf]) -> Result<Vec<ChangedFile>> {
        let sides = match self {
            Self::Staged => &["--cached"][..],
            Self::Since(revision) => &["--end-of-options", revision],
        };
        diff(&[&["-M", "--diff-filter=d"], sides].concat(), paths)
    }

    /// The new files that a comparison with the working tree passes over.
    pub(super) fn untracked(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if self.new_side()?.is_some() { Ok(Vec::new()) } else { untracked(paths) }
    }

    pub fn snapshot(&self) -> Result<TreeOverlay> {
        let Some(side) = self.new_side()? else { return Ok(TreeOverlay::default()) };
        let mut snapshot = TreeOverlay { texts: Vec::new(), absent: untracked(&[])? };
        for entry in diff(&["--no-renames", &side], &[])? {
            match entry.old {
                // What is not text stays as the working tree has it.
                Some(id) => snapshot.texts.extend(blob(&id).map(|text| (entry.path, text))),
                None => snapshot.absent.push(entry.path),
            }
        }
        Ok(snapshot)
    }

    /// What has `git diff` compare the version under review with the working tree, unless they are
    /// one: a range's last commit, or an option that leaves it at the index.
    fn new_side(&self) -> Result<Option<String>> {
        let Self::Since(revision) = self else { return Ok(Some("--ours".into())) };
        // A range has a line for each end, the last commit's first.
        let ends = output(git().args(["rev-parse", "--revs-only", "--end-of-options", revision]))?;
        Ok(ends.lines().next().filter(|_| ends.lines().count() > 1).map(Into::into))
    }
}

fn diff(arguments: &[&str], paths: &[PathBuf]) -> Result<Vec<ChangedFile>> {
    let place = output(git().args(["rev-parse", "--show-cdup", "--show-prefix"]))?;
    let (up, prefix) = place.split_once('\n').unwrap_or_default();
    let mut diff = git();
    diff.args(["diff", "--raw", "-z", "--no-abbrev", "--no-relative"]).args(arguments);
    let listing = output(diff.arg("--").args(paths))?;

    let (mut fields, mut entries) = (listing.split_terminator('\0'), Vec::new());
    while let Some(heading) = fields.next() {
        let [_, mode, old, new, status] = heading.split(' ').collect::<Vec<_>>()[..] else {
            bail!("git's answer cannot be read; give one revision or a range, such as main...");
        };
        let path = fields.nth(status.starts_with(['R', 'C']).into()).unwrap_or_default();
        let here = path.strip_prefix(prefix.trim_end_matches('\n'));
        let blob = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
        entries.push(ChangedFile {
            path: here.map_or_else(|| format!("{up}{path}"), String::from).into(),
            is_regular: mode.starts_with("100") || status == "U",
            is_unmerged: status == "U",
            old: blob(old),
            new: blob(new),
        });
    }
    Ok(entries)
}

fn untracked(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut list = git();
    list.args(["ls-files", "-z", "--others", "--exclude-standard", "--"]).args(paths);
    let listing = output(list.args(paths.is_empty().then_some(":/")))?;
    Ok(listing.split_terminator('\0').map(PathBuf::from).collect())
}

impl ChangedFile {
    /// Its new text, and the lines of that, counted from 0, which changed.
    pub fn read(&self) -> Result<(String, BTreeSet<usize>)> {
        ensure!(!self.is_unmerged, "it has a merge conflict; resolve that first");
        let new = match &self.new {
            Some(id) => blob(id)?,
            None => text::read_from(File::open(&self.path)?)?,
        };
        // All is new in a file that was no text before.
        let old = self.old.as_deref().and_then(|id| blob(id).ok()).unwrap_or_default();
        let changed = changed_lines(&old, &new);
        Ok((new, changed))
    }
}

/// Where lines were only removed, those on either side stand for them.
fn changed_lines(old: &str, new: &str) -> BTreeSet<usize> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let mut changed = BTreeSet::new();
    for operation in TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new).ops() {
        let (tag, removed, added) = operation.as_tag_tuple();
        let has_code = |lines: &[&str]| lines.iter().any(|line| !line.trim().is_empty());
        let is_code = |line: &usize| has_code(&new[*line..=*line]);
        if tag != DiffTag::Equal && has_code(&new[added.clone()]) {
            changed.extend(added);
        } else if tag != DiffTag::Equal && has_code(&old[removed]) {
            changed.extend((0..added.start).rfind(is_code));
            changed.extend((added.end..new.len()).find(is_code));
        }
    }
    changed
}

const NO_GIT: &str = "cannot run git; install it, or name the files to review";

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().context(NO_GIT)?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let reason = stderr.lines().next().unwrap_or_default().trim_start_matches("fatal: ");
    ensure!(output.status.success(), "git says: {reason}; check the folder and the revision");
    Ok(stdout.into())
}

fn blob(id: &str) -> Result<String> {
    let mut git = git();
    git.args(["cat-file", "blob", id]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = git.spawn().context(NO_GIT)?;
    let stdout = child.stdout.take().context(NO_GIT)?;
    // This closes the pipe, which ends git if the file is too large.
    let text = text::read_from(stdout);
    ensure!(child.wait()?.success() || text.is_err(), "git cannot read it; run `git fsck`");
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_is_reviewed_at_its_neighbours() {
        let changed = |new| changed_lines("a\n\nb\nc\nd\n", new).into_iter().collect::<Vec<_>>();
        assert_eq!(changed("a\n\nB\nc\nd\ne"), [2, 5]);
        assert_eq!(changed("a\n\nc\nd\n"), [0, 2]);
        assert_eq!(changed("a\nb\nc\nd"), [0; 0]);
    }
}
