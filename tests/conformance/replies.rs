//! The parsers against replies of the real model, and against the shapes of call in public reports.

use std::collections::BTreeMap;

use devcrew_engine::chat::fence::{
    FenceEnd, {self},
};
use devcrew_engine::chat::tool_calls::{
    CallError, {self},
};
use devcrew_engine::chat::{ToolCall, ToolSpec, code_blocks};
use serde::Deserialize;
use serde::de::DeserializeOwned;

fn records<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let text = std::fs::read_to_string(crate::shared(&format!("data/replies/{file}"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn tools<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<ToolSpec> {
    let tool = |name: &str| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: serde_json::json!({}),
    };
    names.into_iter().map(tool).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn every_shape_of_call_is_read() {
    #[derive(Deserialize)]
    struct Case {
        name: String,
        text: String,
        calls: Vec<ToolCall>,
        error: Option<String>,
    }
    let cases: Vec<Case> = records("tool-calls.jsonl");
    assert_eq!(cases.len(), 23);
    let tools = tools(["file_writer", "file_read", "command_executor"]);
    for case in cases {
        let expected = match case.error.as_deref() {
            None => Ok(case.calls),
            Some("truncated") => Err(CallError::Truncated),
            Some(other) => panic!("{} has an unknown error: {other}", case.name),
        };
        assert_eq!(tool_calls::parse(&case.text, &tools), expected, "{}", case.name);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Label {
    files: Vec<File>,
    calls: Vec<ToolCall>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct File {
    name: Option<String>,
    language: String,
    lines: [usize; 2],
}

#[test]
#[ignore = "needs ../shared"]
fn recorded_replies_yield_what_they_hold() {
    #[derive(Deserialize)]
    struct Recorded {
        id: String,
        reply: String,
    }
    let labels: BTreeMap<String, Label> =
        serde_saphyr::from_str(include_str!("reply_labels.yaml")).unwrap();
    let recorded: Vec<Recorded> = records("qwen2.5-coder-7b.jsonl");
    assert_eq!((recorded.len(), labels.len()), (38, 38));
    let tools = tools(labels.values().flat_map(|label| &label.calls).map(|call| &*call.name));

    for Recorded { id, reply } in recorded {
        assert_eq!(tool_calls::parse(&reply, &tools).as_ref(), Ok(&labels[&id].calls), "{id}");

        let lines: Vec<_> = reply.split_inclusive('\n').collect();
        let mut files = Vec::new();
        for block in code_blocks::parse(&reply).into_iter().filter(|block| block.is_file) {
            let (first, last) = (block.line, block.line + block.text.lines().count() - 1);
            assert_eq!(block.text, lines[first - 1..last].concat(), "{id}");
            assert_ne!(block.end, FenceEnd::Open, "{id}");
            // The same file must come out had we written its opening fence.
            let continuation = lines[first - 1..].concat();
            assert_eq!(fence::body(&block.language, &continuation).text, block.text, "{id}");
            files.push(File { name: block.name, language: block.language, lines: [first, last] });
        }
        assert_eq!(files, labels[&id].files, "{id}");
    }
}
