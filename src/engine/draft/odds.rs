//! What recent passes say about the worth and the price of a guess.

use std::collections::HashMap;

use super::LONGEST;

/// Why a token was guessed. Guesses with the same basis are taken to be equally good.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Basis {
    Forced,
    /// It followed an earlier match of at least `2^doublings` tokens.
    Copied {
        doublings: u8,
    },
    /// The small model gave it a probability of at least `fifths / 5`; `agreed` if it is also
    /// what copying would give.
    Modelled {
        fifths: u8,
        agreed: bool,
    },
}

impl Basis {
    pub fn copied(matched: usize) -> Self {
        Self::Copied { doublings: matched.ilog2() as u8 }
    }

    pub fn modelled(probability: f32, agreed: bool) -> Self {
        Self::Modelled { fifths: ((probability * 5.0) as u8).min(4), agreed }
    }

    /// The chance that is assumed until guesses have been checked.
    fn prior(self) -> f64 {
        match self {
            Self::Forced => 1.0,
            Self::Copied { doublings } => (0.3 + 0.15 * f64::from(doublings)).min(0.95),
            Self::Modelled { fifths, agreed } => {
                0.3 + 0.15 * f64::from(fifths) + 0.05 * f64::from(agreed)
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    right: f64,
    tried: f64,
}

impl Record {
    /// How many checked guesses a prior counts as.
    const PRIOR_WEIGHT: f64 = 4.0;

    fn chance(self, prior: f64) -> f64 {
        (self.right + prior * Self::PRIOR_WEIGHT) / (self.tried + Self::PRIOR_WEIGHT)
    }
}

#[derive(Default)]
pub struct Odds(HashMap<Basis, Record>);

impl Odds {
    pub fn of(&self, basis: Basis) -> f64 {
        self.0.get(&basis).copied().unwrap_or_default().chance(basis.prior())
    }

    /// The chance of a guess that the small model has yet to make.
    pub fn of_the_small_model(&self) -> f64 {
        let mut all = Record::default();
        for (_, record) in
            self.0.iter().filter(|(basis, _)| matches!(basis, Basis::Modelled { .. }))
        {
            all.right += record.right;
            all.tried += record.tried;
        }
        all.chance(0.75)
    }

    pub fn record(&mut self, basis: Basis, right: bool) {
        let record = self.0.entry(basis).or_default();
        record.right += f64::from(right);
        record.tried += 1.0;
    }

    /// Prose gives way to code, so a source that fell out of use must get another try.
    pub fn forget_a_little(&mut self) {
        for record in self.0.values_mut() {
            record.right *= 0.98;
            record.tried *= 0.98;
        }
    }
}

/// A running average that favours recent values.
#[derive(Clone, Copy, Default)]
pub struct Average(Option<f64>);

impl Average {
    pub fn get(self) -> Option<f64> {
        self.0
    }

    pub fn add(&mut self, value: f64) {
        // Bounded, so that one stall of the machine does not linger.
        self.0 = Some(self.0.map_or(value, |old| 0.9 * old + 0.1 * value.min(3.0 * old)));
    }
}

/// Seconds for a pass, by its number of tokens.
#[derive(Default)]
pub struct PassCosts([Average; LONGEST + 2]);

impl PassCosts {
    /// A size that has not been timed is taken to be cheap, so that it gets timed.
    pub fn of(&self, tokens: usize) -> f64 {
        let timed = |size: usize| Some(self.0[size].get()? * (1.0 + 0.05 * (tokens - size) as f64));
        let own = (1..=tokens).rev().find_map(timed).unwrap_or_default();
        // A larger pass is never truly cheaper: the smaller one was timed at a bad moment.
        self.0[tokens..].iter().filter_map(|cost| cost.get()).fold(own, f64::min)
    }

    pub fn record(&mut self, tokens: usize, seconds: f64) {
        self.0[tokens].add(seconds);
    }
}
