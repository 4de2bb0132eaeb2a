use std::sync::{Arc, Mutex};

use devcrew_engine::chat::StopReason;
use devcrew_engine::chat::scripted::ScriptedModel;
use devcrew_sandbox::BorrowedCopy;
use serde_json::json;

use super::*;
use crate::event::Event;
use crate::tools;

const FILE: &str = "x = 1\n";
/// [`FILE`] as a reply that continues the opening fence.
const BODY: &str = "x = 1\n```\n";
const BLOCK: &str = "```python\nx = 1\n```\n";

/// What came of asking for `app.py`, in a project that holds `notes.txt` and `long.txt`.
struct AgentRun {
    file: Result<String, NoReply>,
    /// The last prompt.
    history: Vec<Message>,
    model: ScriptedModel,
    /// The paths and commands that tools were given.
    used: Vec<String>,
}

fn with_toolbox<T>(work: impl FnOnce(Toolbox) -> T) -> T {
    let copy =
        BorrowedCopy::holding(&[("notes.txt", "x is one\n"), ("long.txt", &"word\n".repeat(1000))]);
    work(Toolbox::new(tools::on_site(&copy.0)))
}

fn task(max_calls: usize) -> FileTask<'static> {
    let (prompt, path, language) = ("Write app.py.", "app.py", "python");
    FileTask { prompt, path, language, max_calls, ..FileTask::default() }
}

fn attempt(max_calls: usize, mut model: ScriptedModel) -> AgentRun {
    let used = Arc::new(Mutex::new(Vec::new()));
    let log = used.clone();
    let host = Host::new(move |event: &Event| {
        if let Event::Tool { subject, .. } = event {
            log.lock().unwrap().push(subject.clone());
        }
    });
    let history = [Message::system("Be brief.")];
    let file = with_toolbox(|toolbox| {
        let mut agent = Agent::new(&mut model, &toolbox, &host);
        agent.write_file(&history, &task(max_calls)).unwrap()
    });
    assert_eq!(model.remaining(), 0);
    let used = used.lock().unwrap().clone();
    let history = model.requests.last().unwrap().messages.clone();
    AgentRun { file, history, model, used }
}

