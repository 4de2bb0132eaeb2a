//! How much work a run may spend on failures.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Thorough,
}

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

impl Effort {
    pub(super) fn budget(self) -> SearchBudget {
        match self {
            Self::Quick => SearchBudget {
                rounds: 2,
                patience: 2,
                candidates: 1,
                tokens: 0,
                opinions: 0,
                revises: false,
            },
            Self::Normal => SearchBudget {
                rounds: 8,
                patience: 5,
                candidates: 16,
                tokens: 2_000,
                opinions: 3,
                revises: true,
            },
            Self::Thorough => SearchBudget {
                rounds: 24,
                patience: 10,
                candidates: 32,
                tokens: 5_000,
                opinions: 6,
                revises: true,
            },
        }
    }
}
