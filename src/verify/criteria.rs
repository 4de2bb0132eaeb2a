//! What a project is held to, besides its syntax and the tests that the model wrote.

use std::collections::BTreeSet;
use std::time::Duration;

use super::examples::{CallExample, CommandExample};
use super::suites::TestSuite;
use super::{Check, CheckReport, CheckStatus, Language};

/// Until it is known how long a project's tests need, they get this many times a command's limit.
const FIRST_RUN_FACTOR: u32 = 20;
/// After that, a command's limit and this many times what they needed.
const LATER_RUN_FACTOR: u32 = 3;

#[derive(Clone, Debug, Default)]
pub struct AcceptanceCriteria {
    /// The user's commands, all of which must pass.
    pub checks: Vec<String>,
    pub calls: Vec<CallExample>,
    /// Calls whose answers are only reported.
    pub probes: Vec<CallExample>,
    /// The files, all in one language, that offer what `calls` use.
    pub modules: Vec<String>,
    /// They run in turn in one folder, so each may build on those before it.
    pub commands: Vec<CommandExample>,
    /// That of the examples, where no file says.
    pub language: Option<&'static Language>,
    /// Examples that will not be run, each with the reason.
    pub unchecked: Vec<String>,
    /// The tests of a project that exists.
    pub suites: Vec<TestSuite>,
    pub baseline: Option<Baseline>,
    /// The digests of texts that the program made alone, which no test need run.
    pub refactored: BTreeSet<String>,
    /// Packages that were wanted and not installed, and what to do about that.
    pub uninstalled: Option<(Vec<String>, String)>,
}

/// How a project fared before a change.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub(super) checks: Vec<Check>,
    took: Duration,
}

impl Baseline {
    pub fn new(CheckReport { checks, .. }: CheckReport, took: Duration) -> Self {
        let has_ended = checks.iter().all(|check| !check.was_stopped);
        Self { checks, took: if has_ended { took } else { Duration::ZERO } }
    }

    /// For a change that is to mend those tests, so that their failing before is no excuse.
    pub fn expect_to_pass(&mut self, is_to_mend: impl Fn(&str) -> bool) {
        for check in &mut self.checks {
            check.results.pass_failures(&is_to_mend);
            if check.results.counts().failed == 0 {
                check.status = CheckStatus::Passed;
            }
        }
    }

    /// Adds checks that were run later, on the project as it was.
    pub fn extend(&mut self, report: CheckReport) {
        self.checks.extend(report.checks);
    }
}

impl AcceptanceCriteria {
    /// For a suite, and for a `--check` that may well run one, where any other command gets `usual`.
    pub fn time_limit(&self, usual: Duration) -> Duration {
        match &self.baseline {
            _ if self.suites.is_empty() => usual,
            Some(baseline) => {
                usual + Duration::from_secs((baseline.took * LATER_RUN_FACTOR).as_secs())
            }
            None => usual * FIRST_RUN_FACTOR,
        }
    }

    pub(super) fn before(&self) -> &[Check] {
        self.baseline.as_ref().map_or(&[], |baseline| &baseline.checks)
    }
}

pub fn is_test_file(path: &str) -> bool {
    Language::for_path(path).is_some_and(|language| language.is_test_file(path))
}
