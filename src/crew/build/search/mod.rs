//! From a failed attempt to the best that can be had: candidates, repairs, and doubt in the tests.
//!
//! Every version is tried on a copy and kept only if it does no worse, so the run holds its best
//! attempt at every moment.

mod agreement;
mod doubt;
mod failure;
mod pool;
mod revision;
mod tactics;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use devcrew_common::text::counted;
use devcrew_sandbox::Files;
use rayon::prelude::*;

use self::failure::Failure;
use self::pool::{Candidate, Pool, are_peers};
use self::tactics::Situation;
use super::bench::Attempt;
use super::writer::{Manner, Order, Writer};
use crate::change::{Round, Technique};
use crate::crew::state::store::RunStore;
use crate::search::{SearchBudget, time_for_candidates};
use crate::verify::CheckKind;

pub struct Search<'a, 'model> {
    pub writer: Writer<'a, 'model>,
    pub run_store: &'a mut RunStore,
    pub best: &'a mut Attempt,
    budget: SearchBudget,
    pools: HashMap<String, Pool>,
    turns: HashMap<String, Turns>,
}

/// How many turns a draft has had: in all, and since the project last got better.
#[derive(Default)]
struct Turns {
    all: usize,
    idle: usize,
}

impl<'a, 'model> Search<'a, 'model> {
    pub fn new(
        writer: Writer<'a, 'model>,
        run_store: &'a mut RunStore,
        best: &'a mut Attempt,
        budget: SearchBudget,
    ) -> Self {
        Self { writer, run_store, best, budget, pools: HashMap::new(), turns: HashMap::new() }
    }

    /// Writes the drafts that are missing among `labels`. Says whether all are then there.
    pub fn draft(&mut self, labels: &[String]) -> Result<bool> {
        for label in labels {
            let mut drafts = self.run_store.state.drafts.clone();
            if !drafts.contains_key(label) {
                let Some(text) = self.writer.draft(label, &drafts)? else { return Ok(false) };
                self.run_store.state.first_drafts.insert(label.clone(), text.clone());
                drafts.insert(label.clone(), text);
                self.save(drafts)?;
            }
        }
        Ok(true)
    }

    /// Checks the present drafts, and works on their failures for as long as that pays.
    pub fn settle(&mut self) -> Result<()> {
        let Writer { bench, host, .. } = self.writer;
        *self.best = bench.attempt(self.run_store.state.drafts.clone(), Duration::MAX, host)?;
        while let Some(failure) = Failure::of(self.best, bench) {
            if failure.kind == CheckKind::Tests && self.settle_dispute(&failure)? {
                continue;
            }
            let is_search = |round: &&Round| {
                matches!(round.technique, Technique::Candidates | Technique::Repair)
            };
            let spent = self.run_store.state.rounds.iter().filter(is_search).count();
            let turns = |label: &&String| self.turns.get(*label).map_or(0, |turns| turns.idle);
            let has_hope = spent < self.budget.rounds
                && self.turns.values().map(|turns| turns.idle).sum::<usize>()
                    < self.budget.patience;
            let Some(label) = failure.suspects.iter().min_by_key(turns).filter(|_| has_hope) else {
                break;
            };
            self.take_turn(label, &failure, spent + 1)?;
        }
        Ok(())
    }

    fn take_turn(&mut self, label: &str, failure: &Failure, number: usize) -> Result<()> {
        let Writer { bench, writing, host, .. } = self.writer;
        let cost = self.cost(label)?;
        let turns = self.turns.entry(label.into()).or_default();
        let (turn, is_test) = (turns.all, bench.plan.is_test(label));
        (turns.all, turns.idle) = (turn + 1, turns.idle + 1);
        let situation = Situation {
            failure,
            turn,
            is_test,
            is_proven: self.best.report.has_users_evidence(),
            cost,
        };
        let (manner, count) = situation.next_move(writing, self.budget);
        let is_repair = matches!(manner, Manner::Mended { .. });
        let (technique, doing) = if is_repair {
            (Technique::Repair, "repairing")
        } else {
            (Technique::Candidates, "rewriting")
        };
        let several = if count > 1 { format!(", in {count} versions") } else { String::new() };
        self.writer.announce(format!(
            "{doing} {label}{several} (round {number} of at most {})",
            self.budget.rounds
        ));
        let answers =
            self.writer.ask(Order { label, manner, count, retries: turn }, &self.best.drafts)?;
        let refusal = answers.iter().find_map(|answer| answer.clone().err());
        let texts: Vec<_> = answers.into_iter().flatten().collect();
        self.screen(label, &texts, !is_repair)?;

        let (before, pool) = (self.best.report.rank(), &self.pools[label]);
        // A repair that fails in a new way may be the first half of a fix.
        let is_a_step = |it: &&Attempt| {
            is_repair
                && texts.contains(&it.drafts[label])
                && it.report.rank() == before
                && it.report != self.best.report
        };
        let steps = || pool.candidates.iter().map(|it| &it.attempt).find(is_a_step);
        // One version that passes a test must not win while the others agree that the test is wrong.
        let is_overruled = !is_test && doubt::overrule(self.best, pool, label, bench).is_some();
        let chosen = pool.winner(label, self.best).or_else(steps).filter(|_| !is_overruled);
        let chosen = chosen.map(|attempt| attempt.drafts.clone());
        let is_kept = chosen.map(|drafts| self.adopt(drafts)).transpose()?.unwrap_or(false);
        let result = match refusal.filter(|_| texts.is_empty()) {
            Some(why) => format!("dropped: {why}"),
            None if self.best.report.rank() > before => "better".into(),
            None => "no better".into(),
        };
        if result != "better" && !is_overruled {
            host.notice(format!("{} of {label}: {result}", counted(count, "version")));
        }
        let text = is_kept.then(|| self.best.drafts[label].clone());
        self.run_store.note(Round {
            technique,
            path: label.into(),
            failure: failure.text.clone(),
            candidates: count,
            result,
            text,
        })
    }

