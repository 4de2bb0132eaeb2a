//! The acceptance rate of each kind of draft token, in recent passes.

use std::collections::HashMap;

/// Why a token was drafted. Draft tokens with the same source are taken to be equally good.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DraftSource {
    Forced,
    /// It followed an earlier match of at least `2^doublings` tokens.
    Copied {
        doublings: u8,
    },
    /// The draft model's doubt was below `2^-halvings`; `agreed` if it is also what prompt lookup
    /// would give.
    Modelled {
        halvings: u8,
        agreed: bool,
    },
}

impl DraftSource {
    pub fn copied(matched: usize) -> Self {
        Self::Copied { doublings: matched.ilog2() as u8 }
    }

    pub fn modelled(doubt: f32, agreed: bool) -> Self {
        Self::Modelled { halvings: (-doubt.log2()).min(5.0) as u8, agreed }
    }

    /// The chance that is assumed until draft tokens have been checked.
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
struct AcceptanceCount {
    right: f64,
    tried: f64,
}

impl AcceptanceCount {
    /// How many checked draft tokens a prior counts as.
    const PRIOR_WEIGHT: f64 = 8.0;

    fn chance(self, prior: f64) -> f64 {
        (self.right + prior * Self::PRIOR_WEIGHT) / (self.tried + Self::PRIOR_WEIGHT)
    }
}

#[derive(Default)]
pub struct AcceptanceRates(HashMap<DraftSource, AcceptanceCount>);

impl AcceptanceRates {
    pub fn of(&self, source: DraftSource) -> f64 {
        self.0.get(&source).copied().unwrap_or_default().chance(source.prior())
    }

    /// The chance of a draft token that the draft model has yet to make.
    pub fn of_the_small_model(&self) -> f64 {
        let mut all = AcceptanceCount::default();
        for (_, record) in
            self.0.iter().filter(|(source, _)| matches!(source, DraftSource::Modelled { .. }))
        {
            all.right += record.right;
            all.tried += record.tried;
        }
        all.chance(0.75)
    }

    pub fn record(&mut self, source: DraftSource, right: bool) {
        let record = self.0.entry(source).or_default();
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
