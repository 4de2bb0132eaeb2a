//! How a candidate for a change is tried: the checks that must turn green first, and then all.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_sandbox::{CopyPool, Files};
use rayon::prelude::*;

use super::observation::try_as_it_is;
use super::reproducer::Reproducer;
use super::request::ChangeKind;
use crate::event::Host;
use crate::search::{Checker, time_for_candidates};
use crate::verify::suites::{self, TestStatus};
use crate::verify::{
    AcceptanceCriteria, Baseline, Check, CheckKind, CheckReport, CheckRequest, CheckStatus,
    Language, describe_test, is_test_file,
};

/// Tests that take less are run whole for every candidate.
const QUICK_SUITE: Duration = Duration::from_secs(2);
/// Each of these costs a run of its own for every candidate.
const MAX_UNLOADABLE_TESTS: usize = 2;

#[derive(Clone, Default)]
pub struct ChangeAttempt {
    /// The edits to the code.
    pub(super) edits: Files,
    /// Those, and the new tests that pass with them.
    pub files: Files,
    pub report: CheckReport,
    /// How many checks and tests pass that failed before, and the reverse.
    pub(super) fixed: usize,
    pub(super) broken: usize,
    /// What the writer is told is still wrong.
    pub(super) failure: Option<String>,
}

/// Some checks, and how the project fared in them.
#[derive(Clone)]
struct CheckSet {
    criteria: AcceptanceCriteria,
    before: CheckReport,
    took: Duration,
}

impl CheckSet {
    fn without_passing_commands(&self) -> Self {
        let (mut set, has_failed) =
            (self.clone(), |it: &String| self.before.faults().any(|check| check.command == *it));
        set.criteria.checks.retain(has_failed);
        set.before.checks.retain(|it| it.kind != CheckKind::User || has_failed(&it.command));
        set
    }
}

pub struct ChangeChecker<'a> {
    copies: &'a CopyPool,
    kind: ChangeKind,
    language: &'static Language,
    all: CheckSet,
    quick: CheckSet,
    pub reproducers: Vec<Reproducer>,
}

