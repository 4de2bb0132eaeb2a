use serde_json::json;

use crate::{Run, Scratch, parrot};

fn with_model(words: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    parrot::write(&scratch.path("m.gguf"), words);
    scratch
}

#[test]
fn the_reply_goes_to_standard_output_and_its_cost_to_standard_error() {
    let scratch = with_model(&["Good", " day."]);
    let run =
        scratch.run(&["ask", "Hello", "--model", "m.gguf"]).exits(0).says("wrote 2 tokens at");
    assert_eq!(run.stdout, "Good day.\n");

    let run = scratch.run(&["--model", "m.gguf", "--quiet", "ask", "Hello"]).exits(0);
    assert_eq!((&*run.stdout, &*run.stderr), ("Good day.\n", ""));
}

#[test]
fn json_has_the_tokens_and_raw_skips_the_template() {
    let scratch = with_model(&["Good", " day."]);
    let ask = |more: &[&str]| {
        let mut command =
            scratch.command(&["ask", "-", "--model", "m.gguf", "--json", "--seed", "7"]);
        Run::with_input(command.args(more), "\u{feff}Hi\r\n").exits(0).json()
    };
    let raw = ask(&["--raw", "--no-speculation", "--draft", "absent.gguf"]);
    for (field, value) in [
        ("text", json!("Good day.")),
        ("tokens", json!([258, 259])),
        ("prompt_tokens", json!(3)),
        ("passes", json!(2)),
        ("stop", json!("complete")),
        ("seed", json!(7)),
    ] {
        assert_eq!(raw[field], value, "{field}");
    }
    assert!(raw["prefill_s"].is_f64() && raw["decode_s"].is_f64());
    assert!(ask(&["--draft", "m.gguf"])["prompt_tokens"].as_u64().unwrap() > 3);
}

#[test]
fn a_reply_that_was_cut_says_why() {
    let scratch = Scratch::new();
    parrot::write_endless(&scratch.path("m.gguf"), &["la", " la"]);
    let ask = |more: &[&str]| {
        Run::of(scratch.command(&["ask", "Sing", "-q", "--model", "m.gguf"]).args(more)).exits(0)
    };
    assert_eq!(ask(&["--max-tokens", "3"]).says("--max-tokens").stdout, "la la la\n");
    ask(&["--raw", "--context", "20"]).says("end of the context");
    ask(&[]).says("repeating itself");
}

#[test]
fn an_escape_never_reaches_the_output_even_in_pieces() {
    let scratch = with_model(&["a\x1b", "[2Jb\u{9b}"]);
    let run = scratch.run(&["ask", "Hi", "--model", "m.gguf"]).exits(0);
    assert_eq!(run.stdout, "a\\u{1b}[2Jb\\u{9b}\n");
    let run = scratch.run(&["ask", "Hi", "--model", "m.gguf", "--json"]).prints(r"\u009b");
    assert_eq!(run.json()["text"], "a\x1b[2Jb\u{9b}");
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    let scratch = with_model(&["Hello"]);
    scratch.run(&["ask", " \n"]).exits(2).says("the prompt is empty");
    scratch.run(&["ask", "-"]).exits(2).says("the prompt is empty");
    Run::with_input(&mut scratch.command(&["ask", "-"]), b"\0\x01").exits(2).says("binary");
    scratch.run(&["ask", "Hi", "--max-tokens", "0"]).exits(2).says("--max-tokens");
    scratch.run(&["ask", "Hi"]).exits(2).says("pull");
    scratch
        .run(&["ask", "Hi", "--model", "m.gguf", "--draft", "absent.gguf"])
        .exits(2)
        .says("absent.gguf");
    scratch
        .run(&["ask", &"word ".repeat(20), "--model", "m.gguf", "--context", "64"])
        .exits(2)
        .says("raise --context");
}

#[test]
fn a_dash_after_the_prompt_adds_standard_input_and_unread_input_is_pointed_out() {
    let scratch = with_model(&["Hello"]);
    let input = scratch.write("input", "12345");
    let ask = |more: &[&str]| {
        let mut command = scratch.command(&["ask", "Sum", "--raw", "--json", "--model", "m.gguf"]);
        Run::of(command.args(more).stdin(std::fs::File::open(&input).unwrap()))
    };
    let (with, without) = (ask(&["-"]).exits(0), ask(&[]).exits(0));
    assert_eq!([&with, &without].map(|run| run.json()["prompt_tokens"].clone()), [10, 3]);
    let is_told = |run: &Run| run.stderr.contains("put `-` after the prompt");
    assert_eq!((is_told(&with), is_told(&without)), (false, cfg!(unix)));
    ask(&["these"]).exits(2).says("in quotes");
}
