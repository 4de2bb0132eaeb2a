//! What to try next. How much each technique pays differs by model, so it is learned within the run.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::search::RoundResult;

/// One round, for the record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub technique: Technique,
    pub path: String,
    pub failure: String,
    pub candidates: usize,
    pub result: String,
    /// The draft that was kept, if one was.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Technique {
    /// A new plan, and fresh versions of all that it lists.
    Candidates,
    /// Versions of one place, with the failure in sight.
    Repair,
    Agreement,
    Revision,
    /// A few lines of one place, and what takes their place.
    Replacement,
    /// One statement, hidden and filled in.
    Infill,
    /// More tests, in case those so far are wrong.
    Tests,
    /// What the program made alone.
    Refactoring,
    /// Lines as they were before a recent commit.
    Restoration,
    /// A review's fix, or the edits of an earlier try.
    Given,
}

#[derive(Default)]
pub struct Tactics {
    /// How often each was used, and what that gained.
    records: HashMap<Technique, (f32, f32)>,
    /// By label.
    visits: HashMap<(String, Technique), f32>,
}

impl Tactics {
    /// The one of `options` that has paid most for its turns. The first of equals wins.
    pub fn technique(&self, options: &[Technique]) -> Technique {
        let promise = |it: &&Technique| {
            let (uses, gain) = self.records.get(*it).copied().unwrap_or_default();
            (1.0 + gain) / (1.0 + uses)
        };
        *options
            .iter()
            .rev()
            .max_by(|a, b| promise(a).total_cmp(&promise(b)))
            .expect("there are some")
    }

    /// The index of the place to use `technique` on, among `labels`, which are the likeliest first.
    pub fn place(&mut self, labels: &[String], technique: Technique) -> Option<usize> {
        let promise = |index: &usize| {
            let visits = self.visits.get(&(labels[*index].clone(), technique)).copied();
            1.0 / (1.0 + *index as f32) / (1.0 + 2.0 * visits.unwrap_or_default())
        };
        let index = (0..labels.len()).rev().max_by(|a, b| promise(a).total_cmp(&promise(b)))?;
        *self.visits.entry((labels[index].clone(), technique)).or_default() += 1.0;
        Some(index)
    }

    /// Progress counts most, and new candidates a little. `asked` is how many were asked for.
    pub fn learn(&mut self, technique: Technique, asked: usize, result: RoundResult) {
        let (uses, gain) = self.records.entry(technique).or_default();
        let novelty = (result.tried as f32 / asked.max(1) as f32).min(1.0);
        (*uses, *gain) = (*uses + 1.0, *gain + f32::from(result.is_better) + novelty / 3.0);
    }
}