impl<'a> ChangeChecker<'a> {
    pub fn new(
        copies: &'a CopyPool,
        (kind, language): (ChangeKind, &'static Language),
        criteria: AcceptanceCriteria,
        (before, took): (CheckReport, Duration),
    ) -> Self {
        let all = CheckSet { criteria, before, took };
        Self {
            copies,
            kind,
            language,
            quick: all.without_passing_commands(),
            all,
            reproducers: Vec::new(),
        }
    }

    /// Has candidates screened by just the tests in the files at `paths`, if that saves time and
    /// their runner turns out to understand it.
    pub fn focus_on(&mut self, paths: &[&str], host: &Host) -> Result<()> {
        let suites: Vec<_> =
            self.all.criteria.suites.iter().filter_map(|it| it.narrowed(paths)).collect();
        if suites.is_empty() || self.all.took < QUICK_SUITE || self.copies.project.has_removals() {
            return Ok(());
        }
        let mut criteria =
            AcceptanceCriteria { suites, baseline: None, ..self.quick.criteria.clone() };
        let began = Instant::now();
        let before = try_as_it_is(&criteria, &Files::new(), self.copies, &host.muted())?;
        let (took, known) = (began.elapsed(), outcomes(&self.all.before));
        let found = outcomes(&before);
        let tests = || found.iter().filter(|(name, _)| name.contains('\n'));
        let shows_failure =
            self.kind != ChangeKind::FailingTests || tests().any(|(_, passed)| !passed);
        if tests().next().is_some() && tests().all(|it| known.contains(it)) && shows_failure {
            criteria.baseline = Some(Baseline::new(before.clone(), took));
            self.quick = CheckSet { criteria, before, took };
        }
        Ok(())
    }

    /// Has the tests in the files at `paths`, which are new, run too.
    pub fn discover_with(&mut self, paths: &[&str], test_command: Option<&str>) {
        self.all.criteria.suites = suites::discover(&self.copies.project, paths, test_command);
        self.quick = self.all.without_passing_commands();
    }

    /// The project as it is.
    pub fn untouched(&self) -> ChangeAttempt {
        let report = self.all.before.clone();
        let failure = report.faults().next().map(|it| it.describe());
        ChangeAttempt { report, failure, ..ChangeAttempt::default() }
    }

    /// Whether something fails now that can show the change to be done.
    pub fn has_targets(&self) -> bool {
        let is_users = |it: &Check| it.kind != CheckKind::Suite;
        !self.reproducers.is_empty()
            || self.kind == ChangeKind::NewTests
            || self
                .all
                .before
                .faults()
                .any(|it| self.kind == ChangeKind::FailingTests || is_users(it))
    }

    /// Keeps those of `tests` that fail now, and gives how the first of them does. For a bug they must
    /// run, and for a feature they may need what is not there yet.
    pub fn add_reproducers(
        &mut self,
        tests: Vec<Reproducer>,
        host: &Host,
    ) -> Result<Option<String>> {
        let run = |tests: &[&Reproducer]| {
            let files = self.with_tests(&Files::new(), tests);
            self.run(&self.quick, &files, &[], self.time(), &host.muted())
        };
        let together = run(&Vec::from_iter(&tests))?;
        let (mut kept, mut failure) = (Vec::new(), None);
        for test in &tests {
            let alone = result_of(&together, test).is_none().then(|| run(&[test])).transpose()?;
            let report = alone.as_ref().unwrap_or(&together);
            let unloadable = kept.iter().filter(|it: &&Reproducer| !it.loads).count();
            match result_of(report, test) {
                Some((TestStatus::Failed, output))
                    if self.kind != ChangeKind::Bug || self.shows_fault(&test.path, output) =>
                {
                    failure.get_or_insert_with(|| describe_test(&test.text, output));
                    kept.push(test.clone());
                }
                None if self.kind != ChangeKind::Bug && unloadable < MAX_UNLOADABLE_TESTS => {
                    kept.push_mut(test.clone()).loads = false;
                }
                _ => {}
            }
        }
        self.reproducers.extend(kept);
        Ok(failure)
    }

    /// Whether a test failed by an assertion or in the code, and not by a mistake of its own.
    fn shows_fault(&self, test_file: &str, output: &str) -> bool {
        let in_code = super::locate::mentions::files_in(output, &self.copies.project);
        Language::for_path(test_file).is_none_or(|it| it.is_failed_assertion(output))
            || in_code.iter().any(|(path, line)| line.is_some() && !is_test_file(path))
    }

    fn with_tests(&self, edits: &Files, tests: &[&Reproducer]) -> Files {
        let mut files = edits.clone();
        tests.iter().for_each(|test| test.add_to(&mut files, &self.copies.project));
        files
    }

    fn time(&self) -> Duration {
        let limit = self.all.criteria.time_limit(self.copies.limits.time);
        time_for_candidates(self.quick.took, limit, self.language)
    }

    fn run(
        &self,
        set: &CheckSet,
        files: &Files,
        planned: &[&str],
        time: Duration,
        host: &Host,
    ) -> Result<CheckReport> {
        CheckRequest { copies: self.copies, evidence: &set.criteria, files, planned, time, host }
            .run()
    }

    fn screen_one(&self, edits: &Files, host: &Host) -> Result<ChangeAttempt> {
        let (loading, others): (Vec<_>, Vec<_>) = self.reproducers.iter().partition(|it| it.loads);
        let run = |tests: &[&Reproducer]| {
            self.run(&self.quick, &self.with_tests(edits, tests), &[], self.time(), host)
        };
        let mut report = run(&loading)?;
        let passes = |report: &CheckReport, test| {
            matches!(result_of(report, test), Some((TestStatus::Passed, _)))
        };
        let mut passing: Vec<_> =
            loading.iter().copied().filter(|it| passes(&report, it)).collect();
        let mut attempt = self.measure(&self.quick, edits, edits.clone(), report.clone());
        let mut failure =
            loading.iter().find_map(|it| Some(describe_test(&it.text, result_of(&report, it)?.1)));
        for test in others.into_iter().filter(|_| attempt.broken == 0) {
            if passing.is_empty() {
                report = run(&[test])?;
                passing.extend(passes(&report, test).then_some(test));
                failure = failure.or_else(|| report.faults().next().map(|it| it.describe()));
            }
        }
        if attempt.broken == 0 && !self.reproducers.is_empty() {
            // The others may be wrong, and are no part of the change.
            attempt.failure = failure.filter(|_| passing.is_empty());
            attempt.fixed = attempt.fixed.max(passing.len());
            attempt.report = CheckReport::default();
        }
        passing.truncate(1);
        Ok(ChangeAttempt { files: self.with_tests(edits, &passing), ..attempt })
    }

    /// Every check of `files`, which are `edits` and perhaps a new test.
    pub fn check_files(&self, edits: &Files, files: Files, host: &Host) -> Result<ChangeAttempt> {
        let planned = &Vec::from_iter(files.keys().map(String::as_str));
        let (began, mut set) = (Instant::now(), self.all.clone());
        let mut report = self.run(&set, &files, planned, Duration::MAX, host)?;
        if report.faults().any(|it| it.kind == CheckKind::Syntax) {
            // The same check may fail without the change, as for want of a header.
            let project = &self.copies.project;
            let originals = files.keys().filter_map(|it| Some((it.clone(), project.read(it)?)));
            let old = try_as_it_is(
                &AcceptanceCriteria::default(),
                &originals.collect(),
                self.copies,
                &host.muted(),
            )?;
            if let Some(baseline) = set
                .criteria
                .baseline
                .as_mut()
                .filter(|_| old.has_fault() && self.kind != ChangeKind::FailingTests)
            {
                baseline.extend(old);
                report = self.run(&set, &files, planned, Duration::MAX, host)?;
            }
        }
        let (evidence, time) = (&set.criteria, Duration::MAX);
        CheckRequest { copies: self.copies, evidence, files: &files, planned, time, host }
            .confirm(&mut report, began.elapsed())?;
        Ok(self.measure(&set, edits, files, report))
    }

    fn measure(
        &self,
        set: &CheckSet,
        edits: &Files,
        files: Files,
        report: CheckReport,
    ) -> ChangeAttempt {
        let (before, now) = (outcomes(&set.before), outcomes(&report));
        let has = |all: &HashSet<_>, name: &String, passed| all.contains(&(name.clone(), passed));
        let gained = || now.iter().filter(|(name, passed)| *passed && !has(&before, name, true));
        let lost = || before.iter().filter(|(name, passed)| *passed && !has(&now, name, true));
        let is_new = |name: &String| !has(&before, name, false);
        // A test that is renamed goes, and another comes.
        let renamed =
            lost().filter(|(name, _)| !has(&now, name, false) && name.contains('\n')).count();
        let renamed =
            renamed.min(gained().filter(|(name, _)| is_new(name) && name.contains('\n')).count());
        let counts = |name: &String| {
            !is_new(name)
                || !self.kind.needs_failing_test()
                || self.reproducers.iter().any(|test| name.contains(&test.name))
        };
        // A suite's own status is lost with any test, a reproducer's included.
        let is_suite = |name: &String| {
            report
                .checks
                .iter()
                .any(|it| it.file.as_ref() == Some(name) && !it.results.tests.is_empty())
        };
        let is_malformed =
            report.tampered.is_some() || report.faults().any(|it| it.kind == CheckKind::Syntax);
        let broken = lost().filter(|(name, _)| !is_suite(name)).count().saturating_sub(renamed);
        let failure = report.faults().next().map(|it| it.describe());
        let fixed = gained().filter(|(name, _)| counts(name)).count().saturating_sub(renamed);
        ChangeAttempt {
            fixed,
            broken: broken + usize::from(is_malformed),
            failure,
            edits: edits.clone(),
            files,
            report,
        }
    }
}

impl Checker for ChangeChecker<'_> {
    type Candidate = Files;
    type Attempt = ChangeAttempt;

