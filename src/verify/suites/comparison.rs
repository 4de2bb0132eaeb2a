//! Whether a suite passed, by each of its tests and by how each went before a change.

use devcrew_common::text::counted;
use devcrew_sandbox::{CommandOutput, Termination, abridge};

use super::results::TestStatus::{Failed, Passed, Skipped};
use crate::verify::{Check, CheckStatus, FailedCase};

/// Further failures are named without their output, and after these, only counted.
const FAILURES_SHOWN: usize = 3;
const NAMES_SHOWN: usize = 10;
const MAX_FAILURE_CHARS: usize = 1_500;

/// Sets the status, the failures and the output of `check`. Says whether it has any test.
pub fn judge(
    check: &mut Check,
    ran: &CommandOutput,
    always_reports: bool,
    before: Option<&Check>,
) -> bool {
    let (results, counts) = (&check.results, check.results.counts());
    let then = |name: &String| before.and_then(|it| it.results.status(name));
    let new_failures: Vec<_> = results.with(Failed).filter(|it| then(it) != Some(Failed)).collect();
    let once_passed = before.into_iter().flat_map(|it| it.results.with(Passed));
    let (skipped, gone): (Vec<_>, Vec<_>) = once_passed
        .filter(|name| matches!(results.status(name), None | Some(Skipped)))
        .partition(|name| results.status(name).is_some());
    // A test that is renamed goes, and another comes.
    let added = results.with(Passed).filter(|name| then(name).is_none()).count();
    let lost: Vec<_> = skipped.into_iter().chain(gone.iter().copied().skip(added)).collect();

    let is_cut_short = ran.succeeded() && always_reports && !results.is_reported;
    // pytest's status for finding no test is 5.
    let found_none = results.is_reported
        && results.tests.is_empty()
        && matches!(ran.ending, Termination::Exited(0 | 5));
    let is_sound = (ran.succeeded() && !is_cut_short || found_none) && counts.failed == 0;
    let failed_before =
        before.is_some_and(|it| !matches!(it.status, CheckStatus::Passed | CheckStatus::Empty));
    let ended_before = before.is_some_and(|it| !it.was_stopped);

    let title = check.file.as_deref().unwrap_or_default();
    let mut notes = Vec::new();
    check.was_stopped = !matches!(ran.ending, Termination::Exited(_));
    let status = if !new_failures.is_empty() {
        CheckStatus::Failed
    } else if check.was_stopped && !ended_before {
        CheckStatus::Inconclusive(format!(
            "the tests ({title}) did not end: the command {}; raise --command-timeout if they need longer",
            ran.ending
        ))
    } else if !is_sound && (!failed_before || !lost.is_empty() || check.was_stopped) {
        CheckStatus::Failed
    } else if !is_sound {
        CheckStatus::Inconclusive("the project's tests fail, and did so before the change".into())
    } else if !lost.is_empty() {
        notes.push(format!("These tests passed before, and no longer run:\n{}", list(&lost)));
        CheckStatus::Empty
    } else if let Some(program) = &results.lacks {
        CheckStatus::Inconclusive(format!("some tests ({title}) need {program}; install it"))
    } else if counts.passed == 0 && counts.skipped > 0 {
        CheckStatus::Inconclusive(format!(
            "every test ({title}) was skipped; if they need a variable, set it in `test_command`"
        ))
    } else {
        CheckStatus::Passed
    };
    if is_cut_short {
        notes.push("The program exited before the tests were over.".into());
    } else if check.was_stopped || !ran.succeeded() && counts.failed == 0 {
        notes.push(format!("The command {}.", ran.ending));
    }

    let shown = if new_failures.is_empty() { results.with(Failed).collect() } else { new_failures };
    let case = |name: &&String| {
        let output = abridge(results.tests[*name].output.trim(), MAX_FAILURE_CHARS);
        let text = if output.is_empty() { output } else { format!("FAILED {name}\n{output}") };
        FailedCase { text, gist: name.to_string(), lines: Vec::new() }
    };
    let failures: Vec<_> = shown.iter().map(case).collect();
    if failures.first().is_some_and(|case| !case.text.is_empty()) {
        let (first, rest) = failures.split_at(failures.len().min(FAILURES_SHOWN));
        let texts = first.iter().map(|case| case.text.clone());
        let more =
            (!rest.is_empty()).then(|| format!("These fail too:\n{}", list(&shown[first.len()..])));
        check.output = texts.chain(more).collect::<Vec<_>>().join("\n\n");
    }
    notes.iter().for_each(|note| check.output.extend(["\n", note]));
    let has_tests = !found_none || !lost.is_empty();
    (check.status, check.failures, check.tests_passed) = (status, failures, counts.passed);
    has_tests
}

fn list(names: &[&String]) -> String {
    let shown = names.iter().take(NAMES_SHOWN).map(|name| format!("  {name}"));
    let more = names
        .len()
        .checked_sub(NAMES_SHOWN + 1)
        .map(|more| format!("  and {}", counted(more + 1, "other")));
    shown.chain(more).collect::<Vec<_>>().join("\n")
}
