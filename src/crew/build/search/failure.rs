//! What the writer is told of a failed attempt, and which drafts may be at fault.

use std::cmp::Reverse;

use super::doubt::Test;
use crate::crew::build::bench::{Attempt, Bench};
use crate::verify::{CheckKind, CheckStatus};

pub struct Failure {
    pub text: String,
    /// Labels, the likeliest first.
    pub suspects: Vec<String>,
    /// Whether it points at a slip, such as a crash, and is not merely a wrong answer.
    pub is_slip: bool,
    /// Of the check that it is.
    pub kind: CheckKind,
}

impl Failure {
    /// `None` if there is nothing that a repair could mend.
    pub fn of(attempt: &Attempt, bench: &Bench) -> Option<Self> {
        let (plan, conventions) = (bench.plan, bench.requirement.conventions);
        let Attempt { report, drafts, .. } = attempt;
        let Some(first) = report.faults().next() else {
            let text = report.verdict().1.filter(|_| report.tampered.is_some())?;
            let suspects =
                plan.labels().into_iter().rev().filter(|it| drafts.contains_key(it)).collect();
            return Some(Self { text, suspects, is_slip: true, kind: CheckKind::User });
        };
        let error = first.failures.first().map(|case| &case.text).filter(|text| !text.is_empty());
        let error = error.unwrap_or(&first.output);
        let origin = conventions.origin.captures(error).and_then(|found| found.get(1));
        let origin = origin.map(|path| path.as_str().trim_start_matches("./"));
        let own_file = first.file.as_deref().filter(|_| first.kind == CheckKind::Syntax);
        let origin = own_file.or(origin).filter(|path| plan.labels().iter().any(|it| it == path));

        // A report seldom says which code a test called, but the test does.
        let test = first.failures.first().zip(first.file.as_ref());
        let test = test
            .and_then(|(case, path)| Test::of(case, path, drafts, conventions))
            .map(|it| it.text);
        let mut sources = plan.concerned_in(&format!("{error}\n{}", test.unwrap_or_default()));
        let is_run = [CheckKind::Command, CheckKind::StartUp].contains(&first.kind);
        sources.sort_by_key(|it| {
            Reverse((Some(it.path.as_str()) == origin, is_run && it.path == plan.entry))
        });
        let mut suspects: Vec<_> = sources.iter().map(|source| source.path.clone()).collect();
        // The tests are suspects only if it is they that ran.
        let ran = |path: &&String| {
            first.file.as_ref() == Some(path)
                || first.output.contains(*path)
                || first.status == CheckStatus::Empty
        };
        let tests = plan.tests.iter().filter(|path| drafts.contains_key(*path)).find(ran);
        let disagree = tests.is_some() && conventions.disagreement.is_match(error);
        let is_own_fault =
            first.status == CheckStatus::Empty || (origin == tests.map(|it| &**it) && !disagree);
        match tests {
            Some(tests) if first.status == CheckStatus::Empty || own_file.is_some() => {
                suspects = vec![tests.clone()]
            }
            Some(tests) => {
                suspects.insert(if is_own_fault { 0 } else { suspects.len().min(2) }, tests.clone())
            }
            None if own_file.is_some() => suspects.retain(|label| Some(&**label) == own_file),
            None => {}
        }

        let mut text = first.describe();
        if let Some(tests) =
            report.faults().find(|it| it.kind == CheckKind::Tests && first.kind == CheckKind::User)
        {
            // The user's check may say no more than that it failed.
            text += &format!("\n{}", tests.describe());
        }
        let is_answer =
            [CheckKind::Calls, CheckKind::Command, CheckKind::Tests].contains(&first.kind);
        let is_slip =
            !is_answer || (origin.is_some() && !disagree) || first.status == CheckStatus::Empty;
        Some(Self { text, suspects, is_slip, kind: first.kind })
    }
}
