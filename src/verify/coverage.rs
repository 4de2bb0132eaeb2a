//! Whether tests that pass have run the code that they are to vouch for.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use devcrew_common::digest::digest;
use devcrew_common::text::regex;
use devcrew_sandbox::{Files, Limits};
use regex::Regex;

use super::mutation::{crashing, is_source, unloadable};
use super::suites::is_auxiliary;
use super::{Check, CheckKind, CheckReport, CheckRequest, CheckStatus, Language, lines_named};
use crate::outcome::Verdict;

/// A project with more is not checked for syntax as a whole, nor mutated as a whole.
pub(super) const MAX_SOURCES: usize = 2_000;

/// Code that runs whenever tests do, so that a crash in it shows nothing of them.
static TOOLING: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(^|/)(build\.rs|(setup|manage|noxfile)\.py|([^/]*\.(config|setup)|\.\w+rc)\.[cm]?[jt]s)$",
    )
});

/// Tests' names can vary from run to run, so of a suite that passed only the counts are compared.
fn differs(mutated: &Check, sound: &Check) -> bool {
    mutated.status != sound.status
        || mutated.results.counts() != sound.results.counts()
        || sound.status != CheckStatus::Passed && mutated.results != sound.results
}

impl CheckRequest<'_> {
    /// Sets the doubt of a `report` that passes on the project's suites alone, which `took` so long,
    /// if they also pass without the code that has changed.
    pub fn confirm(self, report: &mut CheckReport, took: Duration) -> Result<()> {
        let rests_on_suites = report.passes(CheckKind::Suite) > 0 && !report.has_users_evidence();
        if !rests_on_suites || report.verdict().0 != Verdict::Passed {
            return Ok(());
        }
        let advice = "add a test or an example, or give a command with --check";
        let mut has_changed_source = false;
        for (path, text) in self.files.iter().filter(|(path, _)| Language::for_path(path).is_some())
        {
            let old = self.copies.project.read(path).unwrap_or_default();
            if old == *text || self.evidence.refactored.contains(&digest(text)) {
                continue;
            }
            has_changed_source |= is_source(path);
            let mutant = is_source(path).then(|| crashing(path, text, Some(&old))).flatten();
            let mutant = Files::from([(path.clone(), mutant.unwrap_or_else(|| unloadable(text)))]);
            if !self.suites_notice(mutant, report, took)? {
                report.doubt = Some(format!("no test runs what has changed in {path}; {advice}"));
                return Ok(());
            }
        }
        if let Some(mutants) = self.all_mutants().filter(|_| !has_changed_source)
            && !self.suites_notice(mutants, report, took)?
        {
            report.doubt = Some(format!("the tests run none of the project's code; {advice}"));
        }
        Ok(())
    }

    /// Whether a suite does worse with `mutants` than it did in `report`.
    pub fn suites_notice(
        self,
        mutants: Files,
        report: &CheckReport,
        took: Duration,
    ) -> Result<bool> {
        let files = self.files.clone().into_iter().chain(mutants.clone()).collect();
        // A suite that fails as a whole either way shows it only by where it fails.
        let names_one = |it: &Check| {
            it.status == CheckStatus::Failed
                && mutants.keys().any(|path| !lines_named(&it.output, path).is_empty())
        };
        let copy = self.copies.copy(&files, self.time, self.host)?;
        // A test may wait for ever on code that has crashed.
        let limits = Limits { time: took * 2 + Duration::from_secs(5), ..self.copies.limits };
        for suite in &self.evidence.suites {
            let Some(sound) = report.checks.iter().find(|check| suite.is_of(check)) else {
                continue;
            };
            let mutated = suite.run(&copy, limits, &[], self.host)?;
            if mutated.is_none_or(|it| differs(&it, sound) || names_one(&it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Every source, made to crash. `None` if there is none, or there are too many.
    pub(super) fn all_mutants(self) -> Option<Files> {
        let project = &self.copies.project;
        let others =
            project.files.iter().filter(|it| !self.files.contains_key(*it) && !is_auxiliary(it));
        let paths = self
            .files
            .keys()
            .chain(others)
            .filter(|path| is_source(path) && !TOOLING.is_match(path));
        let paths: Vec<_> = paths.take(MAX_SOURCES + 1).collect();
        if paths.is_empty() || paths.len() > MAX_SOURCES {
            return None;
        }
        let read = |path: &String| self.files.get(path).cloned().or_else(|| project.read(path));
        let sources: Files =
            paths.into_iter().filter_map(|it| Some((it.clone(), read(it)?))).collect();
        let with_functions = sources
            .iter()
            .filter_map(|(path, text)| Some((path.clone(), crashing(path, text, None)?)));
        let mutants: Files = with_functions.collect();
        let whole =
            || sources.iter().map(|(path, text)| (path.clone(), unloadable(text))).collect();
        Some(if mutants.is_empty() { whole() } else { mutants })
    }
}
