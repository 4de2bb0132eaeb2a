//! `build` from the outside. Whole crews are tested beside the code, with a scripted model.

use std::fs;
#[cfg(unix)]
use std::path::Path;

#[cfg(unix)]
use serde_json::Value;

use crate::{Run, Scratch, parrot};

/// A file that tests itself, a plan less the start that the grammar forces, and a review.
pub const REPLIES: [&str; 3] = [
    "import unittest, one as it\ndef one():\n    return 1\nclass One(unittest.TestCase):
    def test_one(self):\n        self.assertEqual(it.one(), 1)\n",
    "one.py\nPurpose: One.\nSignatures:\n- def one()\n\nData flow: None.\nPackages: none\nRun: python3 one.py",
    "No problems found.",
];

pub fn build(scratch: &Scratch, args: &[&str]) -> std::process::Command {
    let model = scratch.home().join("parrot.gguf");
    parrot::write_choice(&model, &REPLIES);
    let mut command = scratch.command(&["build", "--temperature", "0", "--model"]);
    command.arg(model).args(args);
    command
}

#[cfg(unix)]
pub fn finished(run: &Run) -> Value {
    let events: Vec<Value> =
        run.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let last = events.last().unwrap().clone();
    assert_eq!(last["event"], "finished");
    last
}

#[test]
#[cfg(unix)]
fn a_passing_build_exits_0_and_says_how_to_run_it() {
    let scratch = Scratch::new();
    scratch.write("output/mine.txt", "kept");
    Run::of(&mut build(&scratch, &["One, in Python"]))
        .exits(0)
        .says("Architect")
        .says("Reviewer")
        .prints("Build passed")
        .prints("ok: tests in test_one.py (1 passed)")
        .prints("cd output-2 && python3 -m unittest test_one.py")
        .prints("cd output-2 && python3 one.py");
    assert!(scratch.path("output-2/test_one.py").is_file());
    assert_eq!(fs::read_dir(scratch.path("output")).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn a_check_that_runs_out_of_time_exits_1() {
    let scratch = Scratch::new();
    let args = ["--json", "--out", "a/b", "--repairs", "0", "--command-timeout", "1"];
    let mut command = build(&scratch, &args);
    command.args(["--check", "true", "--check", "sleep 60"]);
    let run = Run::with_input(&mut command, "One, in Python\n").exits(1).prints("time limit of 1s");

    let outcome = finished(&run);
    assert_eq!(outcome["verdict"], "failed");
    assert_eq!(
        outcome["files"],
        serde_json::json!(["one.py", "test_one.py", "README.md", "pyproject.toml"])
    );
    let last_check = outcome["checks"].as_array().unwrap().last().unwrap();
    assert_eq!(
        *last_check,
        serde_json::json!({"kind": "user", "command": "sleep 60", "passed": false})
    );
    assert!(outcome["usage"]["cached_tokens"].as_u64().unwrap() > 0);
    let runs = scratch.home().join("devcrew/runs").canonicalize().unwrap();
    assert!(Path::new(outcome["record"].as_str().unwrap()).starts_with(runs));
}

#[test]
#[cfg(unix)]
fn a_requirement_file_is_read_however_it_was_saved() {
    let scratch = Scratch::new();
    let text = "\u{feff}One,\r\nin Python\r\n";
    scratch.write("wish.txt", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let run = Run::of(&mut build(&scratch, &["--file", "wish.txt", "--json"])).exits(0);
    let record = Path::new(finished(&run)["record"].as_str().unwrap()).join("run.json");
    let record: Value = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
    assert_eq!(record["job"]["requirement"], "One,\nin Python");
}

#[test]
fn bad_input_is_refused_before_the_model_and_leaves_nothing() {
    let scratch = Scratch::new();
    scratch.write("full/mine.txt", "kept");
    scratch.write("binary", b"\x7fELF\0");
    scratch.write("long", "word ".repeat(100_000));
    for (args, expected) in [
        (&[" \n"][..], "the requirement is empty"),
        (&[], "the requirement is empty"),
        (&["-"], "the requirement is empty"),
        (&["--file", "absent"], "cannot read absent"),
        (&["--file", "binary"], "it is binary"),
        (&["--file", "long"], "over 256 KiB"),
        (&["Add", "--file", "long"], "cannot be used with"),
        (&["A web server in Java"], "cannot check"),
        (&["Add", "--out", "full"], "devcrew-local change"),
        (&["Add", "--max-time", "soon"], "such as 90s"),
        (&["Add", "--out", "binary"], "is a file"),
        (&["Add", "--out", "binary/inside"], "cannot write to"),
        (&["Add", "--check", " "], "give a command"),
        (&["Add", "--repairs", "many"], "from 0 to 100"),
        (&["Add", "--out", "new/folder"], "absent.gguf"),
    ] {
        let mut command = scratch.command(&["build", "--model", "./absent.gguf"]);
        Run::of(command.args(args)).exits(2).says(expected);
        assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3, "{args:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_missing_toolchain_is_named_and_nothing_is_claimed() {
    let scratch = Scratch::new();
    let run = Run::of(build(&scratch, &["One, in Python"]).env("PATH", scratch.home()));
    run.exits(1).prints("Build unverified").prints("install Python 3");
}

#[test]
#[cfg(unix)]
fn a_run_that_is_out_of_time_stops_and_can_go_on() {
    let scratch = Scratch::new();
    Run::of(&mut build(&scratch, &["One", "--max-time", "1ms"]))
        .exits(1)
        .prints("the time ran out");
    scratch.run(&["resume", "--temperature", "0"]).exits(0).prints("Build passed");
}

#[test]
fn a_requirement_past_the_context_leaves_no_folder() {
    let scratch = Scratch::new();
    Run::of(&mut build(&scratch, &[&"word ".repeat(1000)])).exits(2).says("raise --context");
    assert!(!scratch.path("output").exists());
}

#[test]
#[cfg(unix)]
fn a_planned_file_that_never_came_exits_1() {
    let (scratch, plan) = (Scratch::new(), REPLIES[1]);
    let mut command = build(&scratch, &["One, in Python"]);
    parrot::write_choice(&scratch.home().join("parrot.gguf"), &["```\n", plan]);
    Run::of(&mut command).exits(1).prints("planned files are missing: one.py");
}
