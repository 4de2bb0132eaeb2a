//! Checks a whole project as it is.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use devcrew_code::FileSymbols;
use devcrew_common::text::counted;
use devcrew_sandbox::{CopyPool, Files, is_test_data};

use super::coverage::MAX_SOURCES;
use super::run::CheckRunner;
use super::suites::is_auxiliary;
use super::{
    AcceptanceCriteria, Check, CheckKind, CheckReport, CheckRequest, CheckStatus, Language,
    SyntaxResult, check_syntax, is_test_file,
};
use crate::event::Host;

/// Its syntax, and all of `evidence`.
pub fn check_project(
    copies: &CopyPool,
    evidence: &AcceptanceCriteria,
    host: &Host,
) -> Result<CheckReport> {
    let files = &Files::new();
    let trial = CheckRequest { copies, evidence, files, planned: &[], time: Duration::MAX, host };
    let mut checks = syntax(trial)?;
    checks.iter().for_each(|check| check.announce(host));
    let began = Instant::now();
    let mut report = trial.run()?;
    if report.checks.iter().any(|check| matches!(check.status, CheckStatus::NotRun(_))) {
        // A compiler fails too, for want of the same packages.
        checks.retain(|check| check.file.is_some());
    }
    checks.append(&mut report.checks);
    report.checks = checks;
    trial.confirm(&mut report, began.elapsed())?;
    Ok(report)
}

/// A check for each fault, and one for all the files that have none.
fn syntax(trial: CheckRequest) -> Result<Vec<Check>> {
    let CheckRequest { copies, evidence, host, .. } = trial;
    let is_due = |path: &&String| {
        let is_data = is_test_data(path) && !is_test_file(path);
        !(is_auxiliary(path) || is_data || evidence.suites.iter().any(|it| it.compiles(path)))
    };
    let paths =
        copies.project.files.iter().filter(|it| Language::for_path(it).is_some()).filter(is_due);
    let paths: Vec<_> = paths.map(String::as_str).collect();
    if paths.len() > MAX_SOURCES {
        host.notice(format!(
            "there are over {MAX_SOURCES} source files, so their syntax is left to the tests"
        ));
        return Ok(Vec::new());
    }

    let (copy, empty) = (copies.copy(trial.files, trial.time, host)?, copies.empty()?);
    let (mut checks, mut batches) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    let mut run = CheckRunner { is_quiet: true, ..CheckRunner::new(trial) };
    for &path in &paths {
        let Some(language) = Language::for_path(path) else { continue };
        if language.manifest_above(path, &copy.workspace).is_some() {
            run.syntax(&copy, (path, language))?;
        } else if language.checks_syntax_in_batches {
            batches.entry(&language.name).or_default().push(path);
        } else if let Some(text) = copies.project.read(path)
            && FileSymbols::of(path, &text).is_some_and(|it| !it.errors.is_empty())
            && let SyntaxResult::Broken { line, reason } = check_syntax(path, &text, &empty, host)?
        {
            checks.push(Check::of(
                CheckKind::Syntax,
                Some(path),
                Some(format!("{path}:{}: {reason}", line + 1)),
            ));
        }
    }
    batches.values().try_for_each(|paths| run.syntax_of_all(&copy, paths))?;
    checks
        .extend(run.report.checks.into_iter().filter(|check| check.status != CheckStatus::Passed));
    if checks.is_empty() && !paths.is_empty() {
        checks.push(Check::of(CheckKind::Syntax, Some(&counted(paths.len(), "file")), None));
    }
    Ok(checks)
}
