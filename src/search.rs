//! The write-check-repair loop. Its caller asks for candidates, round by round; it tries them,
//! cheapest check first, and holds the best attempt at every moment.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::Duration;

use anyhow::Result;

use crate::event::Host;
use crate::verify::Language;

/// Candidates often loop for ever, so each gets only this much longer than the best attempt needed.
const SPARE_TIME: Duration = Duration::from_secs(2);
/// Of the candidates that look better and do not look solved, this many a round are checked in full.
const MAX_FINALISTS: usize = 2;

#[derive(Clone, Copy)]
pub struct SearchBudget {
    /// How often a failure may go back to the writer, and how often in a row to no avail.
    pub rounds: usize,
    pub patience: usize,
    /// The most candidates in a round, and the most tokens that they may be expected to take.
    pub candidates: usize,
    pub tokens: usize,
    /// How many rounds may go to self-consistency, for code that meets the examples.
    pub opinions: usize,
    /// Whether the reviewer's findings go back to the writer.
    pub revises: bool,
}

impl SearchBudget {
    /// How many versions of `cost` tokens each make a full round.
    pub fn affordable(&self, cost: usize) -> usize {
        (self.tokens / cost.max(1)).max(2).min(self.candidates)
    }
}

/// For each command of a candidate, where the best attempt `took` so long within `limit`.
pub fn time_for_candidates(took: Duration, limit: Duration, language: &Language) -> Duration {
    let usual = if took >= limit { Duration::ZERO } else { took * 2 };
    SPARE_TIME + Duration::from_secs(language.compile_seconds) + usual
}

/// What one kind of work is held to.
pub trait Checker {
    type Candidate: Clone + Eq + Hash;
    /// A candidate, and what came of trying it.
    type Attempt;

    /// How many candidates it can screen side by side.
    fn width(&self) -> usize {
        1
    }

    /// The quick checks, with no events. They may be wrong only by finding too little.
    fn screen(
        &self,
        candidates: &[Self::Candidate],
        best: &Self::Attempt,
        host: &Host,
    ) -> Result<Vec<Self::Attempt>>;

    /// Every check, in the open.
    fn check(&self, screened: Self::Attempt, host: &Host) -> Result<Self::Attempt>;

    /// Greater for an attempt that is nearer to being solved.
    fn score(&self, attempt: &Self::Attempt) -> impl Ord;

    /// Whether no other candidate could do better.
    fn is_solved(&self, attempt: &Self::Attempt) -> bool;
}

pub struct RepairLoop<C: Checker> {
    pub checker: C,
    pub best: C::Attempt,
    pub budget: SearchBudget,
    tried: HashSet<C::Candidate>,
    rounds: usize,
    /// Since the best attempt last got better.
    idle_rounds: usize,
}

/// What came of some candidates.
#[derive(Clone, Copy, Default)]
pub struct RoundResult {
    /// How many were tried, which had not been before.
    pub tried: usize,
    pub is_adopted: bool,
    pub is_better: bool,
}

impl<C: Checker> RepairLoop<C> {
    pub fn new(checker: C, best: C::Attempt, budget: SearchBudget) -> Self {
        Self { checker, best, budget, tried: HashSet::new(), rounds: 0, idle_rounds: 0 }
    }

    pub fn is_solved(&self) -> bool {
        self.checker.is_solved(&self.best)
    }

    /// Its number, counted from 1, unless the work is solved or the budget spent.
    pub fn next_round(&mut self) -> Option<usize> {
        let SearchBudget { rounds, patience, .. } = self.budget;
        if self.is_solved() || self.rounds >= rounds || self.idle_rounds >= patience {
            return None;
        }
        (self.rounds, self.idle_rounds) = (self.rounds + 1, self.idle_rounds + 1);
        Some(self.rounds)
    }

    /// For when the checker has learned something, and what it refused may now pass.
    pub fn forget_tried(&mut self) {
        self.tried.clear();
    }

    /// Tries `candidates` in order until one solves the work, and else keeps any that does better.
    /// One that does as well is kept if it `may_be_a_step`, as half of a repair is.
    pub fn try_all(
        &mut self,
        mut candidates: Vec<C::Candidate>,
        may_be_a_step: bool,
        host: &Host,
    ) -> Result<RoundResult> {
        candidates.retain(|candidate| self.tried.insert(candidate.clone()));
        let (mut result, mut others) = (RoundResult::default(), Vec::new());
        for batch in candidates.chunks(self.checker.width()) {
            result.tried += batch.len();
            for screened in self.checker.screen(batch, &self.best, &host.muted())? {
                if !self.checker.is_solved(&screened) {
                    others.push(screened);
                } else if self.consider(screened, true, &mut result, host)? && self.is_solved() {
                    return Ok(result);
                }
            }
        }
        others.sort_by(|a, b| self.checker.score(b).cmp(&self.checker.score(a)));
        for screened in others.into_iter().take(MAX_FINALISTS) {
            self.consider(screened, may_be_a_step && !result.is_adopted, &mut result, host)?;
        }
        Ok(result)
    }

    /// Says whether it is now the best.
    fn consider(
        &mut self,
        screened: C::Attempt,
        may_be_equal: bool,
        result: &mut RoundResult,
        host: &Host,
    ) -> Result<bool> {
        let order = |attempt| self.checker.score(attempt).cmp(&self.checker.score(&self.best));
        let is_enough = |order: std::cmp::Ordering| order.is_gt() || may_be_equal && order.is_eq();
        if !is_enough(order(&screened)) {
            return Ok(false);
        }
        let attempt = self.checker.check(screened, host)?;
        let order = self.checker.score(&attempt).cmp(&self.checker.score(&self.best));
        if order.is_gt() {
            (result.is_better, self.idle_rounds) = (true, 0);
        }
        if is_enough(order) {
            (self.best, result.is_adopted) = (attempt, true);
        }
        Ok(is_enough(order))
    }
}
