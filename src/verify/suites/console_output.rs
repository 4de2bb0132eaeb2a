//! What a runner prints, for those that write no report: a line for each test, and closing counts.

use std::collections::HashMap;
use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::{Captures, Regex};

use super::results::{Collector, TestStatus};

/// More than any suite has, so a made-up count costs no memory.
const MAX_COUNT: usize = 1_000_000;

/// Each captures a `name`, and one of `passed`, `failed` and `skipped`.
static TEST_LINES: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        // Rust. A doctest's line number changes with every edit above it.
        r"^test (?<name>.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. (?:(?<passed>ok)$|(?<failed>FAILED)$|(?<skipped>ignored))",
        // The Test Anything Protocol.
        r"^ *(?:not )?ok \d+ (?:- )?(?<name>.*?) *# *(?<skipped>(?i:skip|todo))",
        r"^ *(?:(?<passed>ok)|(?<failed>not ok)) (?:\d+ (?:- )?)?(?<name>\S.*?)(?: # time=.*| in \d+ms)?$",
        // The C and shell tests that a build writes.
        r"^(?<failed>FAILED) \S+:\d+: (?<name>.*)",
        // Go with `-v`.
        r"^ *--- (?:(?<passed>PASS)|(?<failed>FAIL)|(?<skipped>SKIP)): (?<name>\S+)",
        // Automake, and unittest's failures.
        r"^(?:(?<passed>PASS)|(?<failed>FAIL|ERROR)|(?<skipped>SKIP|XFAIL)): (?<name>\S+(?: \(\S+\))?)$",
        // Unity.
        r"^\S+\.c:\d+:(?<name>\w+):(?:(?<passed>PASS)|(?<failed>FAIL)|(?<skipped>IGNORE))",
    ]
    .map(regex)
});

/// Each captures some of `total`, `passed`, `failed`, `errors` and `skipped`.
static CLOSING_COUNTS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    [
        r"(?m)^test result: \w+\. (?<passed>\d+) passed; (?<failed>\d+) failed; (?<skipped>\d+) ignored",
        r"(?m)^Ran (?<total>\d+) tests? in .*(?:\n+\w+ \((?:failures=(?<failed>\d+))?(?:, )?(?:errors=(?<errors>\d+))?(?:, )?(?:skipped=(?<skipped>\d+))?)?",
        r"(?m)^(?:=+ )?(?:(?<failed>\d+) failed,? )?(?:(?<passed>\d+) passed,? )?(?:(?<skipped>\d+) skipped,? )?(?:\d+ (?:deselected|x\w+|warnings?|errors?|subtests \w+),? |no tests ran )*in [\d.]+s",
        r"(?m)^[#ℹ] pass (?<passed>\d+)\n. fail (?<failed>\d+)\n. cancelled (?<errors>\d+)\n. skipped (?<skipped>\d+)",
        r"(?m)^ *(?<passed>\d+) passing\b.*(?:\n +(?<skipped>\d+) pending)?(?:\n +(?<failed>\d+) failing)?",
        // Two forms that are common where a project has written its own runner.
        r"(?m)^(?:\w+: )?(?<passed>\d+) passed, (?<failed>\d+) failed(?:, (?<skipped>\d+) skipped)?\.?$",
        r"(?mi)^(?:tests )?passed: +(?<passed>\d+)\n(?:tests )?failed: +(?<failed>\d+)$",
    ]
    .map(regex)
});

/// Cargo's line before each program of tests, less the hash in its name.
static CARGO_TARGET: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^ +(?:Running (?:unittests )?(\S+) \(.*[/\\](\w+)-\w+(?:\.exe)?\)|Doc-tests (\w+))$")
});
static RUST_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^---- (.+?)(?: \(line \d+\))? stdout ----\n((?s:.*?))\n\n(?:\n|failures:|----)")
});

const STATUSES: [(&str, TestStatus); 3] = [
    ("passed", TestStatus::Passed),
    ("failed", TestStatus::Failed),
    ("skipped", TestStatus::Skipped),
];

pub fn read(output: &str, collector: &mut Collector) {
    let sections = output.replace("\n---- ", "\n\n\n---- ");
    let details: HashMap<_, _> = RUST_FAILURE
        .captures_iter(&sections)
        .map(|it| it.extract())
        .map(|(_, [name, text])| (name, text))
        .collect();
    let mut target = String::new();
    for line in output.lines() {
        if let Some(found) = CARGO_TARGET.captures(line) {
            target = found.iter().skip(1).flatten().map(|it| format!("{} ", it.as_str())).collect();
        } else if let Some(found) = TEST_LINES.iter().find_map(|pattern| pattern.captures(line)) {
            let (name, status) =
                (&found["name"], STATUSES.iter().find(|it| found.name(it.0).is_some()));
            let status = status.map_or(TestStatus::Failed, |(_, status)| *status);
            collector.add(&format!("{target}{name}"), status, details.get(name).unwrap_or(&""));
        }
    }

    let mut closings: Vec<_> =
        CLOSING_COUNTS.iter().flat_map(|it| it.captures_iter(output)).collect();
    // Each count in pytest's line may be absent, but not all.
    closings.retain(|found| !found[0].starts_with("in "));
    collector.results.is_reported |= !closings.is_empty();
    for (group, status) in STATUSES {
        let stated = closings.iter().map(|found| count(found, group)).sum::<usize>().min(MAX_COUNT);
        // Output from a test can break into its line.
        for _ in collector.results.with(status).count()..stated {
            collector.add(&format!("unnamed test ({group})"), status, "");
        }
    }
}

fn count(found: &Captures, group: &str) -> usize {
    let number = |name| {
        found.name(name).and_then(|it| it.as_str().parse().ok()).map(|it: usize| it.min(MAX_COUNT))
    };
    let [failed, errors, skipped] =
        ["failed", "errors", "skipped"].map(|name| number(name).unwrap_or(0));
    match group {
        "failed" => failed + errors,
        "skipped" => skipped,
        _ => number("total").map_or(number("passed").unwrap_or(0), |total| {
            total.saturating_sub(failed + errors + skipped)
        }),
    }
}
