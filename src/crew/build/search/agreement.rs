//! Asks for second opinions on code that meets the requirement's examples.
//!
//! A few examples let much wrong code through, above all when it is the pick of many candidates.
//! There are many ways to be wrong and one to be right, so versions that agree tend to be right.

use anyhow::Result;
use devcrew_common::text::counted;

use super::pool::Standing;
use super::{Round, Search, Technique};
use crate::crew::build::bench::Bench;
use crate::crew::build::writer::{Manner, Order, Writer};

/// Enough to confirm a first draft that is right, at little more than the cost of one.
const FIRST_OPINIONS: usize = 4;

impl Search<'_, '_> {
    /// Draws versions until one behaviour has a clear lead, and keeps a version that has it.
    pub fn confirm(&mut self) -> Result<()> {
        for turn in 0..self.budget.opinions {
            let Some((label, standing)) = self.standing()?.filter(|(_, it)| !it.is_clear()) else {
                break;
            };
            let count = match self.pools[&label].votes() {
                1 => FIRST_OPINIONS,
                _ => self.budget.affordable(self.cost(&label)?),
            };
            self.writer.announce(format!("comparing {label} with {count} more versions"));
            let spec = Order { label: &label, manner: Manner::Unplanned, count, retries: turn };
            let texts: Vec<_> =
                self.writer.ask(spec, &self.best.drafts)?.into_iter().flatten().collect();
            self.screen(&label, &texts, true)?;
            let is_kept = self.adopt_winner(&label)?;
            self.run_store.note(Round {
                technique: Technique::Agreement,
                failure: self.describe(&label, &standing),
                candidates: count,
                result: if is_kept { "another version has more support" } else { "kept" }.into(),
                text: is_kept.then(|| self.best.drafts[&label].clone()),
                path: label,
            })?;
        }
        Ok(())
    }

    /// Why the checks' passing may not be trusted, if other versions failed to bear the code out.
    pub fn misgiving(&mut self) -> Result<Option<String>> {
        let unclear = self.standing()?.filter(|(_, standing)| !standing.is_clear());
        Ok(unclear.map(|(label, standing)| {
            format!("{}; give more examples, or a --check", self.describe(&label, &standing))
        }))
    }

    /// Of the draft that answers the examples. A `--check`, or a project's own tests, say more
    /// than opinions can.
    fn standing(&mut self) -> Result<Option<(String, Standing)>> {
        let Writer { bench: Bench { plan, evidence, .. }, .. } = self.writer;
        let is_open = self.budget.opinions > 0 && evidence.checks.is_empty();
        if !is_open || self.best.report.answers.is_empty() || self.best.report.has_fault() {
            return Ok(None);
        }
        let calls: Vec<_> = evidence.calls.iter().map(|call| call.code.as_str()).collect();
        let label = plan.concerned_in(&calls.join("\n"))[0].label();
        self.screen(&label, &[], false)?;
        let standing = self.pools[&label].standing(&self.best.report);
        Ok(Some((label, standing)))
    }

    fn describe(&self, label: &str, standing: &Standing) -> String {
        let answers = &self.best.report.answers;
        let probes = &self.writer.bench.evidence.probes;
        match &standing.dispute {
            Some((index, other)) if probes.len() == answers.len() => format!(
                "versions of {label} that meet the examples disagree: `{}` gives {} in this one and {other} in another",
                probes[*index].code, answers[*index]
            ),
            Some(_) => {
                format!("versions of {label} that meet the examples disagree on other input")
            }
            None => format!(
                "of {} of {label}, no other meets the examples, so this one may do so by luck",
                counted(self.pools[label].votes(), "version")
            ),
        }
    }
}