fn read(path: &str) -> String {
    let call = format!(r#"{{"name": "file_read", "arguments": {{"file_path": "{path}"}}}}"#);
    format!("<tools>\n{call}\n</tools>")
}

fn write(path: &str) -> String {
    json!({"name": "file_writer", "arguments": {"file_path": path, "content": FILE}}).to_string()
}

#[test]
fn without_calls_the_reply_starts_in_the_fence_and_stops_at_its_end() {
    let attempt = attempt(0, ScriptedModel::new([format!("{BODY}\nThis sets x.")]));
    assert_eq!(attempt.file.unwrap(), FILE);
    assert_eq!(attempt.history[1..], [Message::user("Write app.py.")]);
    assert_eq!(attempt.model.requests[0].assistant_prefill, "```python\n");
}

#[test]
fn results_go_back_and_every_prompt_extends_the_last() {
    let replies = [read("notes.txt"), read("absent.txt"), format!("{BLOCK}\nDone.")];
    let AgentRun { file, history, model, used } = attempt(3, ScriptedModel::new(replies));
    assert_eq!(file.unwrap(), FILE);
    assert_eq!(used, ["notes.txt", "absent.txt"]);
    assert!(history[1].content.contains(&read("...")) && !history[1].content.contains("writer"));
    assert_eq!(history[3], tool_calls::result_message("x is one\n"));
    assert!(history[5].content.contains("error"));
    assert!(model.requests.iter().all(|request| history.starts_with(&request.messages)));
}

#[test]
fn calls_end_at_the_limit_or_at_a_repeat() {
    let limited = attempt(1, ScriptedModel::new([&read("notes.txt"), BODY]));
    let repeated = attempt(5, ScriptedModel::new([&read("notes.txt"), &read("notes.txt"), BODY]));
    for attempt in [limited, repeated] {
        assert_eq!(attempt.file.unwrap(), FILE);
        assert_eq!(attempt.used, ["notes.txt"]);
        assert_eq!(attempt.history.len(), 4);
    }
}

#[test]
fn an_unusable_reply_is_dropped_and_the_fence_is_opened() {
    for reply in [
        "```sh\npython app.py\n```".to_owned(),
        "```python\n# other.py\ny = 2\n```".to_owned(),
        "```json\n{\"name\": \"file_read\", \"arguments\": {\"file_path\": \"notes".to_owned(),
        format!("```json\n{}\n```", write("other.py")),
        format!("```xml\n{}\n{}\n{}\n```", read("a"), read("b"), read("c")),
    ] {
        let attempt = attempt(2, ScriptedModel::new([&reply, BODY]));
        assert_eq!(attempt.file.unwrap(), FILE, "{reply}");
        assert_eq!((attempt.history.len(), attempt.used.len()), (2, 0), "{reply}");
    }
}

#[test]
fn the_file_may_come_in_a_call_or_among_other_blocks() {
    for (max_calls, reply) in [
        (0, format!("{}\n```", write("app.py"))),
        (1, format!("```json\n{}\n```\n<tool_response>\nsaved", write("./app.py"))),
        (1, format!("```sh\nls\n```\n\n### app.py\n{BLOCK}\nUsage:\n```python\nimport app\n```")),
    ] {
        assert_eq!(attempt(max_calls, ScriptedModel::new([&reply])).file.unwrap(), FILE, "{reply}");
    }
}

#[test]
fn a_failure_has_a_reason_and_runs_nothing() {
    for (max_calls, reply, stop, why) in [
        (0, "x = ", StopReason::Length, NoReply::CutOff),
        (0, "x\nx\nx\n", StopReason::Loop, NoReply::Looped),
        (0, "\n```", StopReason::Complete, NoReply::Empty),
        (0, &read("notes.txt"), StopReason::Complete, NoReply::Missing),
        (1, &read("notes.txt"), StopReason::Length, NoReply::CutOff),
    ] {
        let attempt = attempt(max_calls, ScriptedModel::new([""; 0]).then(reply, stop));
        assert_eq!(attempt.file, Err(why));
        assert_eq!((attempt.history.len(), attempt.used.len()), (2, 0));
    }
}

#[test]
fn a_result_that_would_crowd_the_context_is_withheld() {
    let mut model = ScriptedModel::new([&read("long.txt"), BLOCK]);
    model.context = 1000;
    assert!(attempt(2, model).history[3].content.contains("1250 tokens, too many"));
}

#[test]
fn versions_differ_only_in_their_random_numbers() {
    let (mut model, host) = (ScriptedModel::new([BODY, "\n```"]), Host::silent());
    let versions = with_toolbox(|toolbox| {
        Agent::new(&mut model, &toolbox, &host).write_versions(&[], &task(1), 2).unwrap()
    });
    assert_eq!(versions, [Ok(FILE.into()), Err(NoReply::Empty)]);
    assert_eq!(model.requests[0].messages, model.requests[1].messages);
    assert_ne!(model.requests[0].sequence, model.requests[1].sequence);
}

/// What came of asking for a text, the requests, and the file `app.py` afterwards.
fn answer(must_call: bool, replies: &[&str]) -> (TextReply, ScriptedModel, Option<String>) {
    let (mut model, host) = (ScriptedModel::new(replies.to_vec()), Host::silent());
    let (copy, _stage) = BorrowedCopy::holding(&[("notes.txt", "x is one\n")]);
    let task = TextTask { prompt: "Say x.", max_calls: 3, must_call, ..TextTask::default() };
    let toolbox = Toolbox::new(tools::on_site(&copy));
    let answer = Agent::new(&mut model, &toolbox, &host).write_text(&[], &task).unwrap();
    assert_eq!(model.remaining(), 0);
    (answer, model, copy.workspace.read("app.py").ok())
}

#[test]
fn a_text_may_follow_calls_and_a_file_travels_in_a_fence() {
    let write = read("app.py").replace("file_read", "file_writer");
    let (text, model, file) = answer(false, &[&read("notes.txt"), &write, BODY, "x is 1."]);
    assert_eq!((text.unwrap(), file.unwrap()), ("x is 1.".into(), FILE.into()));
    assert!(model.requests[3].messages.last().unwrap().content.contains("wrote 6 bytes"));
}

#[test]
fn a_call_amid_prose_is_asked_for_again_and_its_invented_result_is_dropped() {
    let chatty = format!("I will look.\n{}\n<tool_response>\nx is two", read("notes.txt"));
    let (text, model, _) = answer(false, &[&chatty, &read("notes.txt"), "One."]);
    assert_eq!(text.unwrap(), "One.");
    assert!(model.requests[2].messages.iter().all(|it| !it.content.contains("two")));
}

#[test]
fn a_faulty_call_is_never_passed_on_as_the_answer() {
    let faulty = "I will look.\n{\"name\": \"file_read\", \"arguments\": {notes.txt}}";
    let (text, ..) = answer(false, &[&read("a"), &read("b"), &read("c"), faulty]);
    assert_eq!(text, Err(NoReply::Silent));
}

#[test]
fn a_task_can_insist_on_one_call() {
    let (text, model, _) = answer(true, &[&read("notes.txt"), "One."]);
    assert_eq!(text.unwrap(), "One.");
    let first = model.requests[0].grammar.as_ref().unwrap();
    assert!(devcrew_engine::chat::scripted::check_grammar(first, "One.", true).is_err());
}
