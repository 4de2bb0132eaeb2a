//! Finds out whether a project works, from commands that really ran.

mod commands;
mod coverage;
mod criteria;
pub mod examples;
mod failure_parsing;
pub mod formats;
mod language;
mod lazy_regex;
pub mod mutation;
mod project;
mod report;
mod run;
mod spectrum;
pub mod suites;
mod syntax;
#[cfg(test)]
mod tests;
mod toolchain;

use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{CopyPool, Files};

pub use self::criteria::{AcceptanceCriteria, Baseline, is_test_file};
pub use self::failure_parsing::lines_named;
pub use self::language::{Language, stem};
pub use self::lazy_regex::LazyRegex;
pub use self::project::check_project;
pub use self::report::{Check, CheckKind, CheckReport, CheckStatus, FailedCase, describe_test};
pub use self::run::CheckRequest;
pub use self::spectrum::Coverage;
pub use self::syntax::{SyntaxResult, check_syntax};
pub use self::toolchain::toolchain_fault;
use crate::event::Host;

/// A command with which people can run the tests in `report`, if their language's usual runner
/// finds them and agrees about the result. It does not know every style that ours does.
pub fn command_for_people(
    report: &CheckReport,
    files: &Files,
    copies: &CopyPool,
    host: &Host,
) -> Result<Option<String>> {
    let tests = report.checks.iter().filter(|check| check.kind == CheckKind::Tests);
    let paths: Vec<_> = tests.clone().filter_map(|check| check.file.as_deref()).collect();
    let passed: usize = tests.clone().map(|check| check.tests_passed).sum();
    let language = paths.first().and_then(|path| Language::for_path(path));
    let Some(language) = language.filter(|_| passed > 0) else { return Ok(None) };

    let command = language.runner_command(&paths);
    let ran = copies.copy(files, Duration::MAX, host)?.sandbox.run(&command, host)?;
    let agrees = ran.succeeded() == tests.clone().all(|check| check.status == CheckStatus::Passed);
    let suites::TestCounts { passed: good, failed, .. } =
        suites::TestResults::read(&ran).0.counts();
    let found = good + failed;
    Ok((agrees && found >= passed).then_some(command))
}
