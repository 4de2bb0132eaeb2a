//! `runs show` from the outside, on records of every age.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Run, Scratch, change, parrot};

pub const HOSTILE_REPLY: &str = "Hi <script>alert(1)</script> \x1b[2J there.";
/// No path may hold a control character, but one may hold a mark that reorders a line.
pub const HOSTILE_NAME: &str = "<img src=x onerror=alert(1)>\u{202e}.txt";

/// Writes the crew `hostile`, which saves [`HOSTILE_REPLY`] as [`HOSTILE_NAME`]. Returns its model.
pub fn hostile_crew(scratch: &Scratch) -> PathBuf {
    scratch.write("hostile/agents.yaml", "ann: {role: Ann, goal: G, backstory: B}");
    let task = format!("greet: {{agent: ann, description: Greet, output_file: '{HOSTILE_NAME}'}}");
    scratch.write("hostile/tasks.yaml", task);
    let model = scratch.home().join("hostile.gguf");
    parrot::write(&model, &[HOSTILE_REPLY]);
    model
}

#[track_caller]
pub fn assert_is_plain(html: &str) {
    assert!(html.contains("&lt;img src=x onerror=alert(1)&gt;\\u{202e}.txt"), "{html}");
    for raw in ["<script", "<img", "\x1b", "\u{202e}"] {
        assert!(!html.contains(raw), "{raw:?} in {html}");
    }
}

fn record(scratch: &Scratch) -> PathBuf {
    scratch.run(&["runs", "--json"]).json()["record"].as_str().unwrap().into()
}

fn edit_record(scratch: &Scratch, edit: impl FnOnce(&mut Value)) {
    let file = record(scratch).join("run.json");
    let mut run = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    edit(&mut run);
    fs::write(file, run.to_string()).unwrap();
}

#[test]
fn both_reports_tell_all_of_a_run_and_what_is_left_of_a_killed_or_older_one() {
    let scratch = Scratch::new();
    Run::of(&mut change::change(&scratch, &["--yes", "--check", "echo $((6 * 7))0"])).exits(0);
    let finding =
        json!({"path": "a.py", "line": 2, "column": 5, "quote": "return 1", "message": "Magic"});
    edit_record(&scratch, |run| run["review"]["findings"] = json!([finding]));
    let show = || scratch.run(&["runs", "show"]).exits(0);

    let text = show().stdout;
    scratch.run(&["runs", "show", "--html", "report.html"]).exits(0).says("to report.html");
    let html = fs::read_to_string(scratch.path("report.html")).unwrap();
    for part in ["passed", "Change: One.", "Architect", "+    return 1", "420", "Magic", "tokens/s"]
    {
        assert!(text.contains(part) && html.contains(part), "no {part} in {text}\n{html}");
    }
    assert!(
        html.contains("def one():\n</span><span data-line=\"2\" class=\"marked\">    return 1")
    );
    for outside in ["href=", "src=", "url(", "@import", "<script"] {
        assert!(!html.contains(outside), "{outside}");
    }

    edit_record(&scratch, |run| run["outcome"] = Value::Null);
    scratch.write("a.py", "edited");
    show().prints("stopped").prints("      420").prints("a.py (2 lines, differs in the folder)");
    fs::remove_file(record(&scratch).join("events.jsonl")).unwrap();
    show()
        .prints("no timeline")
        .prints("+    return 1")
        .prints("ok: your check")
        .prints("tokens/s");
    edit_record(&scratch, |run| run["state"] = json!("nonsense"));
    show().prints("`state` in").prints("Change: One.");
    scratch.run(&["runs", "show", "--html"]).exits(0).prints("no timeline");

    scratch.run(&["runs", "show", "--html", "a.py"]).exits(2).says("does not end in .html");
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), "edited");
    scratch.run(&["runs", "show", "0000"]).exits(2).says("there is no run 0000");
    scratch.run(&["runs", "show", "--html", "absent/a.html"]).exits(2).says("cannot write");
}

