//! What recent passes say about the worth of a guess.

use std::collections::HashMap;

/// Why a token was guessed. Guesses with the same basis are taken to be equally good.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Basis {
    Forced,
    /// It followed an earlier match of at least `2^doublings` tokens.
    Copied {
        doublings: u8,
    },
    /// The small model's doubt was below `2^-halvings`; `agreed` if it is also what copying
    /// would give.
    Modelled {
        halvings: u8,
        agreed: bool,
    },
}

impl Basis {
    pub fn copied(matched: usize) -> Self {
        Self::Copied { doublings: matched.ilog2() as u8 }
    }

    pub fn modelled(doubt: f32, agreed: bool) -> Self {
        Self::Modelled { halvings: (-doubt.log2()).min(5.0) as u8, agreed }
    }

    /// The chance that is assumed until guesses have been checked.
    fn prior(self) -> f64 {
        match self {
            Self::Forced => 1.0,
            Self::Copied { doublings } => 1.0 - 0.75 * 0.58_f64.powi(doublings.into()),
            Self::Modelled { halvings, agreed } => {
                1.0 - 0.6 * 0.5_f64.powi(halvings.into()) * if agreed { 0.6 } else { 1.0 }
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
    const PRIOR_WEIGHT: f64 = 8.0;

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
