//! What a release stored still opens. `tests/released/1ce4aed` holds the folders as that commit's
//! binary left them in `/tmp/released`, after runs with the models of `change`, `build` and `chat`.

use std::fs;
use std::path::Path;

use devcrew_common::digest::folder_key;
use serde_json::Value;

use crate::change::{NEW, OLD};
use crate::tree::tree;
use crate::{Run, Scratch, build, change, chat};

const OLD_ROOT: &str = "/tmp/released";

/// The stored folders, with nothing changed but the paths that they name and are found by.
fn upgraded() -> Scratch {
    let scratch = Scratch::new();
    let root = scratch.home().parent().unwrap().to_owned();
    let [old_key, key] = [Path::new(OLD_ROOT), &root].map(|it| folder_key(&it.join("work/chat")));
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/1ce4aed");
    for (path, bytes) in tree(&stored) {
        let bytes = String::from_utf8(bytes).map_or_else(
            |binary| binary.into_bytes(),
            |text| text.replace(OLD_ROOT, root.to_str().unwrap()).into(),
        );
        scratch.write(root.join(path.replace(&old_key, &key)), bytes);
    }
    scratch
}

fn read(scratch: &Scratch, path: &str) -> String {
    fs::read_to_string(scratch.path(path)).unwrap()
}

#[test]
fn runs_are_listed_and_reported_whole() {
    let scratch = upgraded();
    let listed = scratch.run(&["runs", "--json"]).exits(0).stdout;
    let runs: Vec<Value> = listed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let statuses: Vec<_> = runs.iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["done", "undone", "passed", "not_applied", "passed"]);
    for run in &runs {
        let report = scratch.run(&["runs", "show", run["id"].as_str().unwrap()]).exits(0);
        assert!(!report.prints("Timeline").prints(".py").stdout.contains("Left out"), "{run}");
    }
    scratch.run(&["runs", "show", "15b095c3"]).prints("ok: tests in test_one.py (1 passed)");
}

#[test]
fn a_change_is_undone_and_one_that_waited_is_applied() {
    let scratch = upgraded();
    scratch.run(&["undo", "05616edd"]).exits(0).prints("Undid 2 files");
    assert_eq!(read(&scratch, "applied/lib/b.py"), OLD);
    change::project_and_model(&scratch);
    scratch.run(&["resume", "2efe0d52", "--yes"]).exits(0).prints("Change passed");
    assert_eq!(read(&scratch, "pending/lib/b.py"), NEW);
}

#[test]
fn a_build_is_undone_and_one_that_was_undone_is_resumed() {
    let scratch = upgraded();
    let built = tree(&scratch.path("built"));
    scratch.run(&["undo", "15b095c3"]).exits(0).prints("Undid 4 files");
    assert!(!scratch.path("built/one.py").exists());
    crate::parrot::write_choice(&scratch.home().join("parrot.gguf"), &build::REPLIES);
    scratch.run(&["resume", "793d73d6"]).exits(0).prints("Build passed");
    assert_eq!(read(&scratch, "undone/one.py").as_bytes(), built["one.py"]);
}

#[test]
fn a_chat_goes_on_and_undoes_its_earlier_write() {
    let scratch = upgraded();
    let mut command = chat::chat(&scratch, &["--continue"]);
    let run = Run::with_input(command.current_dir(scratch.path("chat")), "Hello\n/undo\n").exits(0);
    run.prints("Undid 1 file");
    let mut list = scratch.command(&["chat", "--list"]);
    Run::of(list.current_dir(scratch.path("chat"))).exits(0).prints("mine").prints("Hello");
    assert!(!scratch.path("chat/a.py").exists());
}

#[test]
fn notes_are_found_and_a_converted_model_gives_the_same_tokens() {
    let scratch = upgraded();
    let mut search = scratch.command(&["memory", "search", "tabs"]);
    Run::of(search.current_dir(scratch.path("chat"))).exits(0).prints("Indent with tabs");
    let ask = "ask --raw ab --model acme/tiny --max-tokens 3 --temperature 0 --json";
    let reply = scratch.run(&Vec::from_iter(ask.split(' '))).exits(0).json();
    assert_eq!(reply["tokens"], serde_json::json!([7, 7, 7]));
}
