//! One change, from the project as it is to the best edit that can be had.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use devcrew_code::occurrences;
use devcrew_common::digest::digest;
use devcrew_sandbox::{CopyPool, Files, Removals};
use serde::{Deserialize, Serialize};

use super::checker::{ChangeAttempt, ChangeChecker};
use super::locate::history::{RecentEdit, recent_edits};
use super::locate::{self, Clues, RankedLocation, mentions};
use super::observation::{criteria_for, observe};
use super::prompts::Team;
use super::refactoring::Nameable;
use super::request::{ChangeKind, ChangeRequest, understand};
use super::rounds::Rounds;
use super::sources::{Location, ProjectSources};
use super::tactics::{Round, Technique};
use crate::event::Host;
use crate::review::Finding;
use crate::search::{RepairLoop, SearchBudget};
use crate::verify::mutation::is_source;
use crate::verify::suites::TestStatus;
use crate::verify::{AcceptanceCriteria, Check, CheckReport, Coverage, Language, is_test_file};

/// Of the files of tests that a failure may be in.
const MAX_TEST_FILES: usize = 200;

/// What a change has found out, which a later run goes on from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeProgress {
    pub kind: Option<ChangeKind>,
    pub removed: Removals,
    /// The digests of the texts that the program made alone, and with no guess.
    pub refactored: BTreeSet<String>,
    /// Whether the request wants more than its refactoring.
    pub is_partial: bool,
    /// The labels of the likeliest places.
    pub looked_at: Vec<String>,
}

/// A place, and what the architect wants changed there.
#[derive(Clone)]
pub struct PlannedEdit {
    pub location: Location,
    pub purpose: String,
}

/// Whoever keeps a change's record, and has its edits reviewed.
pub trait ChangeLog {
    fn progressed(&mut self, progress: &ChangeProgress) -> Result<()>;

    fn planned(&mut self, plan: &[PlannedEdit]) -> Result<()>;

    fn tried(&mut self, round: Round) -> Result<()>;

    /// The best so far, with the `originals` of its files, and why its passing would be no proof.
    fn improved(
        &mut self,
        best: &ChangeAttempt,
        originals: Files,
        misgiving: Option<String>,
    ) -> Result<()>;

    /// The search is over. Gives the findings on what it has `changed`.
    fn review(&mut self, changed: &[Location], host: &Host) -> Result<Vec<Finding>>;
}

pub struct Change<'a> {
    pub request: ChangeRequest<'a>,
    /// Of most of the project.
    pub language: &'static Language,
    /// The commands that must pass, and the one that runs the project's tests if the user set one.
    pub checks: Vec<String>,
    pub test_command: Option<&'a str>,
    pub budget: SearchBudget,
    /// From an earlier run: how far it came, and its best edits.
    pub progress: ChangeProgress,
    pub earlier: Files,
    pub host: &'a Host,
}

/// All that is known before the first edit.
pub struct Survey {
    pub sources: ProjectSources,
    pub nameable: Nameable,
    /// The files that share most words with the request and the failure.
    pub files: Vec<String>,
    pub failing_tests: Vec<Location>,
    pub coverage: Coverage,
    pub history: Vec<RecentEdit>,
}

