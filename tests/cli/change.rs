//! `change`, `runs`, `resume` and `undo` from the outside.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{Run, Scratch, build, parrot};

pub const GOAL: &str = "Make one() give one";
pub const CHECK: &str = "python3 -c 'import a, lib.b; assert a.one() == lib.b.one() == 1'";
pub const OLD: &str = "def one():\r\n    return 0\r\n";
pub const NEW: &str = "def one():\r\n    return 1\r\n";

/// A project of two files that are [`OLD`], and the command that makes both [`NEW`].
pub fn change(scratch: &Scratch, args: &[&str]) -> Command {
    let mut command = scratch.command(&["change", GOAL, "--check", CHECK, "--model"]);
    command.arg(project_and_model(scratch)).args(args).env("DEVCREW_TEMPERATURE", "0");
    command
}

pub fn project_and_model(scratch: &Scratch) -> PathBuf {
    scratch.write("a.py", OLD);
    scratch.write("lib/b.py", OLD);
    let model = scratch.home().join("editor.gguf");
    let plan = "a.py\nChange: One.\n\nFile: lib/b.py\nChange: One.";
    parrot::write_choice(
        &model,
        &[&NEW.replace('\r', ""), plan, "No problems found.", "cleanup\"}"],
    );
    model
}

fn read(scratch: &Scratch, path: &str) -> String {
    fs::read_to_string(scratch.path(path)).unwrap()
}

#[test]
fn a_change_is_shown_then_applied_listed_and_undone() {
    let scratch = Scratch::new();
    Run::of(&mut change(&scratch, &[]))
        .exits(1)
        .prints("-    return 0\n+    return 1\n")
        .says("add --yes")
        .prints("Change passed its checks, and is not applied");
    assert_eq!(read(&scratch, "a.py"), OLD);
    scratch.run(&["runs"]).exits(0).prints("change  not applied  Make one() give one");
    scratch.run(&["undo"]).exits(2).says("no run to undo in this folder");

    scratch.run(&["resume", "--yes"]).exits(0).prints("Change passed");
    assert_eq!(read(&scratch, "lib/b.py"), NEW);
    let run = scratch.run(&["runs", "--json"]).json();
    assert_eq!(run["status"], "passed");
    scratch.run(&["undo", run["id"].as_str().unwrap()]).exits(0).prints("Undid 2 files");
    assert_eq!(read(&scratch, "lib/b.py"), OLD);
    scratch.run(&["resume", "0000"]).exits(2).says("there is no run 0000");
}

#[test]
fn yes_does_not_apply_a_change_whose_checks_fail() {
    let scratch = Scratch::new();
    Run::of(&mut change(&scratch, &["--yes", "--check", "false", "--repairs", "0"]))
        .exits(1)
        .prints("Change failed");
    assert_eq!(read(&scratch, "a.py"), OLD);
}

#[test]
fn a_change_that_nothing_checked_is_applied_only_on_an_explicit_order() {
    let scratch = Scratch::new();
    let mut unchecked =
        scratch.command(&["change", GOAL, "--yes", "--temperature", "0", "--model"]);
    Run::of(unchecked.arg(project_and_model(&scratch)))
        .exits(1)
        .prints("Change unverified")
        .says("resume --apply-anyway");
    assert_eq!(read(&scratch, "a.py"), OLD);
    scratch.run(&["resume", "--apply-anyway"]).exits(1).prints("Applied  yes");
    assert_eq!(read(&scratch, "a.py"), NEW);
}

#[test]
fn paths_are_pointed_at_and_the_ranked_places_are_given() {
    let scratch = Scratch::new();
    let events = Run::of(&mut change(&scratch, &["./lib/../lib/b.py", "--json"])).stdout;
    let located = events.lines().find(|it| it.contains(r#""event":"located""#)).unwrap();
    assert!(located.contains(r#""places":[{"path":"lib/b.py","symbol":"one""#), "{located}");
    Run::of(&mut change(&scratch, &["absent.py"])).exits(2).says("has no absent.py");
}

#[test]
fn one_run_writes_to_a_folder_at_a_time() {
    let scratch = Scratch::new();
    let other_run = fs::File::open(scratch.path("")).unwrap();
    other_run.lock().unwrap();
    Run::of(&mut change(&scratch, &["--yes"])).exits(2).says("another run is working on");
}

#[test]
fn records_without_a_journal_are_listed_and_those_of_a_later_version_are_named() {
    let scratch = Scratch::new();
    let keep = |name: &str, version: u32| {
        let job = serde_json::json!({"requirement": "Add", "language": "Python", "model": "m", "folder": scratch.path(""), "checks": []});
        let run = serde_json::json!({"version": version, "started": 1, "job": job, "outcome": {"verdict": "passed"}});
        scratch
            .write(scratch.home().join(format!("devcrew/runs/1-{name}/run.json")), run.to_string());
    };
    keep("aa", 1);
    keep("bb", 2);
    scratch.run(&["runs"]).exits(0).prints("build   passed       Add").says("a later release kept");
    scratch.run(&["undo", "aa"]).exits(2).says("no journal");
}

#[test]
fn a_damaged_journal_is_named_and_no_earlier_run_is_undone_in_its_place() {
    let scratch = Scratch::new();
    Run::of(&mut build::build(&scratch, &["One"])).exits(0);
    let events = Run::of(&mut change(&scratch, &["--yes", "--json"])).exits(0);
    let record = PathBuf::from(build::finished(&events)["record"].as_str().unwrap());
    fs::write(record.join("journal.json"), "{").unwrap();
    scratch.run(&["undo"]).exits(2).says("is damaged");
    assert!(scratch.path("output/one.py").exists());
}

#[test]
fn a_damaged_record_costs_the_list_only_itself() {
    let scratch = Scratch::new();
    for (name, started) in [("aa", serde_json::json!(1)), ("bb", "soon".into())] {
        let run = serde_json::json!({"version": 1, "started": started, "job": {}});
        scratch
            .write(scratch.home().join(format!("devcrew/runs/1-{name}/run.json")), run.to_string());
    }
    scratch.run(&["runs"]).exits(0).prints("aa  ").says("is damaged");
    scratch.run(&["runs", "show", "bb"]).exits(2).says("is damaged");
}
