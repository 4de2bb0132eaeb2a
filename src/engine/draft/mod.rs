//! Guessing the next few tokens, so that one pass can check them all.
//!
//! A guess comes from the grammar, from an earlier place in the context, or from a small model.
//! Nothing here can change the text: a bad guess costs only time.

mod lookup;
mod odds;
mod small;

use std::time::{Duration, Instant};

use anyhow::Result;

use super::generation::Generation;
use super::grammar::Constraint;
use super::model::{Config, Decoder};
use super::sampling::{Sampler, probability};
use crate::event::Host;
use odds::{Average, Basis, Odds, PassCosts};
use small::SmallModel;
pub use small::open;

/// The most guesses in one pass.
const LONGEST: usize = 15;

pub struct Drafter {
    small: Option<SmallModel>,
    odds: Odds,
    costs: PassCosts,
    /// Recent passes' yield, and their time with the drafting.
    tokens_per_pass: Average,
    seconds_per_pass: Average,
    /// The latest guesses, including those that were not worth checking.
    guesses: Vec<Guess>,
    drafting: Duration,
}

#[derive(Clone, Copy)]
struct Guess {
    token: u32,
    basis: Basis,
}

impl Drafter {
    pub fn new(small: Option<Decoder>, target: &Config) -> Self {
        Self {
            small: small.map(|decoder| SmallModel::new(decoder, target)),
            odds: Odds::default(),
            costs: PassCosts::default(),
            tokens_per_pass: Average::default(),
            seconds_per_pass: Average::default(),
            guesses: Vec::new(),
            drafting: Duration::ZERO,
        }
    }

    /// The guesses that are expected to yield tokens faster than recent passes did.
    pub fn draft(&mut self, generation: &Generation, host: &Host) -> Result<Vec<u32>> {
        self.guesses.clear();
        self.drafting = Duration::ZERO;
        // The first pass shows what a pass costs.
        let Some(rate) =
            self.tokens_per_pass.get().zip(self.seconds_per_pass.get()).map(|(n, s)| n / s)
        else {
            return Ok(Vec::new());
        };
        let mut tokens = generation.tokens().to_vec();
        let mut constraint = generation.constraint().cloned();

        let began = Instant::now();
        // `chance` is that of every guess so far being right.
        let (mut chance, mut expected) = (1.0, 0.0);
        let (mut best, mut best_gain) = (0, 0.0);
        while self.guesses.len() < LONGEST.min(generation.room() - 1) && chance > 0.1 {
            let count = self.guesses.len() + 1;
            let checking = self.costs.of(count + 1) - self.costs.of(count);
            let worth_guessing =
                |guess: f64, seconds: f64| chance * guess > rate * (seconds + checking);
            let guess = self.guess(
                &tokens,
                constraint.as_mut(),
                generation.sampler(),
                worth_guessing,
                host,
            )?;
            let Some(guess) = guess else { break };
            self.guesses.push(guess);
            tokens.push(guess.token);

            chance *= self.odds.of(guess.basis);
            expected += chance;
            let gain = expected - rate * (self.costs.of(count + 1) - self.costs.of(1));
            if gain > best_gain {
                (best, best_gain) = (count, gain);
            }
            if constraint.as_mut().is_some_and(|rule| rule.advance(guess.token).unwrap_or(true)) {
                break;
            }
        }
        self.drafting = began.elapsed();
        // While copying goes well, the small model would not repay its reading.
        if let Some(small) =
            self.small.as_mut().filter(|_| self.tokens_per_pass.get() < Some(2.0) && expected < 1.0)
        {
            small.catch_up(generation.tokens(), host)?;
        }
        Ok(self.guesses[..best].iter().map(|guess| guess.token).collect())
    }

    /// Takes note of the tokens that a pass over `batch` tokens led to.
    pub fn learn(&mut self, written: &[u32], batch: usize, took: Duration) {
        for (guess, &token) in self.guesses.iter().zip(written) {
            self.odds.record(guess.basis, guess.token == token);
        }
        self.odds.forget_a_little();
        self.costs.record(batch, took.as_secs_f64());
        self.tokens_per_pass.add(written.len().max(1) as f64);
        self.seconds_per_pass.add((took + self.drafting).as_secs_f64());
    }

    /// `worthwhile` says whether so much more chance of a right guess is worth so many seconds.
    fn guess(
        &mut self,
        tokens: &[u32],
        mut constraint: Option<&mut Constraint>,
        sampler: Sampler,
        worthwhile: impl Fn(f64, f64) -> bool,
        host: &Host,
    ) -> Result<Option<Guess>> {
        if let Some(token) = constraint.as_mut().and_then(|rule| rule.forced()) {
            return Ok(Some(Guess { token, basis: Basis::Forced }));
        }
        let copied = lookup::continuation(tokens)
            .filter(|&(token, _)| constraint.as_mut().is_none_or(|rule| rule.allows(token)))
            .map(|(token, matched)| Guess { token, basis: Basis::copied(matched) });

        let modelled = self.odds.of_the_small_model();
        let copying_will_do =
            copied.is_some_and(|guess| self.odds.of(guess.basis) >= modelled.min(0.75));
        let small = self
            .small
            .as_mut()
            .filter(|small| !copying_will_do && worthwhile(modelled, small.seconds()));
        let Some(small) = small else { return Ok(copied) };

        let Some(mut logits) = small.logits(tokens, host)? else { return Ok(copied) };
        if constraint.is_some_and(|rule| rule.mask(&mut logits).is_err()) {
            return Ok(None);
        }
        // The model's own random draw, so that the two tend to agree at any temperature.
        let Ok(token) = sampler.pick(&logits, tokens.len()) else { return Ok(copied) };
        let agreed = copied.is_some_and(|guess| guess.token == token);
        Ok(Some(Guess { token, basis: Basis::modelled(probability(&logits, token), agreed) }))
    }
}
