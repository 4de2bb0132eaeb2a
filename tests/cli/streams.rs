//! Runs whose standard output or error nobody reads.

use crate::change::{NEW, change};
use crate::scratch::closed_pipe;
use crate::{Run, Scratch, build, chat};

#[test]
fn the_status_is_the_verdicts_though_nobody_reads() {
    for form in ["--verbose", "--json"] {
        let scratch = Scratch::new();
        let failing = ["One", form, "--check", "false", "--repairs", "0"];
        Run::unheard(&mut build::build(&scratch, &failing)).exits(1);
        Run::unheard(&mut build::build(&scratch, &["One", form])).exits(0);
        Run::unheard(&mut build::build(&scratch, &["One", form, "--out", "output"])).exits(2);
        scratch.run(&["runs"]).prints("failed").prints("passed");

        let scratch = Scratch::new();
        Run::unheard(&mut change(&scratch, &[form])).exits(1);
        Run::unheard(&mut scratch.command(&["resume", form, "--yes"])).exits(0);
        assert_eq!(std::fs::read_to_string(scratch.path("a.py")).unwrap(), NEW);
        for args in [&["runs", form][..], &["runs", "show"], &["undo"], &["crews"]] {
            Run::unheard(&mut scratch.command(args)).exits(0);
        }
        scratch.run(&["runs"]).prints("undone");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_command_keeps_its_status_though_nobody_reads() {
    let args = ["sandbox", "--dir", ".", "--", "sh", "-c", "echo a; echo b >&2; exit 7"];
    Run::unheard(&mut Scratch::new().command(&args)).exits(7);
}

#[test]
fn a_chat_that_leaves_lines_undone_does_not_exit_0() {
    let scratch = Scratch::new();
    let talk =
        |lines| Run::with_input(chat::chat(&scratch, &["--yes"]).stdout(closed_pipe()), lines);
    talk("Hello").exits(0);
    talk("Hello\nCreate a.py").exits(2).says("the remaining lines were not acted on");
    assert!(!scratch.path("a.py").exists());
}
