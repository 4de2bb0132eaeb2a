//! How much work a run may spend on failures.

use serde::{Deserialize, Serialize};

use crate::search::SearchBudget;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Thorough,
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
