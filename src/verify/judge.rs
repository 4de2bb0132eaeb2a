//! From what a command printed, and how it ended, to whether it passed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::examples::{Command, Expected};
use super::{Case, Check, Kind, Language, Status};
use crate::text::regex;
use crate::workspace::{Ending, Output};

/// The output of a program that needs input, a file or a network that it does not have.
static LACKING: LazyLock<Regex> = LazyLock::new(|| {
    let words = "EOF|Errno|ENOENT|EACCES|EPERM|FileNotFound|no such|not found|not exist|environ|connect|unreachable|name resolution|EAI_AGAIN|fetch failed";
    regex(&format!("(?i){words}"))
});
/// The line by which the usual runners and compilers name something that failed.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let starts = r"FAILED [^\s(]\S*|(ERROR|FAIL): .*|(ERROR|FAIL) \S+|--- FAIL: \S+|---- \S+|✖ .*|● .*|error(\[\w+\])?: .*";
    regex(&format!(r"(?m)^\s*({starts})|not ok \d+ (- .*)"))
});

/// Whether `output` shows a program that failed for want of input, a file or a network.
pub fn is_lacking(output: &str) -> bool {
    LACKING.is_match(output)
}

/// The status of a run of tests or calls, and how many passed. Adds to `output` what it leaves unsaid.
pub fn tests(ran: &Output, language: &Language, output: &mut String) -> (Status, usize) {
    let passed = language.passed.count(output);
    let status = match passed {
        _ if !ran.succeeded() => Status::Failed,
        Some(1..) => Status::Passed,
        Some(0) => Status::Empty,
        None => {
            output.push_str("\nThe program exited before the tests were over.");
            Status::Failed
        }
    };
    (status, passed.unwrap_or(0))
}

/// Whether `output` is a usual runner's report that it found no test.
pub fn ran_nothing(output: &str) -> bool {
    let counted = Language::all().iter().filter(|language| language.found.captures_len() > 1);
    counted.filter_map(|language| language.found.count(output)).max() == Some(0)
        || output.contains("no tests ran in")
}

/// The failed cases in the output of the tests in `file`.
pub fn cases(output: &str, language: &Language, file: Option<&str>) -> Vec<Case> {
    let starts: Vec<_> = language.case.find_iter(output).map(|found| found.start()).collect();
    let ends = starts.iter().skip(1).copied().chain([output.len()]);
    let read = |(&start, end)| {
        let text = output[start..end].trim_end();
        let gist = language.frames.replace_all(text, "");
        Case {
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

/// The names of what failed in the output of a project's own tools.
pub fn headings(output: &str) -> Vec<Case> {
    let heading = |found: regex::Captures| {
        found.iter().skip(1).flatten().next().map(|it| it.as_str().to_owned())
    };
    let names: BTreeSet<_> = HEADING.captures_iter(output).filter_map(heading).collect();
    names.into_iter().map(|gist| Case { text: String::new(), gist, lines: Vec::new() }).collect()
}

/// The errors in the output of a compiler, less their places, which any edit moves.
pub fn errors(output: &str) -> Vec<Case> {
    let is_error = |line: &&str| line.to_lowercase().contains("error") || line.contains(".go:");
    let gists =
        output.lines().filter(is_error).map(|line| line.replace(|c: char| c.is_ascii_digit(), ""));
    gists.map(|gist| Case { text: String::new(), gist, lines: Vec::new() }).collect()
}

/// Whether `check` fails only as it did `before` the change.
pub fn is_old_failure(check: &Check, before: &[Check]) -> bool {
    let same = |old: &&Check| old.command == check.command && old.status == Status::Failed;
    [Kind::Syntax, Kind::Suite].contains(&check.kind)
        && before.iter().find(same).is_some_and(|old| {
            check.failures.iter().all(|case| old.failures.iter().any(|it| it.gist == case.gist))
                && check.failures.is_empty() == old.failures.is_empty()
        })
}

/// Whether a command did as it should, or `None` if that cannot be told. `is_first` says that
/// nothing was done before it that could give it something to show.
pub fn command(
    command: &Command,
    ran: &Output,
    language: &Language,
    is_first: bool,
) -> Option<bool> {
    let (output, stdout) = (ran.text(), String::from_utf8_lossy(&ran.stdout));
    let has_bug = language.bug.is_match(&output) && !ran.succeeded();
    let has_crashed =
        language.crash.is_match(&output) || matches!(ran.ending, Ending::Exited(129..));
    let is_excused = !matches!(ran.ending, Ending::Exited(_)) || LACKING.is_match(&output);
    let works = ran.succeeded() && !only_shows_usage(&command.line, &output);
    match &command.expected {
        Expected::Prints(_) if !ran.succeeded() && lacks_named_file(&command.line, &output) => None,
        Expected::Prints(text) => Some(ran.succeeded() && lines(&stdout).eq(lines(text))),
        Expected::Fails => Some(matches!(ran.ending, Ending::Exited(1..)) && !has_crashed),
        _ if has_bug => Some(false),
        Expected::Resembles(samples) if works && !is_first => {
            let fits =
                |line: &str| samples.iter().any(|sample| punctuation(sample).eq(punctuation(line)));
            Some(lines(&stdout).any(fits))
        }
        _ if works => Some(true),
        Expected::Survives => (has_crashed && !is_excused).then_some(false),
        _ => (!is_excused).then_some(false),
    }
}

/// Whether a command failed for want of a file of the user's that it names.
fn lacks_named_file(command: &str, output: &str) -> bool {
    let is_data = |word: &str| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        extension.starts_with(char::is_alphabetic) && Language::for_path(word).is_none()
    };
    LACKING.is_match(output) && command.split(' ').any(is_data)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim().lines().map(str::trim)
}

fn punctuation(line: &str) -> impl Iterator<Item = char> {
    line.chars().filter(char::is_ascii_punctuation)
}

/// Whether a command with real arguments was answered with how to call the program.
fn only_shows_usage(command: &str, output: &str) -> bool {
    let last = command.rsplit(' ').next().unwrap_or_default();
    let is_launch = Language::for_path(last).is_some() || last.starts_with('.') || last == "--";
    output.to_lowercase().starts_with("usage:")
        && !is_launch
        && !["-h", "--help", "help"].contains(&last)
}
