//! What has lately been edited, by git. A fault that is new is mostly in lines that are new.

use std::ops::Range;

use devcrew_sandbox::{Files, git};
use similar::{DiffTag, TextDiff};

use crate::change::sources::{Location, ProjectSources, spliced};
use crate::verify::mutation::is_source;

const MAX_COMMITS: usize = 5;
/// A commit of more files says little of any.
const MAX_FILES: usize = 20;
/// Each commit counts for this much of the one after it.
const DECAY: f32 = 0.6;
/// A longer edit is somebody's work, and no slip.
const MAX_RESTORED_LINES: usize = 6;

pub struct RecentEdit {
    pub path: String,
    /// As the file is now. Empty where lines were only removed.
    lines: Range<usize>,
    /// What stood there.
    earlier: String,
    /// `None` if it is not committed.
    pub commit: Option<String>,
    /// From 0 to 1: more for a later edit, and for one of few.
    pub weight: f32,
}

impl RecentEdit {
    pub fn touches(&self, location: &Location) -> bool {
        location.path == self.path && overlap(&self.lines, &location.place.lines)
    }

    /// The file with the earlier lines put back, if they are few and git would still have the present ones.
    pub fn restored(&self, sources: &ProjectSources) -> Option<Files> {
        let is_small = self.lines.len().max(self.earlier.lines().count()) <= MAX_RESTORED_LINES;
        let text =
            sources.original(&self.path).ok().filter(|_| is_small && self.commit.is_some())?;
        Some(Files::from([(self.path.clone(), spliced(&text, &self.lines, &self.earlier))]))
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end.max(b.start + 1) && b.start < a.end.max(a.start + 1)
}

/// Of source files, the latest first. There are none outside a repository.
pub fn recent_edits(sources: &ProjectSources) -> Vec<RecentEdit> {
    let run = |arguments: &[&str]| {
        let output = git().args(arguments).current_dir(sources.project.root()).output().ok()?;
        output.status.success().then(|| devcrew_common::text::decode(&output.stdout).ok())?
    };
    let count = format!("--max-count={MAX_COMMITS}");
    let log =
        run(&["rev-list", &count, "--first-parent", "--min-parents=1", "--abbrev-commit", "HEAD"]);
    let commits = log.iter().flat_map(|it| it.lines()).map(|it| Some(it.to_owned()));

    let mut edits = Vec::<RecentEdit>::new();
    for (age, commit) in [None].into_iter().chain(commits).enumerate() {
        let earlier = commit.as_ref().map_or("HEAD".into(), |it| format!("{it}^"));
        // Plumbing runs none of the repository's own diff programs.
        let listing = match &commit {
            Some(commit) => {
                run(&["diff-tree", "-r", "--name-only", "--relative", &earlier, commit])
            }
            None => run(&["diff-index", "--name-only", "--relative", "HEAD"]),
        };
        let paths: Vec<_> =
            listing.iter().flat_map(|it| it.lines()).filter(|it| is_source(it)).collect();
        let mut found = Vec::new();
        for &path in paths.iter().filter(|_| paths.len() <= MAX_FILES) {
            let Ok(now) = sources.original(path) else { continue };
            let Some(old) = run(&["cat-file", "blob", &format!("{earlier}:./{path}")]) else {
                continue;
            };
            let old_lines: Vec<_> = old.split_inclusive('\n').collect();
            for change in TextDiff::from_lines(&old, &now).ops() {
                let lines = change.new_range();
                let is_later = edits.iter().any(|it| it.path == path && overlap(&it.lines, &lines));
                if change.tag() != DiffTag::Equal && !is_later {
                    let (path, earlier) = (path.into(), old_lines[change.old_range()].concat());
                    found.push(RecentEdit {
                        path,
                        lines,
                        earlier,
                        commit: commit.clone(),
                        weight: 0.0,
                    });
                }
            }
        }
        let weight = DECAY.powi(age.saturating_sub(1) as i32) / (found.len() as f32).sqrt();
        edits.extend(found.into_iter().map(|it| RecentEdit { weight, ..it }));
    }
    edits
}
