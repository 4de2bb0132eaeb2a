//! Signals and broken streams.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use crate::{Run, Scratch, parrot};

/// A reply of some megabytes, which no pipe can hold.
fn long_reply(scratch: &Scratch) -> Command {
    parrot::write_endless(&scratch.path("m.gguf"), &[&"la ".repeat(300)]);
    scratch.command(&["ask", "Sing", "--raw", "--model", "m.gguf"])
}

pub fn signal(child: &Child, signal: i32) {
    // SAFETY: it only sends a signal, to a child that has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[test]
fn a_signal_stops_a_reply_and_ends_its_line() {
    for number in [libc::SIGINT, libc::SIGTERM] {
        let scratch = Scratch::new();
        let mut child = long_reply(&scratch).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        signal(&child, number);
        let run = Run::from(child.wait_with_output().unwrap()).exits(130).says("interrupted");
        assert!(run.stdout.ends_with('\n'));
    }
}

#[test]
fn a_signal_stops_a_blocked_read() {
    let scratch = Scratch::new();
    let mut child = scratch.command(&["ask", "-"]).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so this returns only once the program is reading.
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&vec![b'a'; 2 << 20]).unwrap();
    signal(&child, libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_closed_pipe_ends_the_reply_quietly() {
    let scratch = Scratch::new();
    let mut child = long_reply(&scratch).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(Run::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let scratch = Scratch::new();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Run::of(long_reply(&scratch).stdout(full)).exits(2).says("cannot write to standard output");
}
