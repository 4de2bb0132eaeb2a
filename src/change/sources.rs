//! The project's files as one change finds them, and the places in them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use devcrew_code::{DefinitionKind, Place, bytes_of_lines, places};
use devcrew_sandbox::{Files, Project, ProjectDir};

use crate::event::Host;
use crate::review::Finding;
use crate::verify::{formats, is_test_file};

/// A longer function is edited in pieces.
const MAX_PLACE_LINES: usize = 80;
/// A longer file, or one with longer lines, is data or generated code.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 2_000;

/// Each file is read once, so that every step sees the same text whatever the user does meanwhile.
pub struct ProjectSources {
    pub project: Project,
    folder: ProjectDir,
    texts: RefCell<HashMap<String, Result<String, String>>>,
}

/// A place in a file, with its text.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub path: String,
    pub place: Place,
    /// What tells it from the file's other places. `None` if it is all of the file.
    pub title: Option<String>,
    pub text: String,
}

impl ProjectSources {
    pub fn new(project: Project) -> Result<Self> {
        Ok(Self { folder: ProjectDir::open(project.root())?, project, texts: RefCell::default() })
    }

    /// The text of one of the project's files, or why it cannot be edited.
    pub fn original(&self, path: &str) -> Result<String, String> {
        let read = || {
            ensure!(self.project.has(path), "it is ignored by git, a link or a secret");
            let text = self.folder.read_to_edit(path)?;
            ensure!(
                text.len() <= MAX_FILE_BYTES && text.lines().all(|it| it.len() <= MAX_LINE_BYTES),
                "it is too large, or its lines are"
            );
            Ok(text)
        };
        let mut texts = self.texts.borrow_mut();
        let text = texts.entry(path.into());
        text.or_insert_with(|| read().map_err(|why| format!("{why:#}"))).clone()
    }

    /// The file as it is with `edits` made.
    pub fn text(&self, path: &str, edits: &Files) -> Option<String> {
        edits.get(path).cloned().or_else(|| self.original(path).ok())
    }

    /// Says why, if the file cannot be edited.
    pub fn mention_if_left_alone(&self, path: &str, host: &Host) {
        if let Err(why) = self.original(path) {
            host.notice(format!("{path} is left alone, because {why}"));
        }
    }

    /// Whether nothing at all is at `path`, so that a new file may go there.
    pub fn is_free(&self, path: &str) -> bool {
        !devcrew_sandbox::is_secret(path)
            && self.folder.root().join(path).symlink_metadata().is_err()
    }

    pub fn locations(&self, path: &str, edits: &Files) -> Vec<Location> {
        Location::all_in(path, &self.text(path, edits).unwrap_or_default())
    }

    /// The files with the fixes of `findings` made, where their lines are still as they were quoted.
    pub fn with_fixes(&self, findings: &[Finding]) -> Files {
        let (mut files, mut findings) = (Files::new(), Vec::from_iter(findings));
        findings.sort_by_key(|it| Reverse(it.line));
        for finding in findings {
            let line = |text: &String| {
                Some(text.lines().nth(finding.line.checked_sub(1)?)?.trim() == finding.quote)
            };
            let text = self.text(&finding.path, &files).filter(|it| line(it) == Some(true));
            files.extend(
                text.and_then(|it| finding.apply(&it)).map(|it| (finding.path.clone(), it)),
            );
        }
        files
    }

    /// `base` with each location's text replaced.
    pub fn edited(&self, base: &Files, replacements: &[(&Location, &str)]) -> Files {
        let (mut files, mut replacements) = (base.clone(), replacements.to_vec());
        // From the end, so that the lines of those still to come stay where they are.
        replacements.sort_by_key(|(it, _)| Reverse((it.place.lines.start, it.place.lines.end)));
        for (Location { path, place, .. }, new) in replacements {
            let text = self.text(path, &files).unwrap_or_default();
            files.insert(path.clone(), spliced(&text, &place.lines, new));
        }
        files.retain(|path, text| !self.original(path).is_ok_and(|it| it == *text));
        files
    }
}

/// `text` with `new` in place of its `lines`. It keeps the lack of a last line end.
pub fn spliced(text: &str, lines: &Range<usize>, new: &str) -> String {
    let is_open = !text.is_empty() && !text.ends_with('\n');
    let mut text = if is_open { format!("{text}\n") } else { text.into() };
    text.replace_range(bytes_of_lines(&text, lines), new);
    if is_open && text.ends_with('\n') {
        text.pop();
    }
    text
}

impl Location {
    pub fn all_in(path: &str, text: &str) -> Vec<Self> {
        let (all, lines) = (places(path, text, MAX_PLACE_LINES), Vec::from_iter(text.lines()));
        let mut counts = HashMap::<_, usize>::new();
        all.iter().for_each(|place| *counts.entry(place.full_name()).or_default() += 1);
        let location = |place: &Place| {
            let (name, line) = (place.full_name(), place.lines.start + 1);
            let title = match counts[&name] {
                _ if name.is_empty() => format!("from line {line}"),
                1 => name,
                _ => format!("{name}, from line {line}"),
            };
            Self {
                path: path.into(),
                title: (all.len() > 1).then_some(title),
                text: lines[place.lines.clone()].iter().flat_map(|it| [*it, "\n"]).collect(),
                place: place.clone(),
            }
        };
        all.iter().map(location).collect()
    }

    /// Where new code can follow this.
    pub fn after(&self, title: String) -> Self {
        let end = self.place.lines.end;
        let place = Place { lines: end..end, owner: self.place.owner.clone(), ..Place::default() };
        Self { path: self.path.clone(), place, title: Some(title), text: String::new() }
    }

    /// What the model and the user know it by.
    pub fn label(&self) -> String {
        self.title.as_ref().map_or(self.path.clone(), |title| format!("{} ({title})", self.path))
    }

    pub fn is_test_code(&self) -> bool {
        self.place.is_for_tests || is_test_file(&self.path) || self.path.ends_with("conftest.py")
    }

    /// Whether it is one whole test.
    pub fn is_test(&self) -> bool {
        let Place { kind, signature, .. } = self.place;
        self.is_test_code() && kind == Some(DefinitionKind::Test) && signature.is_some()
    }

    /// The tag of its Markdown fence.
    pub fn fence(&self) -> String {
        formats::fence_label(&self.path)
    }

    /// Its text up to the end of its name, if it is a whole function.
    pub fn up_to_name(&self) -> Option<&str> {
        let above = self.place.signature? - self.place.lines.start;
        let start = bytes_of_lines(&self.text, &(0..above)).end;
        let name = devcrew_code::occurrences(&self.text[start..], &self.place.name).next()?;
        Some(&self.text[..start + name.end])
    }
}
