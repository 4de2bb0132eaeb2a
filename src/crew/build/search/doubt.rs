//! Tells a wrong test from wrong code.
//!
//! The model writes its tests as it writes its code, by guessing. Where versions of the code that
//! were written without sight of a test all give the same other answer, the test is the likelier
//! mistake. Nothing that the user gave is ever doubted.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use devcrew_code::outline;
use devcrew_common::text::counted;
use devcrew_sandbox::Files;

use super::failure::Failure;
use super::pool::{Pool, Testimony};
use super::{Round, Search, Technique};
use crate::conventions::Conventions;
use crate::crew::build::bench::{Attempt, Bench};
use crate::crew::build::writer::Writer;
use crate::verify::{CheckKind, FailedCase};

/// How many versions must agree against a test if they pass the user's examples or checks, and how
/// many if the user gave none.
const PROVEN_WITNESSES: usize = 2;
const UNPROVEN_WITNESSES: usize = 4;

/// One case in a file of tests.
pub struct Test {
    lines: Range<usize>,
    pub text: String,
}

impl Test {
    /// The one that `case` reports on.
    pub fn of(
        case: &FailedCase,
        path: &str,
        drafts: &Files,
        conventions: &Conventions,
    ) -> Option<Self> {
        let file = drafts.get(path)?;
        let lines = case.lines.iter().find_map(|line| {
            outline::statement_at(path, file, *line, |it| conventions.test_case.is_match(it))
        })?;
        Some(Self {
            text: file.split_inclusive('\n').take(lines.end).skip(lines.start).collect(),
            lines,
        })
    }
}

/// A file of tests without those that are judged wrong.
pub struct Overruled {
    pub path: String,
    pub text: String,
    /// The first line of each.
    pub dropped: Vec<String>,
}

impl Search<'_, '_> {
    /// Puts the model's tests to the versions of the code that there are. Says whether that changed
    /// anything: they agree that a test is wrong, or one of them has the better claim.
    pub(super) fn settle_dispute(&mut self, failure: &Failure) -> Result<bool> {
        let Writer { bench, host, .. } = self.writer;
        let Some(label) = failure.suspects.iter().find(|label| !bench.plan.is_test(label)) else {
            return Ok(false);
        };
        self.screen(label, &[], false)?;
        let mut drafts = self.best.drafts.clone();
        let Some(Overruled { path, text, dropped }) =
            overrule(self.best, &self.pools[label], label, bench)
        else {
            return self.reconsider(label, failure);
        };
        drafts.insert(path.clone(), text);
        let (count, names) = (counted(dropped.len(), "test"), dropped.join(" "));
        let result =
            format!("{count} removed, as versions of the code agree on another answer: {names}");
        if !self.adopt(drafts)? {
            return Ok(false);
        }
        host.notice(format!("{path}: {result}"));
        self.note_agreement(path, failure, result)?;
        self.screen(label, &[], false)?;
        self.reconsider(label, failure)?;
        Ok(true)
    }

    /// Takes another version of `label` if it passes more tests, or as many with more support.
    fn reconsider(&mut self, label: &str, failure: &Failure) -> Result<bool> {
        let is_adopted = self.adopt_winner(label)?;
        if is_adopted {
            self.note_agreement(label.into(), failure, "another version does better".into())?;
        }
        Ok(is_adopted)
    }

    fn note_agreement(&mut self, path: String, failure: &Failure, result: String) -> Result<()> {
        let (text, failure) = (Some(self.best.drafts[&path].clone()), failure.text.clone());
        self.run_store.note(Round {
            technique: Technique::Agreement,
            path,
            failure,
            candidates: 0,
            result,
            text,
        })
    }
}

/// `pool` holds the versions of the source `label`.
pub fn overrule(best: &Attempt, pool: &Pool, label: &str, bench: &Bench) -> Option<Overruled> {
    let conventions = bench.requirement.conventions;
    let tests = best.report.faults().next().filter(|check| check.kind == CheckKind::Tests)?;
    let path = tests.file.clone().filter(|path| bench.plan.is_test(path))?;
    let text = &best.drafts[&path];
    let is_proven = best.report.has_users_evidence();

    let mut cases = BTreeSet::new();
    for case in &tests.failures {
        let Testimony { alike, failing, passing } = pool.testimony(label, best, case);
        let is_wrong = match is_proven {
            true if passing == 0 => alike >= PROVEN_WITNESSES || failing > PROVEN_WITNESSES,
            true => alike >= PROVEN_WITNESSES && alike > passing,
            false => alike >= UNPROVEN_WITNESSES && passing == 0,
        };
        // Versions of one file all agree about a fault in another.
        let is_about_it = |test: &Test| {
            bench.plan.concerned_in(&format!("{}\n{}", case.text, test.text))[0].path == label
        };
        let test = Test::of(case, &path, &best.drafts, conventions)
            .filter(|it| is_wrong && is_about_it(it));
        cases.extend(test.map(|test| (test.lines.start, test.lines.end)));
    }
    // With nothing else to go by, code that fails most of its tests is more likely wrong itself.
    let fewest_left = if is_proven { 1 } else { cases.len() + 1 };
    if cases.is_empty() || tests.tests_passed < fewest_left {
        return None;
    }

    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut dropped = Vec::new();
    for &(start, end) in cases.iter().rev() {
        let start = start - usize::from(start > 0 && lines[start - 1].trim().is_empty());
        let mut removed = lines.drain(start..end.min(lines.len()));
        dropped.extend(
            removed
                .find(|line| conventions.test_case.is_match(line))
                .map(|it| it.trim().to_owned()),
        );
    }
    dropped.reverse();
    Some(Overruled { text: lines.concat(), path, dropped })
}
