//! Finished files on their way to the user's folder: the diff, consent, and a last look for the
//! user's own edits.

use anyhow::Result;

use super::Run;
use crate::crew::definition::{Task, TaskKind};
use crate::crew::state::output::TaskOutput;
use crate::event::{Event, Host, Question, ToolEffect};
use crate::tools::{AutoApproveLevel, FILE_WRITER, PermissionDenied};
use crate::verify::formats::is_prose;

#[derive(PartialEq)]
pub enum SaveResult {
    Yes,
    Denied,
    /// The user has edited this file since it was read.
    Overtaken(String),
}

/// Writes the files of a task's `output`. The crew asks for this and not the agent, so a read-only
/// agent's answer can be saved with consent.
pub fn save(run: &Run, task: &Task, output: &TaskOutput, host: &Host) -> Result<SaveResult> {
    let (TaskOutput { files, removed, .. }, folder) = (output, &run.folder);
    if let Some(path) = folder.overtaken(output) {
        return Ok(SaveResult::Overtaken(path));
    }
    let patch = folder.diff(files, removed)?;
    if patch.is_empty() {
        return Ok(SaveResult::Yes);
    }
    let mut gate = run.gate(run.crew.member_for(task));
    if gate.rights == AutoApproveLevel::ReadOnly {
        gate.rights = run.gate(None).rights.min(AutoApproveLevel::Reading);
    }
    let (passed, is_planned) = (output.verdict.is_good(), matches!(task.kind, TaskKind::Files(_)));
    let changes_code = run.job.spec.holds_users_files() && !files.keys().all(|it| is_prose(it));
    let is_wanted = if is_planned || changes_code && !passed && !run.job.applies_anyway {
        if is_planned {
            folder.store.borrow().record.write("change.diff", &patch)?;
        }
        host.emit(Event::Diff { patch });
        let question =
            Question::Apply { folder: run.job.folder.path().to_string_lossy().into(), passed };
        run.job.applies_anyway
            || passed && gate.rights >= AutoApproveLevel::Writing
            || ask_to_apply(&question, host)?
    } else {
        let paths = files.keys().cloned().collect::<Vec<_>>().join(", ");
        let preview = || folder.diff(files, removed).map(Some);
        match gate.permit(FILE_WRITER, &paths, ToolEffect::Write, &preview, host) {
            Err(error) if error.is::<PermissionDenied>() => false,
            permitted => permitted.map(|()| true)?,
        }
    };
    // Again, since the question can wait for a long time.
    Ok(match folder.overtaken(output) {
        Some(path) => SaveResult::Overtaken(path),
        None if is_wanted => folder.put(files, removed, host).map(|()| SaveResult::Yes)?,
        None => SaveResult::Denied,
    })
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
