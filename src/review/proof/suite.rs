//! Runs a project's suites, and looks for the reviewed line that makes them fail.

use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_sandbox::Files;

use super::FileProver;
use crate::outcome::Verdict;
use crate::review::{Finding, FoundBy, SkippedFile};
use crate::verify::suites::TestStatus;
use crate::verify::{
    AcceptanceCriteria, Check, CheckReport, CheckRequest, CheckStatus, Language, mutation, {self},
};

/// Each costs a run of the tests.
const FIXES: usize = 4;

/// One run of a project's suites, with its files as they are under review.
pub struct SuiteRun<'a> {
    trial: CheckRequest<'a>,
    report: CheckReport,
    took: Duration,
}

impl<'a> SuiteRun<'a> {
    pub fn new(trial: CheckRequest<'a>) -> Result<Self> {
        let began = Instant::now();
        Ok(Self { report: trial.run()?, took: began.elapsed(), trial })
    }

    /// A suite that the code fails, and not for want of a package.
    fn failure(&self) -> Option<&Check> {
        self.report
            .faults()
            .find(|check| check.status == CheckStatus::Failed && !lacks_package(check))
    }

    /// The one of `paths` that a failure is reported in if no fix cures it.
    pub fn suspect<'p>(&self, mut paths: Vec<&'p str>) -> Result<Option<&'p str>> {
        let Some(failure) = self.failure() else { return Ok(None) };
        let is_named = |path: &str| !verify::lines_named(&failure.output, path).is_empty();
        let is_mentioned =
            |path: &str| failure.failures.iter().any(|it| it.gist.contains(verify::stem(path)));
        paths
            .sort_by_key(|path| (!mutation::is_source(path), !is_named(path), !is_mentioned(path)));
        for path in paths {
            let mutant =
                Files::from([(path.into(), mutation::unloadable(&self.trial.files[path]))]);
            if is_named(path) || self.trial.suites_notice(mutant, &self.report, self.took)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// What the reader must know of the tests, if they neither passed nor were `reported` as failing.
    pub fn remark(
        &self,
        path: &str,
        is_reported: bool,
        gist: impl Fn(&Check) -> String,
    ) -> Option<SkippedFile> {
        let note =
            |reason: &str| SkippedFile { path: path.into(), reason: reason.into(), is_gap: false };
        match self.report.checks.iter().find(|check| check.status != CheckStatus::Passed) {
            None if self.report.checks.is_empty() => {
                Some(note("it was read, but no test ran: its project has none"))
            }
            None => None,
            Some(_) if is_reported => None,
            Some(_) if self.failure().is_some() => Some(note(
                "it was read; its project's tests fail, and run none of the reviewed code",
            )),
            Some(check) => {
                Some(super::not_run(path, &format!("no test ran to its end: {}", gist(check))))
            }
        }
    }
}

fn lacks_package(check: &Check) -> bool {
    Language::all().iter().any(|language| language.lacks_package(&check.output))
}

impl FileProver<'_> {
    /// Reports the failure of the project's tests here if a fix cures it, or if this `is_suspect`.
    /// Says whether it did.
    pub(super) fn try_tests(
        &mut self,
        run: &SuiteRun,
        evidence: &AcceptanceCriteria,
        is_suspect: bool,
    ) -> Result<bool> {
        let (runner, Some(check)) = (&self.runner, run.failure()) else { return Ok(false) };
        let mut fixes: Vec<_> = self.findings.iter().filter(|it| it.fix.is_some()).collect();
        fixes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let mut finding = None;
        for fix in fixes.into_iter().take(FIXES) {
            // A fix can make a test loop for ever.
            let time = run.took * 2 + Duration::from_secs(5 + runner.language.compile_seconds);
            if runner.run(evidence, Some(fix), time)?.verdict().0 == Verdict::Passed {
                let message = "This line makes the project's tests fail; with the fix, they pass.";
                finding = Some(self.cured_by(fix, message.into()));
                break;
            }
        }
        let failed = check.results.with(TestStatus::Failed).count();
        let uncured = || {
            let named = verify::lines_named(&check.output, runner.path).pop();
            let line = self.anchor(named, 0..self.source.text.lines().count()).unwrap_or(0);
            let count = if failed > 0 { format!(" ({failed} of them)") } else { String::new() };
            Finding {
                message: format!("The project's tests fail{count}, and they run this file."),
                suggestion: "Correct the code, or the test if that is what is wrong.".into(),
                ..self.source.finding_at(line, FoundBy::Running)
            }
        };
        let Some(finding) = finding.or_else(|| is_suspect.then(uncured)) else { return Ok(false) };
        let name = check.failures.first().map(|case| &case.gist).or(check.file.as_ref());
        let proof = runner.proof(name.unwrap_or(&check.command), &check.output);
        self.add_proved(finding, proof);
        Ok(true)
    }
}
