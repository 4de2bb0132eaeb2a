//! Speculative decoding: drafting the next few tokens, so that one pass can verify them all.
//!
//! A draft token comes from the grammar, from prompt lookup, or from a draft model.
//! Every token is still the large model's own choice: a bad draft token costs only time.

mod acceptance;
mod draft_model;
mod pass_costs;
mod prompt_lookup;

use std::time::Duration;

use acceptance::{AcceptanceRates, DraftSource};
use anyhow::Result;
use devcrew_common::Host;
use draft_model::DraftModelState;
pub use draft_model::{DraftFile, DraftModel};
use pass_costs::{MovingAverage, PassCosts};

use super::generation::GenerationState;
use super::grammar::GrammarConstraint;
use super::sampling::Sampler;

/// The most draft tokens for one sequence in one pass.
const LONGEST: usize = 15;

#[derive(Default)]
pub struct Drafter {
    draft_model: Option<DraftModel>,
    acceptance: AcceptanceRates,
    costs: PassCosts,
    /// Recent passes' yield, and their time with the drafting.
    tokens_per_pass: MovingAverage,
    seconds_per_pass: MovingAverage,
}

/// What the drafter keeps for one sequence.
#[derive(Clone, Default)]
pub struct DraftState {
    reading: DraftModelState,
    /// The latest draft tokens, including one that was not worth checking.
    draft_tokens: Vec<DraftToken>,
}

impl DraftState {
    /// Forgets what it has read that `tokens` do not start with.
    pub fn keep_prefix_of(&mut self, tokens: &[u32]) {
        self.reading.keep_prefix_of(tokens);
    }
}

#[derive(Clone, Copy)]
struct DraftToken {
    token: u32,
    source: DraftSource,
}

/// The place of the next draft token.
struct DraftPosition {
    tokens: Vec<u32>,
    constraint: Option<GrammarConstraint>,
    sampler: Sampler,
    /// The chance that every draft token before it is right.
    chance: f64,
    /// The seconds that it would add to the pass.
    checking: f64,
    /// The tokens that a second has been yielding.
    rate: f64,
}

impl DraftPosition {
    /// Whether so much chance of a right draft token here is worth so many seconds.
    fn repays(&self, chance: f64, seconds: f64) -> bool {
        self.chance * chance > self.rate * seconds
    }
}

impl Drafter {
    pub fn new(draft_model: Option<DraftModel>) -> Self {
        Self { draft_model, ..Self::default() }
    }

    /// The draft tokens that are expected to yield tokens faster than recent passes did, in a pass for so
    /// many `sequences` that has `rows` tokens without them.
    pub fn draft(
        &mut self,
        draft_state: &mut DraftState,
        generation: &GenerationState,
        [sequences, rows]: [usize; 2],
        host: &Host,
    ) -> Result<Vec<u32>> {
        // The first pass shows what a pass costs.
        let (Some(tokens), Some(seconds)) =
            (self.tokens_per_pass.get(), self.seconds_per_pass.get())
        else {
            return Ok(Vec::new());
        };
        let mut next = DraftPosition {
            tokens: generation.tokens().to_vec(),
            constraint: generation.constraint().cloned(),
            sampler: generation.sampler(),
            chance: 1.0,
            checking: 0.0,
            // Replies that have just parted yield more with no draft tokens than recent passes did.
            rate: (tokens / seconds).max(sequences as f64 / self.costs.of(sequences)),
        };
        draft_state.draft_tokens.clear();
        // Each sequence would read the prompt that they share into a cache of its own.
        if sequences > 1 {
            draft_state.reading.stay_behind();
        }
        for count in 0..LONGEST.min(generation.room() - 1) {
            next.checking = self.costs.of(rows + count + 1) - self.costs.of(rows + count);
            let Some(draft_token) = self.draft_token(&mut next, &mut draft_state.reading, host)?
            else {
                break;
            };
            draft_state.draft_tokens.push(draft_token);
            let chance = self.acceptance.of(draft_token.source);
            if draft_token.source != DraftSource::Forced && !next.repays(chance, next.checking) {
                break;
            }
            next.tokens.push(draft_token.token);
            next.chance *= chance;
            if next
                .constraint
                .as_mut()
                .is_some_and(|rule| rule.advance(draft_token.token).unwrap_or(true))
            {
                break;
            }
        }
        Ok(next.tokens.split_off(generation.tokens().len()))
    }

    /// Takes note of the tokens that really came where `draft_state`'s were drafted.
    pub fn learn_from_tokens(&mut self, draft_state: &mut DraftState, written: &[u32]) {
        for (draft_token, &token) in draft_state.draft_tokens.drain(..).zip(written) {
            self.acceptance.record(draft_token.source, draft_token.token == token);
        }
        draft_state.reading.note_pass(written.len());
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
        self.acceptance.forget_a_little();
        self.costs.record(rows, checking.as_secs_f64());
        let reading = self.draft_model.as_mut().map_or(Duration::ZERO, DraftModel::end_pass);
        self.tokens_per_pass.add(tokens as f64);
        self.seconds_per_pass.add(all.saturating_sub(reading).as_secs_f64());
    }

    pub fn learn_from_prompt(&mut self, tokens: usize, took: Duration) {
        self.costs.record_prompt(tokens, took.as_secs_f64());
    }

    fn draft_token(
        &mut self,
        next: &mut DraftPosition,
        reading: &mut DraftModelState,
        host: &Host,
    ) -> Result<Option<DraftToken>> {
        if let Some(token) = next.constraint.as_mut().and_then(GrammarConstraint::forced) {
            return Ok(Some(DraftToken { token, source: DraftSource::Forced }));
        }
        let copied = prompt_lookup::continuation(&next.tokens)
            .filter(|&(token, _)| next.constraint.as_mut().is_none_or(|rule| rule.allows(token)))
            .map(|(token, matched)| DraftToken { token, source: DraftSource::copied(matched) });

        // The draft model is asked where prompt lookup leaves enough doubt, and its draft token would be checked.
        let copying = copied.map_or(0.0, |draft_token| self.acceptance.of(draft_token.source));
        let modelling = self.acceptance.of_the_small_model().max(copying);
        let draft_model = self.draft_model.as_mut().filter(|draft_model| {
            next.repays(1.0 - copying, draft_model.seconds())
                && next.repays(modelling, draft_model.seconds() + next.checking)
        });
        let Some(draft_model) = draft_model else { return Ok(copied) };
        let likely = copied.map(|draft_token| draft_token.token);
        let Some(mut logits) = draft_model.logits(reading, &next.tokens, likely, host)? else {
            return Ok(copied);
        };
        if let Some(rule) = &mut next.constraint
            && logits.all_mut().and_then(|all| rule.mask(all)).is_err()
        {
            return Ok(None);
        }
        // The model's own random draws, so that the two tend to agree at any temperature.
        let pick = next.sampler.pick(&logits, next.tokens.len()).ok();
        let Some(pick) = pick.filter(|pick| draft_model.shares(pick.token)) else {
            return Ok(copied);
        };
        let source = DraftSource::modelled(pick.doubt, likely == Some(pick.token));
        Ok(Some(DraftToken { token: pick.token, source }))
    }
}
