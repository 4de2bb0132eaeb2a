//! What a model writes.

use std::sync::LazyLock;

use devcrew_engine::chat::fence::{
    FenceEnd, {self},
};
use devcrew_engine::chat::{
    ToolCall, ToolSpec, code_blocks, {self},
};
use serde_json::{Value, json};

use crate::crew::{Plan, Requirement};
use crate::verify::{CheckStatus, formats};

pub fn replies(input: &[u8]) {
    let reply = &*String::from_utf8_lossy(input);
    for language in ["python", "markdown", "sh", ""] {
        fences(language, reply);
    }
    free_reply(reply);
    plan(reply);
    formats::check_form("a.st", reply, &|_| None);
    // A text cannot have made up a figure that is its own source.
    assert_eq!(formats::check_figures(reply, reply).status, CheckStatus::Passed);
}

fn fences(language: &str, reply: &str) {
    let [wrapped] = &code_blocks::parse(&fence::wrap(language, reply))[..] else {
        panic!("text got out of its fence")
    };
    assert!(["", "\n"].contains(&wrapped.text.strip_prefix(reply).unwrap()));

    let whole = fence::body(language, reply);
    for end in cuts(reply).filter(|end| fence::is_closed(language, &reply[..*end])) {
        assert_eq!(fence::body(language, &reply[..end]), whole, "stopping early changed the file");
    }
}

/// A few of the places at which a reply could have been stopped.
fn cuts(reply: &str) -> impl Iterator<Item = usize> {
    (1..8).map(|eighths| reply.floor_char_boundary(reply.len() * eighths / 8))
}

fn free_reply(reply: &str) {
    let lines: Vec<_> = reply.split_inclusive('\n').map(str::trim).collect();
    let (blocks, mut next) = (code_blocks::parse(reply), 0);
    for block in &blocks {
        let first = block.line - 1;
        assert!(first > next && lines[first - 1].starts_with("```"), "{block:?} is misplaced");
        next = first + block.text.lines().count();
        assert!(block.text.lines().map(str::trim).eq(lines[first..next].iter().copied()));
    }
    assert!(blocks.iter().rev().skip(1).all(|block| block.end != FenceEnd::Open));
}

fn plan(reply: &str) {
    static REQUIREMENT: LazyLock<Requirement> = LazyLock::new(|| Requirement::new("Add").unwrap());
    let Some(plan) = Plan::read(reply, &REQUIREMENT) else { return };
    assert!(plan.source(&plan.entry).is_some() && !plan.tests.is_empty(), "{plan:?}");
    let mut paths: Vec<_> = plan.sources.iter().map(|it| it.path.to_ascii_lowercase()).collect();
    paths.sort();
    assert!(paths.windows(2).all(|pair| pair[0] != pair[1]), "a file is planned twice");
}

pub fn calls(input: &[u8]) {
    let reply = &*String::from_utf8_lossy(input);
    let tools = ["read", "run"].map(|name| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: Value::Null,
    });
    let parse = |reply: &str| chat::tool_calls::parse(reply, &tools);
    let written = |call: &ToolCall| format!("<tools>\n{}", json!(call));

    let found = parse(reply).unwrap_or_default();
    assert!(found.iter().all(|call| tools.iter().any(|tool| tool.name == call.name)));
    assert_eq!(parse(&fence::wrap("python", reply)), Ok(Vec::new()), "code was taken for a call");
    assert_eq!(parse(&chat::tool_calls::result_message(reply).content), Ok(Vec::new()));

    // Whatever an argument holds, it is text, and a call counts only once it is whole.
    let arguments = [("x".to_owned(), reply.into())].into_iter().collect();
    let call = ToolCall { name: "run".into(), arguments };
    let text = written(&call);
    assert_eq!(parse(&text), Ok(vec![call]));
    for end in cuts(&text) {
        assert_eq!(parse(&text[..end]).unwrap_or_default(), [], "a cut-off call was completed");
    }
}
