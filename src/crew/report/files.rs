//! The files of a run: as it wrote them, and as they may be handed out now.

use anyhow::{Context, Result, ensure};
use devcrew_common::text;
use devcrew_sandbox::{Files, ProjectDir, UndoJournal, holds_secrets, unified_diff};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::crew::state::RunState;
use crate::crew::{RunRecord, StoredRun};

#[derive(Serialize, Deserialize)]
pub struct ReportFile {
    pub path: String,
    /// `None` if it may hold secrets, or if neither the record nor the folder has the run's version.
    pub text: Option<String>,
    /// How the folder differs from that, if it does.
    pub note: Option<String>,
    /// Whether [`StoredRun::file`] gives it.
    pub is_on_disk: bool,
}

impl StoredRun {
    /// A file that the run wrote, as its folder has it now.
    pub fn file(&self, path: &str) -> Result<Vec<u8>> {
        let journal = UndoJournal::open(&self.spec.folder, self.record()?.path())?;
        let is_written = journal.written().iter().any(|it| it == path);
        ensure!(
            is_written,
            "run {} wrote no file {path:?}; its report lists those it did",
            self.id
        );
        self.read_written(path)
    }

    fn read_written(&self, path: &str) -> Result<Vec<u8>> {
        let folder = ProjectDir::open(&self.spec.folder)?;
        ensure!(folder.root() == self.spec.folder, "the run's folder has become a link");
        folder.bytes_to_share(path).with_context(|| format!("cannot hand out {path}"))
    }
}

/// The files, with those that its outcome `named`, and the diff.
pub fn of(
    run: &StoredRun,
    record: &RunRecord,
    state: &RunState,
    named: &[String],
) -> Result<(Vec<ReportFile>, String)> {
    // It does not open once the folder is gone.
    let journal = UndoJournal::open(&run.spec.folder, record.path()).ok();
    let written = journal.as_ref().map(UndoJournal::written).unwrap_or_default();
    let is_build = state.plan.as_ref().is_some_and(|plan| !plan.is_change());
    let drafted = state.drafts.keys().filter(|_| is_build);
    let pending = state.outputs.iter().filter(|it| it.is_pending);
    let offered = pending.clone().flat_map(|it| it.files.keys());
    let paths: IndexSet<_> = named.iter().chain(&written).chain(drafted).chain(offered).collect();
    let mut stored: Files = state.drafts.clone();
    stored.extend(state.outputs.iter().flat_map(|it| it.files.clone()));

    // A record of an earlier release lists no secrets.
    state.originals.iter().for_each(|(path, text)| record.masker.learn(Some(path), text));

    let mut recorded = record.page("change.diff")?.unwrap_or_default();
    recorded.extend(pending.map(|it| it.diff.as_str()));
    let is_secret = !recorded.is_empty()
        && (holds_secrets("", recorded.as_bytes())
            || paths.iter().any(|path| holds_secrets(path, &[])));
    let mut diff =
        if is_secret { "The diff is not shown: it may hold secrets.\n".into() } else { recorded };
    let mut files = Vec::new();
    for path in paths {
        let now = written.contains(path).then(|| run.read_written(path).ok()).flatten();
        let now = now.and_then(|bytes| text::decode(&bytes).ok());
        // Of what a tool wrote, the record has only the digest.
        let is_ours = |_: &&String| journal.as_ref().is_some_and(|it| it.holds_what_it_wrote(path));
        let text = stored.get(path).or(now.as_ref().filter(is_ours));
        let is_secret = holds_secrets(path, text.map_or(&[], |it| it.as_bytes()));
        let note = match &now {
            _ if is_secret => Some("not shown: it may hold secrets"),
            None => Some(if run.spec.folder.join(path).exists() {
                "cannot be read from the folder"
            } else {
                "not in the folder"
            }),
            Some(now) => (Some(now) != text).then_some("differs in the folder"),
        };
        let (text, note) = (text.filter(|_| !is_secret).cloned(), note.map(String::from));
        text.iter().for_each(|text| record.masker.learn(Some(path), text));
        // What a change does to its own files is in its diff already.
        let old = journal.as_ref().filter(|_| !state.originals.contains_key(path));
        if let Some((old, new)) = old.and_then(|it| it.original(path)).zip(text.as_ref()) {
            record.masker.learn(Some(path), &old);
            diff += &unified_diff(path, Some(&old), new);
        }
        files.push(ReportFile { path: path.clone(), text, note, is_on_disk: now.is_some() });
    }
    Ok((files, diff))
}
