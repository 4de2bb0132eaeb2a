//! Finished files on their way to the user's folder: the diff, consent, and a last look for the
//! user's own edits. [`RunStore::write`] then writes them.

use anyhow::Result;
use devcrew_sandbox::{Files, first_changed, unified_diff};

use super::Run;
use super::output::TaskOutput;
use super::store::RunStore;
use crate::crew::definition::Task;
use crate::event::{Event, Host, Question, ToolEffect};
use crate::tools::{AutoApproveLevel, FILE_WRITER, PermissionDenied};
use crate::verify::formats::is_prose;

#[derive(PartialEq)]
pub enum SaveResult {
    Yes,
    Denied,
    /// The user has edited these since they were read.
    Overtaken(String),
}

impl Run<'_> {
    /// Writes the files of a task's `output`. The crew asks for this and not the agent, so a
    /// read-only agent's answer can be saved with consent.
    pub fn save(&self, task: &Task, output: &TaskOutput, host: &Host) -> Result<SaveResult> {
        let TaskOutput { files, based_on, verdict, .. } = output;
        let mut gate = self.gate(self.crew.member_for(task));
        if gate.rights == AutoApproveLevel::ReadOnly {
            gate.rights = self.gate(None).rights.min(AutoApproveLevel::Reading);
        }
        let now = self.digests(files.keys());
        let is_overtaken = |path: &&String| {
            now.get(*path) != based_on.get(*path) && self.run_store.borrow().journal.is_edited(path)
        };
        if let Some(path) = files.keys().find(is_overtaken) {
            return Ok(SaveResult::Overtaken(path.clone()));
        }
        if self.diff(files)?.is_empty() {
            return Ok(SaveResult::Yes);
        }
        let changes_code =
            self.job.spec.holds_users_files() && !files.keys().all(|it| is_prose(it));
        if changes_code && !verdict.is_good() && !self.job.applies_anyway {
            host.emit(Event::Diff { patch: self.diff(files)? });
            let folder = self.job.folder.path().to_string_lossy().into();
            let is_wanted = ask_to_apply(&Question::Apply { folder, passed: false }, host)?;
            return if is_wanted {
                self.put(files, host).map(|()| SaveResult::Yes)
            } else {
                Ok(SaveResult::Denied)
            };
        }
        let paths = files.keys().cloned().collect::<Vec<_>>().join(", ");
        let preview = || self.diff(files).map(Some);
        match gate.permit(FILE_WRITER, &paths, ToolEffect::Write, &preview, host) {
            Err(error) if error.is::<PermissionDenied>() => Ok(SaveResult::Denied),
            permitted => permitted.and_then(|()| self.put(files, host)).map(|()| SaveResult::Yes),
        }
    }
}

impl RunStore {
    /// Shows what a plan's `files` change, and writes them if the user says yes to `question`, or
    /// if there is none.
    pub fn apply(
        &mut self,
        files: &Files,
        question: Option<Question>,
        host: &Host,
    ) -> Result<SaveResult> {
        let diff = |(path, text): (&String, &String)| {
            unified_diff(path, self.state.originals.get(path).map(String::as_str), text)
        };
        let patch: String = files.iter().map(diff).collect();
        self.record.write("change.diff", &patch)?;
        host.emit(Event::Diff { patch });

        let is_wanted = question.map_or(Ok(true), |question| ask_to_apply(&question, host))?;
        // Looked at last, since the question can wait for a long time.
        let edited = self.journal.edited();
        if !edited.is_empty() {
            return Ok(SaveResult::Overtaken(edited.join(", ")));
        }
        if is_wanted {
            self.write(files, host)?;
        }
        // An earlier invocation may have applied them.
        Ok(if first_changed(files, &self.project).is_none() {
            SaveResult::Yes
        } else {
            SaveResult::Denied
        })
    }
}

fn ask_to_apply(question: &Question, host: &Host) -> Result<bool> {
    let answer = host.ask(question);
    host.check_cancelled()?;
    if answer.is_none() {
        host.notice(match question {
            Question::Apply { passed: true, .. } => "there is nobody to approve the change; add --yes to apply it",
            _ => "a change that has not passed is not applied; `devcrew-local resume --apply-anyway` applies it",
        });
    }
    Ok(answer == Some(true))
}