#[test]
fn a_change_that_adds_a_private_key_is_reported_without_it() {
    let scratch = Scratch::new();
    Run::of(&mut change::change(&scratch, &["--yes", "--check", "true"])).exits(0);
    let key = format!("-----BEGIN PRIVATE {}-----\nAAAABBBBCCCCDDDDEEEE\n", "KEY");
    fs::write(record(&scratch).join("change.diff"), &key).unwrap();
    for args in [&["runs", "show"][..], &["runs", "show", "--html"]] {
        assert!(!scratch.run(args).exits(0).prints("may hold secrets").stdout.contains("AAAABBBB"));
    }
}

#[test]
fn a_secret_is_in_no_event_log_or_report_and_stays_in_its_file() {
    let (scratch, token) = (Scratch::new(), format!("ghp_{}", "aB3".repeat(12)));
    let check = "python3 -c 'import keys; print(keys.PASSWORD); print(open(\"a.py\").read())'";
    let mut command = change::change(&scratch, &["--yes", "--json", "--check", check]);
    let old = format!("KEY = '{token}'\r\n{}", change::OLD);
    scratch.write("a.py", &old);
    let new = old.replace("n 0", "n 1");
    let replies = [
        &*change::NEW.replace('\r', ""),
        "cleanup\"}",
        "a.py (one)\nChange: One.\n\nFile: lib/b.py\nChange: One.",
        "No problems found.",
    ];
    parrot::write_choice(&scratch.home().join("editor.gguf"), &replies);
    scratch.write("keys.py", "PASSWORD = 'correcthorsebattery'\n");
    let mut shown = vec![format!("{:?}", Run::of(&mut command).exits(0))];
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), new);

    // The record alone says what was secret.
    fs::remove_file(scratch.path("keys.py")).unwrap();
    for args in [&["runs", "show"][..], &["runs", "show", "--html"]] {
        shown.push(scratch.run(args).exits(0).stdout);
    }
    let logs = ["events.jsonl", "change.diff"].map(|name| record(&scratch).join(name));
    shown.extend(logs.map(|path| fs::read_to_string(path).unwrap()));
    for text in shown {
        assert!(
            text.contains("********") && !text.contains("aB3") && !text.contains("horse"),
            "{text}"
        );
    }
    scratch.run(&["undo"]).exits(0);
    assert_eq!(fs::read_to_string(scratch.path("a.py")).unwrap(), old);
}

#[test]
fn only_a_complete_review_is_reported_to_have_found_nothing() {
    let scratch = Scratch::new();
    Run::of(&mut change::change(&scratch, &["--yes"])).exits(0);
    let reports_say = |words: &str| {
        for args in [&["runs", "show"][..], &["runs", "show", "--html"]] {
            let report = scratch.run(args).exits(0).prints(words).stdout;
            assert_eq!(report.contains("None."), words == "None.", "{report}");
        }
    };
    reports_say("None.");
    let skipped = json!([{"path": "a.py", "reason": "it looped", "gap": true}]);
    edit_record(&scratch, |run| run["review"]["skipped"] = skipped);
    reports_say("The review is incomplete: a.py: it looped.");
    edit_record(&scratch, |run| run["state"]["findings"] = Value::Null);
    reports_say("The review did not run.");

    let scratch = Scratch::new();
    scratch.write("a.py", b"\0");
    scratch.write("audit/tasks.yaml", "t: {kind: findings}");
    scratch.run(&["run", "--crew", "audit", "--dir", "."]).exits(1);
    let report = scratch.run(&["runs", "show"]).prints("incomplete: some code was not reviewed");
    assert!(!report.stdout.contains("None."));
}

#[test]
fn markup_and_escapes_in_a_reply_and_a_name_stay_text() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["run", "--yes", "--crew", "hostile", "--model"]);
    Run::of(command.arg(hostile_crew(&scratch))).exits(0);
    let text =
        scratch.run(&["runs", "show"]).prints("</script> \\u{1b}[2J").prints("\\u{202e}.txt");
    assert!(!text.stdout.contains(['\x1b', '\u{202e}']));
    let html =
        scratch.run(&["runs", "show", "--html"]).prints("&lt;script&gt;").prints("\\u{1b}[2J");
    assert_is_plain(&html.stdout);
}
