//! Every target here is a file, socket or process that the test itself made.

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod enforced;

use std::fs;

use devcrew_common::{Event, Interrupted, Observer};
use tempfile::TempDir;

use super::*;

/// A project, with the file `secret` beside it.
struct Fixture {
    #[cfg_attr(windows, expect(dead_code, reason = "it is only kept alive"))]
    outside: TempDir,
    sandbox: Sandbox,
}

impl Fixture {
    fn new(limits: Limits) -> Self {
        let outside = TempDir::new().unwrap();
        fs::write(outside.path().join("secret"), "kept").unwrap();
        let workspace = ProjectDir::create(&outside.path().join("project")).unwrap();
        Self { sandbox: Sandbox::new(&workspace, limits), outside }
    }

    fn run(&self, line: &str) -> CommandOutput {
        self.sandbox.run(line, &Host::silent()).unwrap()
    }

    #[track_caller]
    fn allows(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.succeeded(), "`{line}` {}: {}", output.ending, output.text());
        output.text()
    }

    /// Whether a process that ran [`BEAT`] has ended.
    fn has_stopped_beating(&self) -> bool {
        let beats = || {
            std::thread::sleep(20 * TICK);
            fs::metadata(self.sandbox.project.join("beats")).unwrap().len()
        };
        beats() == beats()
    }
}

/// Python that shows for a minute that it lives.
const BEAT: &str =
    "beats = open('beats', 'wb', 0)\nfor _ in range(6000): beats.write(b'x'); time.sleep(0.01)";
const UNTIL_IT_BEATS: &str = "until [ -s beats ]; do sleep 0.01; done";

fn python(code: &str) -> String {
    let code = format!("import ctypes, os, time; from socket import *\n{code}");
    shlex::try_join(["python3", "-c", &code]).unwrap()
}

#[test]
fn long_output_keeps_both_ends() {
    let fixture = Fixture::new(Limits { output_bytes: 12, ..Limits::default() });
    assert_eq!(fixture.allows("printf 123456789abc"), "123456789abc");
    assert_eq!(
        fixture.allows("printf starts; head -c 3000000 /dev/zero; printf finish"),
        "starts\n[3000000 bytes of output left out]\nfinish"
    );
}

#[test]
fn many_files_cannot_fill_the_disk() {
    let disk_bytes = 1 << 20;
    let fixture = Fixture::new(Limits { disk_bytes, ..Limits::default() });
    let line = "for i in $(seq 100); do head -c 2000000 /dev/urandom > $i; sleep 0.1; done";
    assert_eq!(fixture.run(line).ending, Termination::TooMuchDisk(disk_bytes));
}

#[test]
fn output_names_project_files_by_relative_path() {
    let fixture = Fixture::new(Limits::default());
    let code = "from pathlib import Path\nprint(Path.cwd() / 'a' / 'b.py', (Path.cwd() / 'c.js').as_uri())";
    assert_eq!(fixture.allows(&python(code)), "a/b.py c.js");
}

#[test]
fn a_line_arrives_as_it_is_and_python_answers_in_utf8() {
    let fixture = Fixture::new(Limits::default());
    let words = ["a \"b\" 'c' \\ %PATH% *", "é 日本", ""];
    let quoted = shlex::try_join(words).unwrap();
    let print = python("import sys; print(*sys.argv[1:], sep='|')");
    let line = format!(": {}\n{print} {quoted}", "long".repeat(20_000));
    assert_eq!(fixture.allows(&line), words.join("|"));
}

#[test]
fn output_that_is_not_utf8_loses_only_its_bad_bytes() {
    assert_eq!(Fixture::new(Limits::default()).allows(r"printf 'caf\351 ok'"), "caf\u{fffd} ok");
}

#[test]
fn home_and_temporary_files_are_in_the_private_folder() {
    let code = "import tempfile; print(tempfile.gettempdir(), os.path.expanduser('~'))";
    let output = Fixture::new(Limits::default()).run(&python(code));
    assert_eq!(output.text(), "$TMPDIR $TMPDIR");
    assert!(!output.scratch.exists());
}

#[test]
fn a_command_that_was_approved_ends_with_what_it_started() {
    let mut fixture = Fixture::new(Limits::default());
    fixture.sandbox.backend = Err("too old".into());
    let line = format!("{} & {UNTIL_IT_BEATS}; exit 3", python(BEAT));
    let scratch = ScratchDir::new(&[]).unwrap();
    let output = fixture.sandbox.execute(&line, &scratch, &Host::silent()).unwrap();
    assert_eq!(output.ending, Termination::Exited(3));
    assert!(fixture.has_stopped_beating());
}

#[test]
fn a_command_is_stopped_at_its_limits() {
    let (time, processes, memory_bytes) = (Duration::from_millis(300), 8, 200 << 20);
    let limited = |limits, line: &str| Fixture::new(limits).run(line);
    let usual = Limits::default();
    assert_eq!(limited(Limits { time, ..usual }, "sleep 60").ending, Termination::TimedOut(time));
    let many = "for i in $(seq 12); do sleep 20 & done; wait";
    assert_eq!(
        limited(Limits { processes, ..usual }, many).ending,
        Termination::TooManyProcesses(8)
    );
    let large = python("held = b'x' * (400 << 20); time.sleep(2)");
    let output = limited(Limits { memory_bytes, ..usual }, &large);
    let was_refused = output.text().contains("MemoryError");
    assert!(was_refused || output.ending == Termination::TooMuchMemory(memory_bytes), "{output:?}");
}

struct Answers(Option<bool>);

impl Observer for Answers {
    fn observe(&self, _: &Event) {}

    fn ask(&self, question: &Question) -> Option<bool> {
        assert_eq!(*question, Question::RunUnsandboxed { command: "touch ran".into() });
        self.0
    }
}

#[test]
fn without_sandbox_a_command_runs_only_with_consent() {
    let mut fixture = Fixture::new(Limits::default());
    fixture.sandbox.backend = Err("too old".into());
    for answer in [None, Some(false), Some(true)] {
        let output = fixture.sandbox.run("touch ran", &Host::new(Answers(answer))).unwrap();
        let ran = fixture.sandbox.project.join("ran").exists();
        assert_eq!(ran, answer == Some(true));
        assert_eq!(
            matches!(output.ending, Termination::NotRun(why) if why.contains("too old")),
            !ran
        );
    }
}

#[test]
fn nothing_starts_after_an_interruption() {
    let (fixture, host) = (Fixture::new(Limits::default()), Host::silent());
    host.interrupt();
    assert!(fixture.sandbox.run("touch ran", &host).unwrap_err().is::<Interrupted>());
    assert!(!fixture.sandbox.project.join("ran").exists());
}
