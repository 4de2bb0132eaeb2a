//! Gives the failure of an answer back to its agent.

use anyhow::Result;

use super::TextTaskRunner;
use super::validation::{Answer, AnswerChecker, CheckedAnswer};
use crate::crew::state::output::show_file;
use crate::event::Event;
use crate::search::RepairLoop;
use crate::tools::ProjectReader;
use crate::verify::{Check, CheckKind, is_test_file};

/// More repairs of one file at once would be the same ones again.
const MAX_VERSIONS: usize = 4;

impl TextTaskRunner<'_, '_> {
    /// Gives failures back for as long as that pays.
    pub(super) fn improve(
        &mut self,
        first: CheckedAnswer,
        checker: &AnswerChecker,
    ) -> Result<CheckedAnswer> {
        let budget = self.run.job.budget(self.run.folder.copies.borrow().is_enforced()?);
        let others = self.text_options.may_repair.iter().filter(|_| self.code().is_some());
        let suspects: Vec<_> =
            [self.code().map(String::from)].into_iter().chain(others.cloned().map(Some)).collect();
        let mut search = RepairLoop::new(checker, first, budget);
        while let Some(round) = search.next_round() {
            let (best, suspect) = (&search.best, suspects[(round - 1) % suspects.len()].as_deref());
            let activity = format!(
                "repairing {} (round {round} of at most {})",
                suspect.unwrap_or("the answer"),
                budget.rounds
            );
            self.host.emit(Event::Agent { role: self.member.role.clone(), activity });
            let failure = best.report.faults().next().map(Check::describe).unwrap_or_default();
            let (turn, count) = ((round - 1) / suspects.len(), budget.candidates.min(MAX_VERSIONS));
            let with = |version: String| {
                let (mut text, mut files) = (best.text.clone(), best.files.clone());
                match suspect.filter(|_| suspect != suspects[0].as_deref()) {
                    Some(other) => drop(files.insert(other.into(), version)),
                    None => text = version,
                }
                Answer { text, files }
            };
            let candidates =
                self.repairs(best, suspect, &failure, turn, count)?.into_iter().map(with).collect();
            if !search.try_all(candidates, false, self.host)?.is_better {
                self.host.notice("that did no better");
            }
        }
        Ok(search.best)
    }

    /// A model that sees its own mistake tends to copy it, so every other try starts afresh. Not so
    /// for tests of which some work: drawn afresh until all pass, they would prove nothing.
    fn repairs(
        &mut self,
        best: &CheckedAnswer,
        suspect: Option<&str>,
        failure: &str,
        turn: usize,
        count: usize,
    ) -> Result<Vec<String>> {
        let present = suspect.and_then(|path| {
            best.files.get(path).cloned().or_else(|| self.run.folder.read(path).ok())
        });
        let has_working_tests =
            suspect.is_some_and(is_test_file) && best.report.passes(CheckKind::Tests) > 0;
        let mut versions = if turn % 2 == 1 && suspect == self.code() && !has_working_tests {
            let (request, old) = (self.request.clone(), self.old.clone());
            self.ask(None, &request, suspect.map(|it| (it, old.as_deref())), count, turn)?
        } else {
            let request = match suspect {
                None => format!("{failure}\n\nCorrect that, and give the whole answer again."),
                Some(path) if suspect == self.code() => format!(
                    "{failure}\n\nFind the cause, and fix {path}. Reply with the whole file."
                ),
                Some(path) => {
                    let file = show_file(path, present.as_deref().unwrap_or_default());
                    format!(
                        "{failure}\n\n{file}\n\nFind the cause, and fix {path}. Reply with the whole file."
                    )
                }
            };
            self.ask(
                Some(&best.text),
                &request,
                suspect.map(|it| (it, present.as_deref())),
                count,
                turn,
            )?
        };
        versions.sort();
        versions.dedup();
        Ok(versions.into_iter().flatten().filter(|it| Some(it) != present.as_ref()).collect())
    }
}
