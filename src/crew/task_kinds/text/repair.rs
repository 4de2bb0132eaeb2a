//! Gives the failure of an answer back to its agent.

use std::time::Duration;

use anyhow::Result;

use super::TextTaskRunner;
use super::validation::{AnswerValidator, CheckedAnswer};
use crate::crew::run::output::show_file;
use crate::crew::search::{describe, time_for_candidates};
use crate::event::Event;
use crate::tools::ProjectFs;
use crate::verify::{CheckKind, is_test_file};

/// More repairs of one file at once would be the same ones again.
const MAX_VERSIONS: usize = 4;

impl TextTaskRunner<'_, '_> {
    /// Gives failures back for as long as that pays. A version is kept only if it does better.
    pub(super) fn improve(
        &mut self,
        mut best: CheckedAnswer,
        judge: &AnswerValidator,
    ) -> Result<CheckedAnswer> {
        let budget = self.run.job.budget(self.run.copies.borrow().is_enforced()?);
        let others = self
            .text_options
            .may_repair
            .iter()
            .filter(|_| self.code().is_some())
            .cloned()
            .map(Some);
        let suspects: Vec<_> = [self.code().map(String::from)].into_iter().chain(others).collect();
        let mut idle = 0;
        for round in 0..budget.rounds {
            let Some(failure) =
                best.report.faults().next().map(describe).filter(|_| idle < budget.patience)
            else {
                break;
            };
            let suspect = suspects[round % suspects.len()].as_deref();
            let activity = format!(
                "repairing {} (round {} of at most {})",
                suspect.unwrap_or("the answer"),
                round + 1,
                budget.rounds
            );
            self.host.emit(Event::Agent { role: self.member.role.clone(), activity });

            let time = time_for_candidates(
                best.took,
                self.run.copies.borrow().limits.time,
                self.run.job.requirement.language,
            );
            let mut rivals = Vec::new();
            for version in self.repairs(
                &best,
                suspect,
                &failure,
                round / suspects.len(),
                budget.candidates.min(MAX_VERSIONS),
            )? {
                let (mut text, mut files) = (best.text.clone(), best.files.clone());
                match suspect.filter(|_| suspect != self.code()) {
                    Some(other) => drop(files.insert(other.into(), version)),
                    None => text = version,
                }
                rivals.push(self.weigh(judge, text, files, time, &self.host.muted())?);
            }
            idle += 1;
            match rivals
                .into_iter()
                .rev()
                .max_by_key(|it| it.report.rank())
                .filter(|it| it.report.rank() > best.report.rank())
            {
                Some(CheckedAnswer { text, files, .. }) => {
                    (best, idle) = (judge.weigh(text, files, Duration::MAX, self.host)?, 0)
                }
                None => self.host.notice("that did no better"),
            }
        }
        Ok(best)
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
        let present = suspect
            .and_then(|path| best.files.get(path).cloned().or_else(|| self.run.read(path).ok()));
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