impl Change<'_> {
    fn criteria(&self, copies: &CopyPool, planned: &[&str]) -> AcceptanceCriteria {
        let request = Some((self.request.text, self.language));
        let criteria = criteria_for(&copies.project, planned, request, self.test_command);
        AcceptanceCriteria { checks: self.checks.clone(), ..criteria }
    }

    /// Runs the checks on the project as it is. `planned` are the files that are known to change.
    fn baseline(&self, copies: &CopyPool, planned: &[&str]) -> Result<Observed> {
        let mut criteria = self.criteria(copies, planned);
        let (report, took) = observe(&mut criteria, copies, self.host)?;
        Ok(Observed { criteria, report, took })
    }

    /// From here on, commands run without what the change removes.
    fn checker<'c>(
        &self,
        copies: &'c mut CopyPool,
        observed: Observed,
        planned: &[&str],
    ) -> ChangeChecker<'c> {
        let (Observed { mut criteria, report, took }, kind) =
            (observed, self.progress.kind.unwrap_or_default());
        if !self.progress.removed.is_empty() {
            copies.project.remove(&self.progress.removed);
            criteria.suites = self.criteria(copies, planned).suites;
        }
        if kind == ChangeKind::FailingTests {
            let is_named = |test: &str| {
                let last = test.rsplit([':', '.', ' ']).next().unwrap_or(test);
                devcrew_code::is_code_name(last)
                    && occurrences(self.request.text, last).next().is_some()
            };
            let names_some = failed_tests(&report).any(|it| is_named(it));
            criteria
                .baseline
                .iter_mut()
                .for_each(|it| it.expect_to_pass(|test| !names_some || is_named(test)));
        }
        criteria.refactored.clone_from(&self.progress.refactored);
        ChangeChecker::new(copies, (kind, self.language), criteria, (report, took))
    }

    /// Checks the edits of an earlier run, whose search is over.
    pub fn recheck(&self, copies: &mut CopyPool) -> Result<ChangeAttempt> {
        let planned = &Vec::from_iter(self.earlier.keys().map(String::as_str));
        let observed = self.baseline(copies, planned)?;
        self.checker(copies, observed, planned).check_files(
            &self.earlier,
            self.earlier.clone(),
            self.host,
        )
    }

    /// Tells `log` of each better attempt. Returns why there can be none, if that is known.
    pub fn run(
        mut self,
        copies: &mut CopyPool,
        team: &mut Team,
        log: &mut dyn ChangeLog,
    ) -> Result<Option<String>> {
        let host = self.host;
        team.ensure_room()?;
        let sources = ProjectSources::new(copies.project.clone())?;
        let mut planned = mentions::path_like(self.request.text, sources.project.root());
        planned.retain(|path| {
            Language::for_path(path).is_some() && devcrew_sandbox::relative_path(path).is_ok()
        });
        let observed =
            self.baseline(copies, &Vec::from_iter(planned.iter().map(String::as_str)))?;
        let mut survey = self.survey(sources, &observed.report)?;

        // What is left to edit could only look like an answer.
        let mut code = survey
            .files
            .iter()
            .filter(|it| is_source(it))
            .map(|it| (it, survey.sources.original(it)));
        if let Some((path, Err(why))) = code.next().filter(|_| code.all(|(_, text)| text.is_err()))
        {
            return Ok(Some(format!("no source file can be edited: of {path}, {why}")));
        }
        let (kind, steps) = understand(
            team,
            &survey.nameable,
            observed.report.faults().next().and_then(Check::problem),
            host,
        )?;
        self.progress = ChangeProgress { kind: Some(kind), ..ChangeProgress::default() };
        log.progressed(&self.progress)?;
        let mut known = Vec::new();
        if kind.is_refactoring() {
            let ways = match survey.nameable.carry_out(kind, &steps, &survey.sources) {
                Ok(ways) => ways,
                Err(why) => return Ok(Some(format!("{why:#}"))),
            };
            self.progress.is_partial = team.wants_more(host)?;
            for way in ways {
                let exact = way.files.iter().filter(|(path, _)| !way.guessed.contains(*path));
                self.progress.refactored.extend(exact.map(|(_, text)| digest(text)));
                self.progress.removed = way.removed;
                known.push((
                    Technique::Refactoring,
                    steps.iter().flat_map(|it| it.what.clone()).collect::<Vec<_>>().join(", "),
                    way.files,
                ));
            }
        } else {
            let fixed = survey.sources.with_fixes(self.request.fixes);
            let given = [&fixed, &self.earlier].into_iter().filter(|it| !it.is_empty());
            known.extend(given.map(|it| {
                (Technique::Given, Vec::from_iter(it.keys().cloned()).join(", "), it.clone())
            }));
        }
        if kind.is_fix() {
            survey.history = recent_edits(&survey.sources);
        }
        if kind == ChangeKind::FailingTests && copies.is_enforced()? {
            survey.coverage = self.coverage(&survey, copies, &observed)?;
        }

        let planned: Vec<_> =
            known.iter().flat_map(|(.., files)| files.keys().map(String::as_str)).collect();
        let mut checker = self.checker(copies, observed, &planned);
        if kind == ChangeKind::FailingTests {
            checker
                .focus_on(&Vec::from_iter(survey.failing_tests.iter().map(|it| &*it.path)), host)?;
        }
        let untouched = checker.untouched();
        Rounds::new(RepairLoop::new(checker, untouched, self.budget), self, survey, team, log)
            .run(known)
    }

    fn survey(&self, sources: ProjectSources, report: &CheckReport) -> Result<Survey> {
        let failure = report.faults().next().map(|it| it.describe()).unwrap_or_default();
        let failing_tests = failing_tests(&sources, report, &failure);
        let (coverage, query) = (Coverage::default(), self.query());
        let clues = Clues {
            request: &query,
            paths: self.request.paths,
            failure: &failure,
            failing_tests: &failing_tests,
            coverage: &coverage,
            history: &[],
        };
        let files = locate::relevant_files(&clues.query(), &sources, self.host)?;
        let named = mentions::path_like(&query, sources.project.root());
        for path in named.iter().flat_map(|it| mentions::meant(it, &sources.project.secrets)) {
            self.host.notice(format!("{path} is left alone, because it may hold secrets"));
        }
        let named = mentions::files_in(&query, &sources.project).into_iter().map(|(path, _)| path);
        let likeliest: BTreeSet<_> = named.chain(files.first().cloned()).collect();
        likeliest.iter().for_each(|path| sources.mention_if_left_alone(path, self.host));
        let nameable =
            Nameable::in_request(&query, &sources, &clues.rank(&files, &sources, &Files::new()));
        Ok(Survey { sources, nameable, files, failing_tests, coverage, history: Vec::new() })
    }

    /// The request with its hints.
    pub(super) fn query(&self) -> String {
        [self.request.text]
            .into_iter()
            .chain(self.request.hints.iter().map(String::as_str))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn coverage(
        &self,
        survey: &Survey,
        copies: &CopyPool,
        observed: &Observed,
    ) -> Result<Coverage> {
        let Survey { sources, failing_tests, .. } = survey;
        let (all, failing) = (&sources.project.files, failing_tests.iter().map(|it| &it.path));
        let code = all.iter().filter(|it| Language::for_path(it).is_some()).take(MAX_TEST_FILES);
        let paths = failing
            .chain(&survey.files)
            .chain(survey.history.iter().map(|it| &it.path))
            .chain(code);
        let files: Files =
            paths.filter_map(|it| Some((it.clone(), sources.original(it).ok()?))).collect();
        let failed: Vec<_> = failing_tests
            .iter()
            .filter_map(|it| Some((it.path.clone(), it.place.signature?)))
            .collect();
        Coverage::measure(
            &files,
            &failed,
            (&observed.criteria.suites, observed.took),
            copies,
            self.host,
        )
    }
}

