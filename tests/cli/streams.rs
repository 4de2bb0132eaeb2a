//! Runs whose standard output or error nobody reads.

use std::process::{Command, Stdio};

use crate::change::{NEW, change};
use crate::{Run, Scratch, build, chat};

/// A pipe whose reader has gone.
fn closed() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn unheard(command: &mut Command) -> Run {
    Run::of(command.stdout(closed()).stderr(closed()))
}

#[test]
fn the_status_is_the_verdicts_though_nobody_reads() {
    for form in ["--verbose", "--json"] {
        let scratch = Scratch::new();
        let failing = ["One", form, "--check", "false", "--repairs", "0"];
        unheard(&mut build::build(&scratch, &failing)).exits(1);
        unheard(&mut build::build(&scratch, &["One", form])).exits(0);
        unheard(&mut build::build(&scratch, &["One", form, "--out", "output"])).exits(2);
        scratch.run(&["runs"]).prints("failed").prints("passed");

        let scratch = Scratch::new();
        unheard(&mut change(&scratch, &[form])).exits(1);
        unheard(&mut scratch.command(&["resume", form, "--yes"])).exits(0);
        assert_eq!(std::fs::read_to_string(scratch.path("a.py")).unwrap(), NEW);
        for args in [&["runs", form][..], &["runs", "show"], &["undo"], &["crews"]] {
            unheard(&mut scratch.command(args)).exits(0);
        }
        scratch.run(&["runs"]).prints("undone");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_confined_command_keeps_its_status_though_nobody_reads() {
    let args = ["sandbox", "--dir", ".", "--", "sh", "-c", "echo a; echo b >&2; exit 7"];
    unheard(&mut Scratch::new().command(&args)).exits(7);
}

#[test]
fn a_chat_that_leaves_lines_undone_does_not_exit_0() {
    let scratch = Scratch::new();
    let talk = |lines| Run::with_input(chat::chat(&scratch, &["--yes"]).stdout(closed()), lines);
    talk("Hello").exits(0);
    talk("Hello\nCreate a.py").exits(2).says("the remaining lines were not acted on");
    assert!(!scratch.path("a.py").exists());
}
