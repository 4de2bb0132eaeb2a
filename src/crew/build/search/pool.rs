//! The versions of one draft that have been tried, and how far they agree.

use devcrew_sandbox::Files;

use crate::crew::build::bench::Attempt;
use crate::verify::{CheckKind, CheckReport, FailedCase};

/// The votes by which a behaviour must lead every other to count as confirmed.
const CLEAR_LEAD: usize = 2;
/// What a helper answers for a probe that raises an error or does not end.
const NO_ANSWER: &str = "an error";

pub struct Candidate {
    pub attempt: Attempt,
    /// How often the model wrote this very text.
    pub votes: usize,
}

#[derive(Default)]
pub struct Pool {
    pub candidates: Vec<Candidate>,
}

/// How the versions that meet the examples are divided over one of them.
pub struct Standing {
    /// The votes for its answers, and for the best supported others.
    backing: usize,
    rival: usize,
    /// The first probe that those answer otherwise, and their answer.
    pub dispute: Option<(usize, String)>,
}

impl Standing {
    pub fn is_clear(&self) -> bool {
        self.backing >= self.rival + CLEAR_LEAD
    }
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
fn behaviour(report: &CheckReport) -> (&[String], Vec<&str>) {
    let failures = report.checks.iter().flat_map(|check| &check.failures);
    (&report.answers, failures.map(|case| case.gist.as_str()).collect())
}

/// The first probe to which `witness` has another answer. A probe may be input that the function
/// was never meant for, so to fail on it contradicts nobody.
fn contradiction(witness: &CheckReport, report: &CheckReport) -> Option<usize> {
    let mut pairs = witness.answers.iter().zip(&report.answers);
    pairs.position(|(theirs, ours)| theirs != ours && theirs != NO_ANSWER)
}

impl Pool {
    pub fn votes(&self) -> usize {
        self.candidates.iter().map(|candidate| candidate.votes).sum()
    }

    /// Those that meet the examples, since only they are probed.
    fn probed(&self) -> impl Iterator<Item = (&CheckReport, usize)> {
        let reports = self.candidates.iter().map(|it| (&it.attempt.report, it.votes));
        reports.filter(|(report, _)| !report.answers.is_empty())
    }

    /// The votes for the answers in `report`.
    fn backing(&self, report: &CheckReport) -> usize {
        let agrees = |other| !report.answers.is_empty() && contradiction(other, report).is_none();
        self.probed().filter(|(other, _)| agrees(other)).map(|(_, votes)| votes).sum()
    }

    pub fn standing(&self, report: &CheckReport) -> Standing {
        let rivals = self.probed().filter_map(|(other, _)| {
            let probe = contradiction(other, report)?;
            Some((self.backing(other), (probe, other.answers[probe].clone())))
        });
        let (rival, dispute) = rivals.max().unzip();
        Standing { backing: self.backing(report), rival: rival.unwrap_or(0), dispute }
    }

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

    /// The votes for code that behaves in every way as `attempt` does.
    fn support(&self, label: &str, attempt: &Attempt) -> usize {
        let report = &attempt.report;
        let agrees = |other: &CheckReport| {
            other.rank() == report.rank() && behaviour(other) == behaviour(report)
        };
        self.peers(label, attempt).filter(|it| agrees(&it.attempt.report)).map(|it| it.votes).sum()
    }

    /// The peer of `best` with the best claim, if that beats `best`. The user's evidence comes first,
    /// then the backing of other versions, and only then the model's tests.
    pub fn winner<'a>(&'a self, label: &'a str, best: &'a Attempt) -> Option<&'a Attempt> {
        let merit = |attempt: &Attempt| {
            let (report, support) = (&attempt.report, self.support(label, attempt));
            (report.rank_before_tests(), self.backing(report), report.rank(), support)
        };
        let peers = self.peers(label, best).map(|candidate| &candidate.attempt);
        let peers = peers.filter(|attempt| attempt.report.rank() >= best.report.rank());
        // The first of equals, so that the choice does not drift.
        let winner = peers.min_by_key(|attempt| std::cmp::Reverse(merit(attempt)))?;
        (merit(winner) > merit(best)).then_some(winner)
    }

    /// What the peers of `best` make of a case that it fails. Only those count that meet the
    /// stronger evidence as well as it does.
    pub fn testimony(&self, label: &str, best: &Attempt, case: &FailedCase) -> Testimony {
        let (mut alike, mut failing, mut passing) = (0, 0, 0);
        let witnesses = self.peers(label, best).map(|candidate| &candidate.attempt.report);
        for report in
            witnesses.filter(|it| it.rank_before_tests() >= best.report.rank_before_tests())
        {
            let tests = report.checks.iter().filter(|check| check.kind == CheckKind::Tests);
            let mut failures = tests.flat_map(|check| &check.failures);
            match failures.find(|other| other.lines.first() == case.lines.first()) {
                Some(other) => {
                    (alike, failing) = (alike + usize::from(other.gist == case.gist), failing + 1)
                }
                None => {
                    passing += usize::from(
                        report.passes(CheckKind::Tests) >= best.report.passes(CheckKind::Tests),
                    )
                }
            }
        }
        Testimony { alike, failing, passing }
    }
}
