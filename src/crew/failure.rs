//! What the writer is told of a failed trial, and which files may be at fault.

use std::cmp::Reverse;

use super::conventions::Conventions;
use super::plan::{Plan, Source};
use super::trial::Trial;
use crate::chat::fence;
use crate::text::counted;
use crate::verify::{Check, Kind, Status};

/// Starts each failed case in the output of a test run.
const CASE: &str = "\nFAILED ";
/// Further cases mostly fail for the same reason.
const CASES_SHOWN: usize = 2;

pub struct Failure<'a> {
    pub text: String,
    /// The likeliest first.
    pub suspects: Vec<&'a str>,
}

impl<'a> Failure<'a> {
    /// `None` if there is nothing that a repair could mend.
    pub fn of(trial: &Trial, plan: &'a Plan, conventions: &Conventions) -> Option<Self> {
        if let Some(objection) = &trial.objection {
            let text = quote(&objection.reason, &objection.output);
            // With no crash to show, it was the tests that changed a file.
            let tests = plan.tests.first().filter(|_| objection.output.is_empty());
            let suspects =
                suspects(&objection.output, tests.map(String::as_str), plan, conventions);
            return Some(Self { text, suspects });
        }
        let mut failed = (trial.report.checks.iter())
            .filter(|check| matches!(check.status, Status::Failed | Status::Empty));
        let first = failed.next()?;
        let own_file = plan.paths().into_iter().find(|path| Some(*path) == first.file.as_deref());
        let mut text = describe(first);
        let suspects = match (first.kind, &first.status) {
            (Kind::Syntax, _) | (Kind::Tests, Status::Empty) => own_file.into_iter().collect(),
            (Kind::Tests, _) => {
                // The user's check is the stronger evidence, so the writer must see it too.
                text.extend(
                    failed.find(|it| it.kind == Kind::User).map(|it| format!("\n{}", describe(it))),
                );
                suspects(&first.output, own_file, plan, conventions)
            }
            (Kind::User, status) => {
                // The tests pass, so they are suspects only if the check itself runs them.
                let runs =
                    |test: &&String| *status == Status::Empty || first.output.contains(*test);
                let tests = plan.tests.iter().find(runs).map(String::as_str);
                suspects(&first.output, tests, plan, conventions)
            }
        };
        Some(Self { text, suspects })
    }
}

fn describe(check: &Check) -> String {
    let file = check.file.as_deref().unwrap_or_default();
    let heading = match check.kind {
        Kind::Syntax => format!("{file} has a syntax error"),
        Kind::Tests => format!("The tests in {file} do not pass"),
        Kind::User => format!("The command `{}` must pass, and does not", check.command),
    };
    let output = format!("\n{}", check.output);
    let cases: Vec<_> = output.match_indices(CASE).map(|(at, _)| at).collect();
    match cases.get(CASES_SHOWN) {
        Some(&end) => {
            let more = counted(cases.len() - CASES_SHOWN, "more failure");
            quote(&heading, &format!("{}\n[{more} left out]", output[..end].trim()))
        }
        None => quote(&heading, &check.output),
    }
}

fn quote(heading: &str, output: &str) -> String {
    match output {
        "" => format!("{heading}."),
        _ => format!("{heading}:\n{}", fence::wrap("", output)),
    }
}

/// The file in which the first error arose comes first. Where the code and the `tests` merely
/// disagree, the code gets the first turn and the tests the second.
fn suspects<'a>(
    output: &str,
    tests: Option<&'a str>,
    plan: &'a Plan,
    conventions: &Conventions,
) -> Vec<&'a str> {
    let start = output.find(CASE.trim_start()).unwrap_or(0);
    let error = output[start..].split(CASE).next().unwrap_or_default();
    let origin = conventions.origin.captures(error).and_then(|found| found.get(1));
    let origin = origin.map(|path| path.as_str().trim_start_matches("./"));

    let mut sources: Vec<_> = plan.sources.iter().collect();
    sources.sort_by_key(|it| Reverse((Some(it.path.as_str()) == origin, mentions(it, error))));
    let mut suspects: Vec<_> = sources.iter().map(|source| source.path.as_str()).collect();
    if let Some(tests) = tests {
        let own_fault = origin == Some(tests) && !conventions.disagreement.is_match(error);
        suspects.insert(usize::from(!own_fault), tests);
    }
    suspects
}

/// How many of the names that `source` is to define occur in `error`.
fn mentions(source: &Source, error: &str) -> usize {
    let names = source.signatures.iter().filter_map(|signature| {
        signature.split(['(', ':', '=', '{']).next()?.split_whitespace().last()
    });
    names.chain([source.path.as_str()]).filter(|name| error.contains(name)).count()
}
