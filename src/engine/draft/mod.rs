//! Guessing the next few tokens, so that one pass can check them all.
//!
//! A guess comes from the grammar, from an earlier place in the context, or from a small model.
//! Every token is still the large model's own choice: a bad guess costs only time.

mod costs;
mod lookup;
mod odds;
mod small;

use std::time::Duration;

use anyhow::Result;

use super::generation::Generation;
use super::grammar::Constraint;
use super::sampling::Sampler;
use crate::event::Host;
use costs::{Average, PassCosts};
use odds::{Basis, Odds};
use small::Reading;
pub use small::{DraftFile, SmallModel};

/// The most guesses for one sequence in one pass.
const LONGEST: usize = 15;

#[derive(Default)]
pub struct Drafter {
    small: Option<SmallModel>,
    odds: Odds,
    costs: PassCosts,
    /// Recent passes' yield, and their time with the drafting.
    tokens_per_pass: Average,
    seconds_per_pass: Average,
}

/// What the drafter keeps for one sequence.
#[derive(Clone, Default)]
pub struct Trail {
    reading: Reading,
    /// The latest guesses, including one that was not worth checking.
    guesses: Vec<Guess>,
}

impl Trail {
    /// Forgets what it has read that `tokens` do not start with.
    pub fn keep_prefix_of(&mut self, tokens: &[u32]) {
        self.reading.keep_prefix_of(tokens);
    }
}

#[derive(Clone, Copy)]
struct Guess {
    token: u32,
    basis: Basis,
}

/// The place of the next guess.
struct Next {
    tokens: Vec<u32>,
    constraint: Option<Constraint>,
    sampler: Sampler,
    /// The chance that every guess before it is right.
    chance: f64,
    /// The seconds that it would add to the pass.
    checking: f64,
    /// The tokens that a second has been yielding.
    rate: f64,
}

impl Next {
    /// Whether so much chance of a right guess here is worth so many seconds.
    fn repays(&self, chance: f64, seconds: f64) -> bool {
        self.chance * chance > self.rate * seconds
    }
}

impl Drafter {
    pub fn new(small: Option<SmallModel>) -> Self {
        Self { small, ..Self::default() }
    }

    /// The guesses that are expected to yield tokens faster than recent passes did, in a pass for so
    /// many `sequences` that has `rows` tokens without them.
    pub fn draft(
        &mut self,
        trail: &mut Trail,
        generation: &Generation,
        [sequences, rows]: [usize; 2],
        host: &Host,
    ) -> Result<Vec<u32>> {
        // The first pass shows what a pass costs.
        let (Some(tokens), Some(seconds)) =
            (self.tokens_per_pass.get(), self.seconds_per_pass.get())
        else {
            return Ok(Vec::new());
        };
        let mut next = Next {
            tokens: generation.tokens().to_vec(),
            constraint: generation.constraint().cloned(),
            sampler: generation.sampler(),
            chance: 1.0,
            checking: 0.0,
            // Replies that have just parted yield more with no guesses than recent passes did.
            rate: (tokens / seconds).max(sequences as f64 / self.costs.of(sequences)),
        };
        trail.guesses.clear();
        // Each sequence would read the prompt that they share into a cache of its own.
        if sequences > 1 {
            trail.reading.stay_behind();
        }
        for count in 0..LONGEST.min(generation.room() - 1) {
            next.checking = self.costs.of(rows + count + 1) - self.costs.of(rows + count);
            let Some(guess) = self.guess(&mut next, &mut trail.reading, host)? else { break };
            trail.guesses.push(guess);
            let chance = self.odds.of(guess.basis);
            if guess.basis != Basis::Forced && !next.repays(chance, next.checking) {
                break;
            }
            next.tokens.push(guess.token);
            next.chance *= chance;
            if next
                .constraint
                .as_mut()
                .is_some_and(|rule| rule.advance(guess.token).unwrap_or(true))
            {
                break;
            }
        }
        Ok(next.tokens.split_off(generation.tokens().len()))
    }

    /// Takes note of the tokens that really came where `trail`'s were guessed.
    pub fn learn_from_tokens(&mut self, trail: &mut Trail, written: &[u32]) {
        for (guess, &token) in trail.guesses.drain(..).zip(written) {
            self.odds.record(guess.basis, guess.token == token);
        }
        trail.reading.note_pass(written.len());
    }

    /// Takes note of a pass over `rows` tokens that took `checking`, and gained `tokens` in `all`
    /// with its drafting.
    pub fn learn_from_pass(
        &mut self,
        rows: usize,
        checking: Duration,
        tokens: usize,
        all: Duration,
    ) {
        self.odds.forget_a_little();
        self.costs.record(rows, checking.as_secs_f64());
        let reading = self.small.as_mut().map_or(Duration::ZERO, SmallModel::end_pass);
        self.tokens_per_pass.add(tokens as f64);
        self.seconds_per_pass.add(all.saturating_sub(reading).as_secs_f64());
    }

    pub fn learn_from_prompt(&mut self, tokens: usize, took: Duration) {
        self.costs.record_prompt(tokens, took.as_secs_f64());
    }

    fn guess(
        &mut self,
        next: &mut Next,
        reading: &mut Reading,
        host: &Host,
    ) -> Result<Option<Guess>> {
        if let Some(token) = next.constraint.as_mut().and_then(Constraint::forced) {
            return Ok(Some(Guess { token, basis: Basis::Forced }));
        }
        let copied = lookup::continuation(&next.tokens)
            .filter(|&(token, _)| next.constraint.as_mut().is_none_or(|rule| rule.allows(token)))
            .map(|(token, matched)| Guess { token, basis: Basis::copied(matched) });

        // The small model is asked where copying leaves enough doubt, and its guess would be checked.
        let copying = copied.map_or(0.0, |guess| self.odds.of(guess.basis));
        let modelling = self.odds.of_the_small_model().max(copying);
        let small = self.small.as_mut().filter(|small| {
            next.repays(1.0 - copying, small.seconds())
                && next.repays(modelling, small.seconds() + next.checking)
        });
        let Some(small) = small else { return Ok(copied) };
        let likely = copied.map(|guess| guess.token);
        let Some(mut logits) = small.logits(reading, &next.tokens, likely, host)? else {
            return Ok(copied);
        };
        if let Some(rule) = &mut next.constraint
            && logits.all_mut().and_then(|all| rule.mask(all)).is_err()
        {
            return Ok(None);
        }
        // The model's own random draws, so that the two tend to agree at any temperature.
        let pick = next.sampler.pick(&logits, next.tokens.len()).ok();
        let Some(pick) = pick.filter(|pick| small.shares(pick.token)) else { return Ok(copied) };
        let basis = Basis::modelled(pick.doubt, likely == Some(pick.token));
        Ok(Some(Guess { token: pick.token, basis }))
    }
}
