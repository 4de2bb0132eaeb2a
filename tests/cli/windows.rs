//! Where commands cannot be sandboxed, and need a shell that may be missing.

use crate::build::build;
use crate::{Run, Scratch};

const TOUCH: &[&str] = &["sandbox", "--yes", "--in-place", "--dir", ".", "--", "touch", "ran"];

#[test]
fn no_command_runs_unasked() {
    let scratch = Scratch::new();
    scratch.run(TOUCH).exits(2).says("cannot be sandboxed here").says("use a terminal");
    assert!(!scratch.path("ran").exists());
}

#[test]
fn another_shell_is_not_taken_for_gits() {
    let scratch = Scratch::new();
    let [_, bash] = ["sh.exe", "bash.exe"].map(|name| scratch.write(name, ""));
    let mut command = scratch.command(TOUCH);
    Run::of(command.env("PATH", bash.parent().unwrap())).exits(2).says("winget install Git.Git");
}

#[test]
fn a_build_that_nobody_approves_is_written_unverified_and_can_be_undone() {
    let scratch = Scratch::new();
    let run = Run::of(&mut build(&scratch, &["One, in Python", "--yes"]));
    run.exits(1).prints("Build unverified").prints("use a terminal");
    assert!(scratch.path("output/one.py").is_file());
    assert!(!scratch.run(&["runs"]).exits(0).stdout.contains(r"\\?\"));
    scratch.run(&["undo"]).exits(0);
    assert!(!scratch.path("output").exists());
}