    fn width(&self) -> usize {
        if self.copies.suits_parallel_trials() { rayon::current_num_threads() } else { 1 }
    }

    fn screen(
        &self,
        candidates: &[Files],
        _: &ChangeAttempt,
        host: &Host,
    ) -> Result<Vec<ChangeAttempt>> {
        // Each command would need the user's approval, so none is run twice.
        if !self.copies.is_enforced()? {
            let hopeful = |edits: &Files| ChangeAttempt {
                edits: edits.clone(),
                files: self.with_tests(edits, &Vec::from_iter(&self.reproducers)),
                fixed: usize::MAX,
                ..ChangeAttempt::default()
            };
            return Ok(candidates.iter().map(hopeful).collect());
        }
        candidates.par_iter().map(|edits| self.screen_one(edits, host)).collect()
    }

    fn check(&self, screened: ChangeAttempt, host: &Host) -> Result<ChangeAttempt> {
        let attempt = self.check_files(&screened.edits, screened.files, host)?;
        Ok(ChangeAttempt { failure: attempt.failure.or(screened.failure), ..attempt })
    }

    fn score(&self, attempt: &ChangeAttempt) -> impl Ord {
        let ChangeAttempt { fixed, broken, .. } = *attempt;
        // A fix that fixes nothing is worse than none. Anything else is a start.
        let is_start = !attempt.files.is_empty() && !(self.kind.is_fix() && self.has_targets());
        (
            broken == 0 && fixed > 0,
            is_start,
            Reverse(broken),
            !attempt.report.has_fault() && is_start,
            fixed,
        )
    }

    fn is_solved(&self, attempt: &ChangeAttempt) -> bool {
        !attempt.files.is_empty()
            && attempt.broken == 0
            && !attempt.report.has_fault()
            && (attempt.fixed > 0 || !self.has_targets())
    }
}

fn result_of<'a>(report: &'a CheckReport, test: &Reproducer) -> Option<(TestStatus, &'a str)> {
    let mut all = report.checks.iter().flat_map(|check| &check.results.tests);
    let (_, result) = all.find(|(name, _)| name.ends_with(&test.name))?;
    Some((result.status, &result.output))
}

/// Whether each check passed, and each of its cases, whose name follows the check's on another line.
fn outcomes(report: &CheckReport) -> HashSet<(String, bool)> {
    let mut outcomes = HashSet::new();
    for check in report.checks.iter().filter(|it| it.kind != CheckKind::Syntax) {
        let title = match check.kind {
            CheckKind::Calls => "examples".into(),
            _ => check.file.clone().unwrap_or_else(|| check.command.replace('\n', " ")),
        };
        let tests = check.results.tests.iter().filter(|(_, it)| it.status != TestStatus::Skipped);
        outcomes.extend(
            tests.map(|(name, it)| (format!("{title}\n{name}"), it.status == TestStatus::Passed)),
        );
        if check.kind == CheckKind::Calls {
            let cases = 0..check.tests_passed + check.failures.len();
            outcomes.extend(cases.map(|it| (format!("{title} {it}"), it < check.tests_passed)));
        }
        outcomes.insert((title, check.status == CheckStatus::Passed));
    }
    outcomes
}