struct Observed {
    criteria: AcceptanceCriteria,
    report: CheckReport,
    took: std::time::Duration,
}

impl Survey {
    /// The places that may be edited, as they are with `edits`, the likeliest first.
    pub fn rank(&self, change: &Change, failure: &str, edits: &Files) -> Vec<RankedLocation> {
        let is_fix = change.progress.kind.is_some_and(ChangeKind::is_fix);
        let clues = Clues {
            request: &change.query(),
            paths: change.request.paths,
            failure,
            failing_tests: if is_fix { &self.failing_tests } else { &[] },
            coverage: &self.coverage,
            history: &self.history,
        };
        let mut ranked = clues.rank(&self.files, &self.sources, edits);
        ranked.retain(|it| !change.progress.removed.contains_key(&it.location.path));
        ranked
    }

    /// The file in which each name is defined at the top level, where `ranked` has just one.
    pub fn homes(ranked: &[RankedLocation]) -> HashMap<String, String> {
        let mut homes = HashMap::<String, BTreeSet<String>>::new();
        for Location { path, place, .. } in
            ranked.iter().map(|it| &it.location).filter(|it| !it.is_test_code())
        {
            if place.owner.is_none() && place.kind.is_some() {
                homes.entry(place.name.clone()).or_default().insert(path.clone());
            }
        }
        homes
            .into_iter()
            .filter(|(_, it)| it.len() == 1)
            .filter_map(|(name, mut it)| Some((name, it.pop_first()?)))
            .collect()
    }
}

fn failed_tests(report: &CheckReport) -> impl Iterator<Item = &String> {
    report.checks.iter().flat_map(|check| check.results.with(TestStatus::Failed))
}

/// The code of the tests that failed, found by their names.
fn failing_tests(sources: &ProjectSources, report: &CheckReport, failure: &str) -> Vec<Location> {
    let failed: Vec<_> = failed_tests(report).collect();
    if failed.is_empty() {
        return Vec::new();
    }
    let (project, names) =
        (&sources.project, failed.iter().map(|it| it.as_str()).collect::<Vec<_>>().join("\n"));
    let named = mentions::files_in(&format!("{names}\n{failure}"), project)
        .into_iter()
        .map(|(path, _)| path);
    let is_named = |path: &&String| is_test_file(path) && names.contains(crate::verify::stem(path));
    let others = project.files.iter().filter(is_named).take(MAX_TEST_FILES).cloned();
    let paths: BTreeSet<_> = named.chain(others).collect();
    let has_failed =
        |it: &Location| it.is_test() && occurrences(&names, &it.place.name).next().is_some();
    paths
        .iter()
        .flat_map(|path| sources.locations(path, &Files::new()))
        .filter(has_failed)
        .collect()
}
