//! Finished files on their way to the user's folder: the diff, consent, and a last look for the
//! user's own edits. [`Keeper::write`] then writes them.

use anyhow::Result;

use super::Run;
use super::keeper::Keeper;
use super::output::Digests;
use crate::crew::definition::Task;
use crate::event::{Effect, Event, Host, Question};
use crate::tools::{Denied, FILE_WRITER, Rights};
use crate::workspace::{Files, first_changed, unified_diff};

#[derive(PartialEq)]
pub enum Saved {
    Yes,
    Denied,
    /// The user has edited these since they were read.
    Overtaken(String),
}

impl Run<'_> {
    /// Writes a task's files, which were worked out from those that have the digests `based_on`. The
    /// crew asks for this and not the agent, so a read-only agent's answer can be saved with consent.
    pub fn save(
        &self,
        task: &Task,
        files: &Files,
        based_on: &Digests,
        host: &Host,
    ) -> Result<Saved> {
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

        let answer = question.as_ref().map_or(Some(true), |question| host.ask(question));
        host.proceed()?;
        if answer.is_none() && matches!(question, Some(Question::Apply { failed: false, .. })) {
            host.notice("there is nobody to approve the change; add --yes to apply it");
        }
        // Looked at last, since the question can wait for a long time.
        let edited = self.journal.edited();
        if !edited.is_empty() {
            return Ok(Saved::Overtaken(edited.join(", ")));
        }
        if answer == Some(true) {
            self.write(files, host)?;
        }
        // An earlier sitting may have applied them.
        Ok(if first_changed(files, &self.project).is_none() { Saved::Yes } else { Saved::Denied })
    }
}
