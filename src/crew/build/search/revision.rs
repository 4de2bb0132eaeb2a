//! Gives the reviewer's serious findings back to the writer.

use std::time::Duration;

use anyhow::Result;

use super::{Round, Search, Technique};
use crate::crew::build::writer::{Manner, Order, Writer};
use crate::outcome::Verdict;
use crate::review::{Finding, Severity};

impl Search<'_, '_> {
    /// Asks once for each draft that has some. A revision is kept only if the checks pass with it.
    pub fn revise(&mut self, findings: &[Finding]) -> Result<()> {
        let Writer { bench, writing, host, .. } = self.writer;
        for label in bench.plan.labels() {
            let serious =
                findings.iter().filter(|it| it.path == label && it.severity >= Severity::High);
            let list = Finding::list(serious);
            let is_done =
                |round: &Round| round.technique == Technique::Revision && round.path == label;
            if list.is_empty()
                || !self.budget.revises
                || self.run_store.state.rounds.iter().any(is_done)
            {
                continue;
            }
            self.writer.announce(format!("revising {label}"));
            let manner = Manner::Mended {
                prompt: &writing.revise,
                fault: ("findings", &list),
                with_tools: false,
            };
            let answer = self
                .writer
                .ask(Order { label: &label, manner, count: 1, retries: 0 }, &self.best.drafts)?
                .remove(0);
            let verdict = match answer {
                Ok(text) if text == self.best.drafts[&label] => Err("it changes nothing".into()),
                Ok(text) => {
                    let mut drafts = self.best.drafts.clone();
                    drafts.insert(label.clone(), text.clone());
                    let revised = bench.attempt(drafts, Duration::MAX, host)?;
                    let (new, old) = (&revised.report, &self.best.report);
                    if new.verdict().0 != Verdict::Passed || new.rank() < old.rank() {
                        Err("the checks do not pass with it".into())
                    } else {
                        *self.best = revised;
                        self.save(self.best.drafts.clone())?;
                        Ok(text)
                    }
                }
                refused => refused,
            };
            let result =
                verdict.as_ref().map_or_else(|why| format!("dropped: {why}"), |_| "kept".into());
            host.notice(format!("the revision of {label} was {result}"));
            let (technique, text) = (Technique::Revision, verdict.ok());
            self.run_store.note(Round {
                technique,
                path: label,
                failure: list,
                candidates: 1,
                result,
                text,
            })?;
        }
        Ok(())
    }
}
