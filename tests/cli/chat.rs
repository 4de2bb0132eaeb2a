//! `chat` on a terminal and from a pipe. What the model is shown is tested beside the code.

use std::process::Command;

#[cfg(unix)]
use crate::process;
#[cfg(unix)]
use crate::pty::Pty;
use crate::{Run, Scratch, parrot};

/// An answer; two calls, less the start that the grammar forces; and a file, after its fence.
const REPLIES: [&str; 5] = [
    "Fine.\x1b[2J\n",
    "a.py\"}}\n</tools>",
    "reviewer\", \"message\": \"Judge a.py\"}}\n</tools>",
    "\nprint('\x1b[31m')\n```\n",
    " ask reviewer",
];
const ANSWER: &str = "Fine.\\u{1b}[2J";

pub fn chat(scratch: &Scratch, args: &[&str]) -> Command {
    let model = scratch.home().join("parrot.gguf");
    if !model.exists() {
        // Of the messages here, only the orders to create a file have this capital.
        parrot::write_cued(&model, &REPLIES, [" answer", " write"], b'C');
    }
    let mut command = scratch.command(&["chat", "--temperature", "0", "--threads", "1", "--model"]);
    command.arg(model).args(args);
    command
}

#[test]
#[cfg(unix)]
fn a_request_a_denied_write_an_approved_write_and_a_hand_off() {
    let scratch = Scratch::new();
    scratch.write("a\x1b[41m.txt", "");
    let mut pty = Pty::start(chat(&scratch, &[]));
    pty.shows("@writer 0%> ");
    assert!(pty.types("Hello\r").shows("%> ").contains(ANSWER));

    // A paste is one message. Its lines and the template's few are all that is read.
    let shown = pty.types("\x1b[200~One\rTwo\x1b[201~\r").shows(", reused ");
    let read = shown.rsplit("; read ").next().unwrap().split(' ').next().unwrap();
    assert!(read.parse::<usize>().unwrap() < 40, "{shown}");
    pty.shows("%> ");

    // The second and third time, the request comes from the history.
    for (request, answer, result) in [
        ("Create a.py\r", "n\r", "denied: the user declined"),
        ("\x1b[A\r", "\x03", "stopped"),
        ("\x1b[A\r", "y\r", "ok: file_writer a.py"),
    ] {
        assert!(pty.types(request).shows("[N]o: ").contains("+print('\\u{1b}[31m')"));
        assert!(!scratch.path("a.py").exists());
        assert!(pty.types(answer).shows("%> ").contains(result));
    }
    assert_eq!(std::fs::read_to_string(scratch.path("a.py")).unwrap(), "print('\x1b[31m')\n");

    let shown = pty.types("Ask the reviewer about a\t\r").shows("ok: send_message reviewer");
    assert!(shown.contains("about a.py") && !shown.contains("\x1b[41m"), "{shown}");
    assert!(shown.contains("Reviewer: answering Writer (hop 1 of at most 6)"), "{shown}");
    pty.shows("%> ");
    pty.types("@arc\t\r").shows("@architect ");
    pty.shows("%> ");
    assert!(pty.types("/un\t\r").shows("Undid 1 file").contains("/undo"));
    pty.shows("%> ");
    assert!(!scratch.path("a.py").exists());
    assert_eq!(pty.types("\x04").exit_status(), Some(0));
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_only_the_reply_and_a_kill_loses_no_message() {
    let scratch = Scratch::new();
    parrot::write_endless(&scratch.home().join("parrot.gguf"), &[&"la ".repeat(300)]);
    let mut pty = Pty::start(chat(&scratch, &["--crew", "build"]));
    pty.shows("%> ");
    pty.types("Sing\r").shows("la ");
    pty.types("\x03").shows("stopped\r\n");
    pty.shows("%> ");
    pty.types("/name song\r").shows("\n");
    pty.shows("%> ");
    assert!(pty.types("/open song\r").shows("[stopped]").contains("la la "));
    pty.shows("%> ");
    pty.types("Louder\r").shows("la ");
    drop(pty);

    let mut pty = Pty::start(chat(&scratch, &["--continue"]));
    let shown = pty.shows("@architect ");
    assert!(shown.contains("song, after 2 turns") && shown.contains("> Louder"), "{shown}");
    assert!(!pty.echoes());
    process::signal(&pty.child, libc::SIGTERM);
    assert_eq!(pty.exit_status(), Some(130));
    #[cfg(target_os = "linux")]
    assert!(pty.echoes());
}

#[test]
fn a_script_is_denied_its_writes_and_no_bad_line_ends_it() {
    let scratch = Scratch::new();
    let lines = b"/nope\n@nobody hi\n/undo\n/build\n/review -\n/name a/b\n\0\nCreate a.py\ny\n/context\n/help";
    let run = Run::with_input(&mut chat(&scratch, &["mine"]), lines)
        .exits(2)
        .says("there is no command /nope; /help lists them")
        .says("write to @architect, @writer, @reviewer")
        .says("nothing is left to undo")
        .says("say what you want")
        .says("name a file")
        .says("one word")
        .says("binary")
        .says("there is nobody to ask; --yes allows it")
        .prints(ANSWER)
        .prints("The agents see 2 of its 2 turns")
        .prints("/review PATHS");
    assert!(!run.stdout.contains("<tools>") && !(run.stdout + &run.stderr).contains('\x1b'));
    assert!(!scratch.path("a.py").exists());

    Run::with_input(&mut chat(&scratch, &["mine", "--yes"]), "Create a.py").exits(0);
    let id = scratch.run(&["runs", "--json"]).json()["id"].as_str().unwrap().to_owned();
    scratch.run(&["resume", &id]).exits(2).says("chat --continue");
    scratch.run(&["undo"]).exits(0).prints("Undid 1 file");
    scratch.run(&["chat", "--list"]).exits(0).prints("mine").prints("3      Create a.py");
    scratch.run(&["chat", "--forget", "mine"]).exits(0);
    scratch.run(&["chat", "--continue"]).exits(2).says("there are no conversations");
}

#[test]
#[cfg(unix)]
fn a_build_and_a_review_use_the_model_that_is_loaded() {
    let scratch = Scratch::new();
    parrot::write_choice(&scratch.home().join("parrot.gguf"), &crate::build::REPLIES);
    let lines = "/build One, that's all\n/review output/one.py\n/undo\n/context";
    let run = Run::with_input(&mut chat(&scratch, &["--verbose"]), lines)
        .exits(0)
        .prints("Build passed")
        .prints("No findings")
        .prints("3 of its 3 turns");
    assert_eq!(run.stderr.matches(", temperature 0").count(), 1);
    assert!(!scratch.path("output").exists());
}

#[test]
fn a_file_that_undo_removed_is_written_again() {
    let scratch = Scratch::new();
    // Whatever file it is asked for, this model writes a.py.
    Run::with_input(&mut chat(&scratch, &["--yes"]), "Create a.py\n/undo\nCreate b.py").exits(0);
    assert!(scratch.path("a.py").exists());
}

#[test]
fn a_message_past_the_limit_is_refused_and_the_next_is_answered() {
    let (scratch, lines) = (Scratch::new(), format!("{}\nHello", "word ".repeat(60_000)));
    Run::with_input(&mut chat(&scratch, &[]), lines).exits(2).says("over 256 KiB").prints(ANSWER);
}

#[test]
fn an_edit_is_a_tested_change_to_the_added_files_and_can_be_shown_and_committed() {
    let scratch = Scratch::new();
    scratch.write("a.py", "def one():\n    return 0\n");
    scratch.write("b.py", "def one():\n    return 0\n");
    scratch.write("test_b.py", "import b\ndef test_one():\n    assert b.one() < 2\n");
    let git = |line: &str| {
        let output =
            Command::new("git").args(line.split(' ')).current_dir(scratch.path("")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    ["init", "config user.name a", "config user.email a@example.com", "add .", "commit -m a"]
        .into_iter()
        .for_each(|line| drop(git(line)));
    let replies = [
        "def one():\n    return 1\n",
        "b.py\nChange: One.",
        "No problems found.",
        "cleanup\"}",
        " edit",
    ];
    parrot::write_choice(&scratch.home().join("parrot.gguf"), &replies);
    let lines = "/add b.py\nTidy it\n/diff\n/commit It's one now\n/diff\n/drop";
    Run::with_input(&mut chat(&scratch, &["--yes"]), lines)
        .exits(0)
        .prints("pointed at b.py")
        .prints("Change passed")
        .prints("Nothing has changed")
        .prints("pointed at no file");
    assert_eq!(git("show --name-only --format=%s"), "It's one now\n\nb.py\n");
}
