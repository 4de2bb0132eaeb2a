//! The versions of one draft that have been tried, and how far they agree.

use crate::crew::bench::Attempt;
use crate::verify::{Case, Kind, Report};
use crate::workspace::Files;

pub struct Candidate {
    pub attempt: Attempt,
    /// How often the model wrote this very text.
    pub votes: usize,
}

#[derive(Default)]
pub struct Pool {
    pub candidates: Vec<Candidate>,
}

/// Counts of distinct versions.
pub struct Testimony {
    /// Of those that are failing, in just the same way.
    pub alike: usize,
    pub failing: usize,
    pub passing: usize,
}

/// Whether two sets of drafts differ in nothing but `label`.
pub fn are_peers(label: &str, first: &Files, second: &Files) -> bool {
    let others = |(other, _): &(&String, &String)| *other != label;
    first.iter().filter(others).eq(second.iter().filter(others))
}

/// All that can be seen of what some code does.
fn behaviour(report: &Report) -> (&[String], Vec<&str>) {
    let failures = report.checks.iter().flat_map(|check| &check.failures);
    (&report.answers, failures.map(|case| case.gist.as_str()).collect())
}

impl Pool {
    pub fn find(&mut self, label: &str, text: &str) -> Option<&mut Candidate> {
        self.candidates.iter_mut().find(|candidate| candidate.attempt.drafts[label] == text)
    }

    /// Those that were tried with the same other drafts as `best`.
    fn peers<'a>(
        &'a self,
        label: &'a str,
        best: &'a Attempt,
    ) -> impl Iterator<Item = &'a Candidate> + Clone {
        self.candidates.iter().filter(move |it| are_peers(label, &it.attempt.drafts, &best.drafts))
    }

    /// The votes for code that behaves as `attempt` does. There are many ways to be wrong and one to
    /// be right, so candidates that agree tend to be right.
    pub fn support(&self, label: &str, attempt: &Attempt) -> usize {
        let report = &attempt.report;
        let agrees =
            |other: &Report| other.rank() == report.rank() && behaviour(other) == behaviour(report);
        self.peers(label, attempt).filter(|it| agrees(&it.attempt.report)).map(|it| it.votes).sum()
    }

    /// The peer of `best` with the best evidence and then the most support, if that beats `best`.
    pub fn winner<'a>(&'a self, label: &'a str, best: &'a Attempt) -> Option<&'a Attempt> {
        let merit = |attempt: &Attempt| (attempt.report.rank(), self.support(label, attempt));
        let peers = self.peers(label, best).map(|candidate| &candidate.attempt);
        // The first of equals, so that the choice does not drift.
        let winner = peers.min_by_key(|attempt| std::cmp::Reverse(merit(attempt)))?;
        (merit(winner) > merit(best)).then_some(winner)
    }

    /// What the peers of `best` make of a case that it fails. Only those count that meet the
    /// stronger evidence as well as it does.
    pub fn testimony(&self, label: &str, best: &Attempt, case: &Case) -> Testimony {
        let (mut alike, mut failing, mut passing) = (0, 0, 0);
        let witnesses = self.peers(label, best).map(|candidate| &candidate.attempt.report);
        for report in
            witnesses.filter(|it| it.rank_before_tests() >= best.report.rank_before_tests())
        {
            let tests = report.checks.iter().filter(|check| check.kind == Kind::Tests);
            let mut failures = tests.flat_map(|check| &check.failures);
            match failures.find(|other| other.lines.first() == case.lines.first()) {
                Some(other) => {
                    (alike, failing) = (alike + usize::from(other.gist == case.gist), failing + 1)
                }
                None => {
                    passing +=
                        usize::from(report.passes(Kind::Tests) >= best.report.passes(Kind::Tests))
                }
            }
        }
        Testimony { alike, failing, passing }
    }
}
