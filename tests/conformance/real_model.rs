//! The main job on a real model, with the network cut.
//!
//! It uses the caller's own model folders, so that a second run downloads nothing. The seed fixes
//! the text, on any CPU.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::Run;

const BINARY: &str = env!("CARGO_BIN_EXE_devcrew-local");
const MODEL: &str = "smollm2:1.7b";
const REQUIREMENT: &str = "Build a Python CLI calculator with add, subtract, multiply, divide";

#[test]
#[ignore = "needs the hub, unshare and an optimised build"]
fn a_calculator_is_built_runs_and_is_reviewed() {
    Run::of(Command::new(BINARY).args(["pull", MODEL])).exits(0);
    let folder = TempDir::new().unwrap();
    let without_network = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", BINARY, "--model", MODEL, "--seed", "1"]);
        Run::of(command.args(args).current_dir(&folder)).exits(0)
    };

    let events = without_network(&["build", REQUIREMENT, "--json"]).stdout;
    let outcome: Value = serde_json::from_str(events.lines().last().unwrap()).unwrap();
    assert_eq!(outcome["verdict"], "passed");
    assert!(outcome["usage"]["cached_tokens"].as_u64().unwrap() > 0);

    let project = folder.path().join("output");
    let shell = |line: &str| Run::of(Command::new("sh").args(["-c", line]).current_dir(&project));
    let printed = shell(outcome["run"].as_str().unwrap()).exits(0).stdout;
    assert!(printed.contains(char::is_numeric), "{printed}");
    let source = outcome["files"][0].as_str().unwrap();
    let module = source.trim_end_matches(".py");
    let sums = "add(7, 8), subtract(2, 5), multiply(3, 4), divide(9, 2)";
    let check = format!("from {module} import *; assert [{sums}] == [15, -3, 12, 4.5]");
    shell(&format!("python3 -c '{check}'")).exits(0);

    let path = format!("output/{source}");
    let review = without_network(&[
        "review",
        &path,
        "--format",
        "json",
        "--no-cache",
        "--min-confidence",
        "0",
    ])
    .json();
    assert_eq!(review["skipped"], Value::Array(Vec::new()));
    let text = fs::read_to_string(folder.path().join(path)).unwrap();
    for finding in review["findings"].as_array().unwrap() {
        let line = text.lines().nth(finding["line"].as_u64().unwrap() as usize - 1).unwrap();
        assert!(line.contains(finding["quote"].as_str().unwrap()), "{finding}");
    }
}

#[test]
#[ignore = "needs the hub and an optimised build"]
fn a_slip_is_found_by_reading_and_its_mended_twin_is_left_in_peace() {
    Run::of(Command::new(BINARY).args(["pull", MODEL])).exits(0);
    let folder = TempDir::new().unwrap();
    let right = "def total(prices):\n    \"\"\"Adds up the prices.\"\"\"\n    result = 0\n    \
                 for price in prices:\n        result += price\n    return result\n";
    fs::write(folder.path().join("a.py"), right).unwrap();
    fs::write(folder.path().join("b.py"), right.replace("+=", "-=")).unwrap();
    let mut review = Command::new(BINARY);
    review.args(["review", ".", "--model", MODEL, "--seed", "1", "--no-cache", "--format", "json"]);
    let report = Run::of(review.current_dir(&folder)).exits(0).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&finding["path"], &finding["fix"]], ["b.py", "result += price"]);
}
