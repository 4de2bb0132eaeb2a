//! What to ask the writer for next, and in how many versions.

use super::failure::Failure;
use crate::crew::build::writer::Manner;
use crate::crew::definition::WriterOptions;
use crate::search::SearchBudget;
use crate::verify::CheckKind;

/// Repairs of one draft differ little, so more at once would be the same ones again.
const MAX_REPAIRS: usize = 4;

/// A draft whose turn it is.
pub struct Situation<'a> {
    pub failure: &'a Failure,
    /// How many it has had.
    pub turn: usize,
    /// Whether it is the model's tests.
    pub is_test: bool,
    /// Whether the code passes something that the user gave.
    pub is_proven: bool,
    /// The tokens that one version takes.
    pub cost: usize,
}

impl<'a> Situation<'a> {
    /// A slip is repaired first. A wrong answer mostly comes of a wrong idea, which a repair keeps
    /// and a fresh version does not.
    pub fn next_move(
        &self,
        writing: &'a WriterOptions,
        budget: SearchBudget,
    ) -> (Manner<'a>, usize) {
        let Self { failure, turn, is_test, is_proven, cost } = *self;
        let share = if is_test {
            4
        } else if turn == 0 {
            2
        } else {
            1
        };
        let count = budget.affordable(cost).min(budget.candidates / share).max(1);

        // Code that meets the user's evidence must not be bent to a test that the model made up.
        let would_bend =
            failure.kind == CheckKind::Tests && is_proven && !is_test && !failure.is_slip;
        // What a command of the user's wants may take some looking into.
        let is_opaque = [CheckKind::User, CheckKind::Suite].contains(&failure.kind);
        let is_repair = match (budget.candidates, failure.is_slip) {
            // Tests drawn afresh until some pass would prove nothing, where nothing else does.
            _ if is_test && !is_proven && !failure.is_slip => true,
            (1, _) => turn % 2 == 0 || is_opaque,
            (_, true) => turn % 3 == 0,
            (_, false) => turn % 4 == 2,
        };
        if is_repair && !would_bend {
            let prompt = if is_test { &writing.repair_tests } else { &writing.repair_code };
            let with_tools = is_opaque && turn > 0;
            let manner = Manner::Mended { prompt, fault: ("failure", &failure.text), with_tools };
            (manner, if turn == 0 || with_tools { 1 } else { count.min(MAX_REPAIRS) })
        } else if is_test && is_proven {
            (Manner::Replaced, count)
        } else {
            (if turn % 5 == 4 { Manner::Afresh } else { Manner::Unplanned }, count)
        }
    }
}
