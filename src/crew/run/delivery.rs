//! Finished files on their way to the user's folder: the diff, consent, and a last look for the
//! user's own edits. [`Keeper::write`] then writes them.

use anyhow::Result;

use super::Run;
use super::keeper::Keeper;
use super::output::Output;
use crate::crew::definition::Task;
use crate::event::{Effect, Event, Host, Question};
use crate::tools::{Denied, FILE_WRITER, Rights};
use crate::verify::formats::is_prose;
use crate::workspace::{Files, first_changed, unified_diff};

#[derive(PartialEq)]
pub enum Saved {
    Yes,
    Denied,
    /// The user has edited these since they were read.
    Overtaken(String),
}

impl Run<'_> {
    /// Writes the files of a task's `output`. The crew asks for this and not the agent, so a
    /// read-only agent's answer can be saved with consent.
    pub fn save(&self, task: &Task, output: &Output, host: &Host) -> Result<Saved> {
        let Output { files, based_on, verdict, .. } = output;
        let mut warden = self.warden(self.crew.member_for(task));
        if warden.rights == Rights::ReadOnly {
            warden.rights = self.warden(None).rights.min(Rights::Reading);
        }
        let now = self.digests(files.keys());
        let is_overtaken = |path: &&String| {
            now.get(*path) != based_on.get(*path) && self.keeper.borrow().journal.is_edited(path)
        };
        if let Some(path) = files.keys().find(is_overtaken) {
            return Ok(Saved::Overtaken(path.clone()));
        }
        if self.diff(files)?.is_empty() {
            return Ok(Saved::Yes);
        }
        let changes_code =
            self.job.order.holds_users_files() && !files.keys().all(|it| is_prose(it));
        if changes_code && !verdict.is_good() && !self.job.applies_anyway {
            host.emit(Event::Diff { patch: self.diff(files)? });
            let folder = self.job.folder.path().to_string_lossy().into();
            let is_wanted = ask_to_apply(&Question::Apply { folder, passed: false }, host)?;
            return if is_wanted {
                self.put(files, host).map(|()| Saved::Yes)
            } else {
                Ok(Saved::Denied)
            };
        }
        let paths = files.keys().cloned().collect::<Vec<_>>().join(", ");
        let preview = || self.diff(files).map(Some);
        match warden.permit(FILE_WRITER, &paths, Effect::Write, &preview, host) {
            Err(error) if error.is::<Denied>() => Ok(Saved::Denied),
            permitted => permitted.and_then(|()| self.put(files, host)).map(|()| Saved::Yes),
        }
    }
}

impl Keeper {
    /// Shows what a plan's `files` change, and writes them if the user says yes to `question`, or
    /// if there is none.
    pub fn apply(
        &mut self,
        files: &Files,
        question: Option<Question>,
        host: &Host,
    ) -> Result<Saved> {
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
            return Ok(Saved::Overtaken(edited.join(", ")));
        }
        if is_wanted {
            self.write(files, host)?;
        }
        // An earlier sitting may have applied them.
        Ok(if first_changed(files, &self.project).is_none() { Saved::Yes } else { Saved::Denied })
    }
}

fn ask_to_apply(question: &Question, host: &Host) -> Result<bool> {
    let answer = host.ask(question);
    host.proceed()?;
    if answer.is_none() {
        host.notice(match question {
            Question::Apply { passed: true, .. } => "there is nobody to approve the change; add --yes to apply it",
            _ => "a change that has not passed is not applied; `devcrew-local resume --apply-anyway` applies it",
        });
    }
    Ok(answer == Some(true))
}
