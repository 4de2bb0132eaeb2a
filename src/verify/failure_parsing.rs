//! From what a command printed, and how it ended, to whether it passed.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use devcrew_sandbox::CommandOutput;
use regex::Regex;

use super::{Check, CheckStatus, FailedCase, Language};

/// The status of a run of tests or calls, and how many passed. Adds to `output` what it leaves unsaid.
pub fn tests(
    ran: &CommandOutput,
    language: &Language,
    output: &mut String,
) -> (CheckStatus, usize) {
    let passed = language.passed.count(output);
    let status = match passed {
        _ if !ran.succeeded() => CheckStatus::Failed,
        Some(1..) => CheckStatus::Passed,
        Some(0) => CheckStatus::Empty,
        None => {
            output.push_str("\nThe program exited before the tests were over.");
            CheckStatus::Failed
        }
    };
    (status, passed.unwrap_or(0))
}

/// The failed cases in the output of the tests in `file`.
pub fn cases(output: &str, language: &Language, file: Option<&str>) -> Vec<FailedCase> {
    let starts: Vec<_> = language.case.find_iter(output).map(|found| found.start()).collect();
    let ends = starts.iter().skip(1).copied().chain([output.len()]);
    let read = |(&start, end)| {
        let text = output[start..end].trim_end();
        let gist = language.frames.replace_all(text, "");
        FailedCase {
            text: language.passed.replace_all(text, "").trim_end().into(),
            gist: gist.split_whitespace().collect::<Vec<_>>().join(" "),
            lines: lines_named(text, file.unwrap_or_default()),
        }
    };
    starts.iter().zip(ends).map(read).collect()
}

/// The lines of the file `path`, counted from 0, that a traceback or an error names.
pub fn lines_named(text: &str, path: &str) -> Vec<usize> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| regex(r#"([^\s"'(/:]+)(?:", line |:)(\d+)"#));
    let name = path.rsplit(['/', ' ']).next().unwrap_or(path);
    let places = PLACE.captures_iter(text).filter(|place| &place[1] == name);
    places.filter_map(|place| place[2].parse::<usize>().ok()?.checked_sub(1)).collect()
}

/// The errors in the output of a compiler, less their places, which any edit moves.
pub fn errors(output: &str) -> Vec<FailedCase> {
    let is_error = |line: &&str| line.to_lowercase().contains("error") || line.contains(".go:");
    let gists =
        output.lines().filter(is_error).map(|line| line.replace(|c: char| c.is_ascii_digit(), ""));
    gists.map(|gist| FailedCase { text: String::new(), gist, lines: Vec::new() }).collect()
}

/// Whether a syntax check fails only as it did `before` the change.
pub fn is_old_failure(check: &Check, before: &[Check]) -> bool {
    let same = |old: &&Check| old.command == check.command && old.status == CheckStatus::Failed;
    before.iter().find(same).is_some_and(|old| {
        check.failures.iter().all(|case| old.failures.iter().any(|it| it.gist == case.gist))
            && check.failures.is_empty() == old.failures.is_empty()
    })
}
