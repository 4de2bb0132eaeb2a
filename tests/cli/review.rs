use serde_json::{Value, json};

use crate::{Run, Scratch, parrot};

const CODE: &str = "def mean(xs):\n    # café\n    return sum(xs) / 2\n";
/// One word, since tokens that the grammar forces between words would make the parrot start again.
const FINDING: [&str; 1] = ["Code: `return sum(xs) / 2`\nProblem: It halves the sum.\n\
                             Category: bug\nSeverity: high\nFix: Divide by `len(xs)`."];

fn with_model(words: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    parrot::write(&scratch.home().join("m.gguf"), words);
    scratch.write("mean.py", CODE);
    scratch
}

fn review(scratch: &Scratch, args: &[&str]) -> Run {
    let mut command = scratch.command(&["review"]);
    Run::of(command.args(args).env("DEVCREW_MODEL", scratch.home().join("m.gguf")))
}

fn skipped(report: &Value) -> Vec<&str> {
    report["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["path"].as_str().unwrap())
        .collect()
}

#[test]
fn a_finding_shows_at_its_line_in_every_format() {
    let scratch = with_model(&FINDING);
    let run = review(&scratch, &["mean.py"]).exits(0).says("Reviewer: reviewing mean.py");
    assert!(run.stdout.starts_with("mean.py:3: high (bug): It halves the sum.\n"), "{run:?}");
    assert!(!run.stdout.contains('\x1b') && !run.stderr.contains(['\x1b', '\r']));
    review(&scratch, &["mean.py", "--format", "markdown"]).exits(0).prints("## `mean.py:3`: high");
    let sarif = review(&scratch, &["mean.py", "--format", "sarif"]).exits(0).json();
    assert_eq!(sarif["runs"][0]["results"][0]["level"], "error");

    let saved = format!("\u{feff}{}", CODE.replace('\n', "\r\n"));
    scratch.write("mean.py", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let report =
        review(&scratch, &["./mean.py", "mean.py", ".", "--format", "json"]).exits(0).json();
    let finding = json!({"path": "mean.py", "line": 3, "quote": "return sum(xs) / 2", "severity": "high",
        "category": "bug", "message": "It halves the sum.", "suggestion": "Divide by `len(xs)`."});
    assert_eq!(
        (&report["findings"], &report["reviewed"]),
        (&json!([finding]), &json!(["mean.py"]))
    );
}

#[test]
fn a_folder_is_walked_as_git_would() {
    let scratch = with_model(&["No problems found."]);
    scratch.write(".gitignore", "build/\n");
    for path in ["build/out.py", ".env", "Cargo.lock", "src/a.py"] {
        scratch.write(path, "x = 1\n");
    }
    scratch.write("logo.png", b"\x89PNG\0");
    let report = review(&scratch, &[".", "--format", "json"]).exits(0).json();
    assert_eq!(report["reviewed"], json!(["mean.py", "src/a.py"]));
    assert_eq!(skipped(&report), ["Cargo.lock", "logo.png"]);
    review(&scratch, &["src", "Cargo.lock"]).exits(0).prints("No findings in 2 files.");
}

#[test]
#[cfg(unix)]
fn a_link_in_a_folder_is_listed_and_not_followed() {
    let scratch = with_model(&["No problems found."]);
    let outside = scratch.write(scratch.home().join("private.txt"), "secret\n");
    std::os::unix::fs::symlink(outside, scratch.path("link.py")).unwrap();
    let report = review(&scratch, &[".", "--format", "json"]).exits(0).json();
    assert_eq!((skipped(&report), &report["reviewed"]), (vec!["link.py"], &json!(["mean.py"])));
}

#[test]
fn a_named_file_that_cannot_be_read_makes_the_review_incomplete() {
    let scratch = with_model(&["No problems found."]);
    scratch.write("data.bin", b"\0\0");
    let report =
        review(&scratch, &["absent.py", "mean.py", "data.bin", "--format", "json"]).exits(1).json();
    assert_eq!(skipped(&report), ["absent.py", "data.bin"]);
}

#[test]
fn a_looping_reply_is_not_a_clean_review() {
    let scratch = with_model(&FINDING);
    parrot::write_endless(&scratch.home().join("m.gguf"), &[FINDING[0], "x"]);
    review(&scratch, &["mean.py"]).exits(1).prints("repeating itself").prints("incomplete");
}

#[test]
fn inputs_are_checked_before_a_model_is_looked_for() {
    let scratch = Scratch::new();
    scratch.write("data.bin", b"\0\0");
    scratch.write("hidden/.env", "x");
    scratch.write("empty.py", "\n");
    scratch
        .run(&["review", "absent.py"])
        .exits(2)
        .says("cannot review absent.py")
        .says("check the path");
    scratch.run(&["review", "data.bin"]).exits(2).says("it is binary");
    scratch.run(&["review", "absent.py", "data.bin"]).exits(2).says("absent.py").says("data.bin");
    scratch.run(&["review", "hidden"]).exits(2).says("nothing to review");
    scratch.run(&["review", "empty.py"]).exits(0).prints("No findings in 1 file.");
}
