//! How each test of a suite went.

use std::collections::BTreeSet;

use devcrew_sandbox::CommandOutput;
use indexmap::IndexMap;
use serde::Deserialize;

use super::{console_output, reports};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Also one that is expected to fail.
    Skipped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    pub status: TestStatus,
    /// Of one that failed.
    pub output: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestResults {
    /// By names that are the same from run to run.
    pub tests: IndexMap<String, TestResult>,
    /// Whether a runner said how its tests went, even if it had none.
    pub is_reported: bool,
    /// A program without which some of the tests could not run.
    pub lacks: Option<String>,
    /// The folders whose own `test` scripts ran.
    pub packages: BTreeSet<String>,
}

impl TestResults {
    /// From the reports that the command left, or else from what it printed. Also gives that output.
    pub fn read(ran: &CommandOutput) -> (Self, String) {
        let (mut collector, mut output) = (Collector::new(ran), ran.text());
        for report in &ran.reports {
            reports::read(&String::from_utf8_lossy(report), &mut collector);
        }
        if let Some(plain) = reports::read_go(&output, &mut collector) {
            output = plain;
        }
        if !collector.results.is_reported {
            console_output::read(&output, &mut collector);
        }
        (collector.results, output)
    }

    pub fn counts(&self) -> TestCounts {
        let count = |status| self.with(status).count();
        TestCounts {
            passed: count(TestStatus::Passed),
            failed: count(TestStatus::Failed),
            skipped: count(TestStatus::Skipped),
        }
    }

    pub fn with(&self, status: TestStatus) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, test)| test.status == status).map(|(name, _)| name)
    }

    pub fn pass_failures(&mut self, is_meant: impl Fn(&str) -> bool) {
        let failed = self
            .tests
            .iter_mut()
            .filter(|(name, it)| it.status == TestStatus::Failed && is_meant(name));
        failed.for_each(|(_, test)| test.status = TestStatus::Passed);
    }

    pub fn status(&self, name: &str) -> Option<TestStatus> {
        self.tests.get(name).map(|test| test.status)
    }
}

pub(super) struct Collector<'a> {
    pub results: TestResults,
    ran: &'a CommandOutput,
    /// How often each name has come.
    repeats: IndexMap<String, usize>,
}

impl<'a> Collector<'a> {
    fn new(ran: &'a CommandOutput) -> Self {
        Self { results: TestResults::default(), ran, repeats: IndexMap::new() }
    }

    /// Tests of one name are told apart by their order.
    pub fn add(&mut self, name: &str, status: TestStatus, output: &str) {
        let mut name = self.ran.tidy(name);
        let count = self.repeats.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1);
        if *count > 1 {
            name += &format!(" #{count}");
        }
        let output =
            if status == TestStatus::Failed { self.ran.tidy(output) } else { String::new() };
        self.results.tests.insert(name, TestResult { status, output });
        self.results.is_reported = true;
    }

    /// `folder` is absolute.
    pub fn add_package(&mut self, folder: &str) {
        let folder = self.ran.tidy(&format!("{folder}/"));
        self.results.packages.insert(folder.trim_end_matches('/').into());
    }
}