    /// The tokens that a version of `label` may be expected to take.
    fn cost(&self, label: &str) -> Result<usize> {
        let cost = |drafts| self.writer.cost(label, drafts);
        Ok(cost(&self.best.drafts)?.min(cost(&self.run_store.state.first_drafts)?))
    }

    /// Tries `texts` in place of the draft `label`, quietly and side by side, and again those good
    /// versions that were last tried with other drafts. Only `independent` ones vote.
    fn screen(&mut self, label: &str, texts: &[String], independent: bool) -> Result<()> {
        let (Writer { bench, host, .. }, best) = (&self.writer, &*self.best);
        let pool = self.pools.entry(label.into()).or_default();
        match pool.find(label, &best.drafts[label]) {
            Some(candidate) => candidate.attempt = best.clone(),
            None => pool.candidates.push(Candidate { attempt: best.clone(), votes: 1 }),
        }
        for text in texts {
            match pool.find(label, text) {
                Some(candidate) => candidate.votes += usize::from(independent),
                None => {
                    let drafts = Files::from([(label.into(), text.clone())]);
                    let attempt = Attempt { drafts, ..Attempt::default() };
                    pool.candidates.push(Candidate { attempt, votes: independent.into() });
                }
            }
        }

        let limit = bench.evidence.time_limit(bench.copies.limits.time);
        let time = time_for_candidates(best.took, limit, bench.requirement.language);
        let is_due = |candidate: &&mut Candidate| {
            let Attempt { drafts, report, .. } = &candidate.attempt;
            let is_promising = texts.contains(&drafts[label])
                || report.rank_before_tests() >= best.report.rank_before_tests();
            report.checks.is_empty() || (is_promising && !are_peers(label, drafts, &best.drafts))
        };
        let (host, batch) =
            (host.muted(), if bench.copies.suits_parallel_trials() { 1 } else { usize::MAX });
        pool.candidates.par_iter_mut().with_min_len(batch).filter(is_due).try_for_each(
            |candidate| {
                let mut drafts = best.drafts.clone();
                drafts.insert(label.into(), candidate.attempt.drafts[label].clone());
                candidate.attempt = bench.attempt(drafts, time, &host)?;
                Ok(())
            },
        )
    }

    /// Takes another version of `label` if it has the better claim, and says whether one had.
    fn adopt_winner(&mut self, label: &str) -> Result<bool> {
        let winner = self.pools[label].winner(label, self.best).map(|it| it.drafts.clone());
        winner.map_or(Ok(false), |drafts| self.adopt(drafts))
    }

    /// Checks `drafts` in the open, and makes them the best unless they do worse.
    fn adopt(&mut self, drafts: Files) -> Result<bool> {
        let attempt = self.writer.bench.attempt(drafts, Duration::MAX, self.writer.host)?;
        // A version can pass by luck, and must not win again on that.
        for candidate in self.pools.values_mut().flat_map(|pool| &mut pool.candidates) {
            if candidate.attempt.drafts == attempt.drafts {
                candidate.attempt = attempt.clone();
            }
        }
        if attempt.report.rank() < self.best.report.rank() {
            return Ok(false);
        }
        if attempt.report.rank() > self.best.report.rank() {
            self.turns.values_mut().for_each(|turns| turns.idle = 0);
        }
        *self.best = attempt;
        self.save(self.best.drafts.clone())?;
        Ok(true)
    }

    pub fn save(&mut self, drafts: Files) -> Result<()> {
        let Writer { model, host, .. } = &self.writer;
        self.run_store.state.drafts = drafts;
        self.run_store.save(&model.meter, host)
    }
}
