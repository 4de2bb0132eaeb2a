//! Runs that wait for the model, for an answer, or no longer.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use super::Server;
use crate::Scratch;
use crate::change::{CHECK, GOAL, NEW, OLD, project_and_model};

fn change() -> Value {
    json!({"crew": "change", "goal": GOAL, "check": CHECK})
}

#[test]
fn runs_take_turns_on_one_loaded_model_and_only_a_yes_applies_a_diff() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &project_and_model(&scratch), &["--verbose"]);
    let [declined, cancelled, dropped, approved] = [(); 4].map(|()| server.submit(change()));
    let cancel = |job| server.post(&format!("api/jobs/{job}/cancel"), json!({})).json();
    server.when(dropped, "queued");
    cancel(dropped);

    server.answer(declined, "this plan", json!({"notes": "Be brief"}));
    server.when(declined, "waiting");
    let reply = |question, answer| {
        server.post("api/jobs/1/answer", json!({"question": question, "answer": answer}))
    };
    reply(1, "yes").refuses(400, "no longer open");
    reply(2, "always").refuses(400, "yes or no");
    reply(2, "").refuses(400, "no answer");
    server.answer(declined, "this plan", json!("yes"));
    server.answer(declined, "Apply this", json!("no"));
    let first = server.when(declined, "not applied");

    server.answer(cancelled, "this plan", json!("yes"));
    server.when(cancelled, "waiting");
    cancel(cancelled);
    server.when(cancelled, "cancelled");
    assert_eq!(server.when(dropped, "cancelled")["entries"], json!([]));

    server.answer(approved, "this plan", json!("yes"));
    server.when(approved, "waiting");
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), OLD);
    let runs = server.get("api/runs").json();
    let statuses: Vec<_> = runs.as_array().unwrap().iter().map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["running", "stopped", "not applied"]);
    server.answer(approved, "Apply this", json!("yes"));
    let last = server.when(approved, "passed");
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), NEW);

    let loaded = |shown: Value| shown.to_string().contains(", temperature 0");
    assert!(loaded(first) && !loaded(last));
}

#[test]
fn cancelling_stops_work_and_a_signal_stops_the_server() {
    let scratch = Scratch::new();
    let args = ["--command-timeout", "600"];
    let mut server = Server::start(&scratch, Path::new("absent.gguf"), &args);
    let model = project_and_model(&scratch);
    let mut request = json!({"crew": "change", "goal": GOAL, "check": "sleep 600", "model": model, "folder": "~/../work"});
    let slow = server.submit(request.clone());
    thread::sleep(Duration::from_millis(300));
    server.when(slow, "running");
    server.post(&format!("api/jobs/{slow}/cancel"), json!({})).json();
    server.when(slow, "cancelled");

    request["check"] = CHECK.into();
    server.when(server.submit(request), "waiting");
    // SAFETY: it only sends a signal, to a child that has not been waited for.
    assert_eq!(unsafe { libc::kill(server.child.id() as i32, libc::SIGINT) }, 0);
    assert_eq!(server.child.wait().unwrap().code(), Some(130));
    assert_eq!(scratch.run(&["runs"]).stdout.matches("change  stopped").count(), 2);
}

#[test]
fn the_form_offers_no_chat_and_its_errors_name_no_flag() {
    let scratch = Scratch::new();
    scratch.write(".git/config", "");
    let server = Server::start(&scratch, &project_and_model(&scratch), &[]);
    let crews = server.get("api/choices").json()["crews"].to_string();
    assert!(crews.contains(r#""name":"change""#) && !crews.contains(r#""name":"chat""#));
    for (crew, folder, words) in [
        ("build", "lib", "already holds files"),
        ("build", "a.py", "is a file"),
        ("build", "a.py/new", "cannot write to"),
        ("change", ".git", "off limits"),
    ] {
        let job = server.submit(json!({"crew": crew, "goal": GOAL, "folder": folder}));
        let shown = server.when(job, "error")["entries"].to_string();
        assert!(shown.contains(words) && !shown.contains("--"), "{shown}");
    }
}
