use proptest::prelude::*;

use super::*;
use crate::chat::scripted::check_grammar;

fn tools() -> [ToolSpec; 2] {
    ["read", "run"].map(|name| ToolSpec {
        name: name.into(),
        description: format!("Does {name}."),
        parameters: json!({"properties": {"x": {"type": "string"}}, "required": ["x"]}),
    })
}

/// The argument of each call in `reply`, where `A` and `B` stand for whole calls.
fn arguments(reply: &str) -> Result<Vec<String>, CallError> {
    let reply = reply
        .replace('A', r#"{"name": "read", "arguments": {"x": "a"}}"#)
        .replace('B', r#"{"name": "run", "arguments": {"x": "b"}}"#);
    let calls = parse(&reply, &tools())?;
    Ok(calls.iter().map(|call| call.arguments["x"].as_str().unwrap().into()).collect())
}

#[test]
fn calls_are_found_in_any_wrapper() {
    for reply in [
        "A\nB",
        "A B",
        "<tools>\nA\n</tools>\r\nNext:\r\n<tool_call>B</tool_call>",
        "First this. <function>A</function><function>B</func",
        "<tools>[A, B]</tools>",
        "<tools>\nA}\nB",
        "<tool_call>\nA\n<tool_call>\nB\n</tool_call>",
        "<function_call>A</function_call>\n<tool>B</tool>",
        "<response>A</response>\n<JSON>B</JSON>",
        "<xml>A</xml>\n```json\n<json>B</json>\n```",
        "```json\n[\n  A,\n  B\n]\n```",
        "```xml\n<function-call>\n  {A}\n```\n[tool_call]B}[/tool_call]",
        "<function=read>{\"x\": \"a\"}</function>\n<function name=\"run\">\n{\"x\": \"b\"}",
        "{\"type\": \"function\", \"function\": A}\n{\"name\": \"run\", \"parameters\": {\"x\": \"b\"}}",
        "A\n{\"name\": \"run\", \"arguments\": \"{\\\"x\\\": \\\"b\\\"}\"}",
        "```python\nx = {\n```\nA\n{\"name\": \"other\", \"arguments\": {}}\nB",
    ] {
        assert_eq!(arguments(reply).unwrap(), ["a", "b"], "{reply:?}");
    }
}

#[test]
fn strings_may_be_loose() {
    for (string, expected) in [
        ("\"a\n\tb\"", "a\n\tb"),
        (r#""""def f(): """doc""" + "\n"""""#, r#"def f(): """doc""" + "\n""#),
        (r#""}\n<tool_response>""#, "}\n<tool_response>"),
    ] {
        let reply = format!(r#"{{"name": "run", "arguments": {{"x": {string}}}}}"#);
        assert_eq!(arguments(&reply).unwrap(), [expected]);
    }
}

#[test]
fn a_tag_inside_an_argument_is_text() {
    for text in ["<function=read>{}</function>", "<tool=read>{"] {
        let call = json!({"name": "run", "arguments": {"x": text}});
        assert_eq!(arguments(&call.to_string()).unwrap(), [text]);
    }
}

#[test]
fn shapes_that_we_do_not_read_run_nothing() {
    for (reply, expected) in [
        ("<read><x>a</x></read>", Ok(Vec::new())),
        ("action: read\naction input: {'x': 'a'}\nObservation: 1", Ok(Vec::new())),
        ("{'name': 'read', 'arguments': {'x': 'a'}}", Ok(Vec::new())),
        (r#"{"name": "read", "arguments": {"x": `a`}}"#, Err(CallError::Malformed)),
    ] {
        assert_eq!(arguments(reply), expected, "{reply:?}");
    }
}

#[test]
fn a_call_that_is_only_quoted_is_none() {
    for reply in [
        "I will not send A today.",
        "A would be wrong.",
        "Writing <tools>A</tools> would be wrong.",
        "```python\nCOMMON = [\nA\n]\n```",
        "```markdown\n# Use\n\n```json\nA\n```\n```",
        "{\"example\":\nA\n}",
    ] {
        assert_eq!(arguments(reply), Ok(Vec::new()), "{reply:?}");
    }
}

#[test]
fn reading_stops_at_an_invented_result() {
    for reply in
        ["A\n<tool_response>\nB", "<tools>A</tools><tool_result>\nB", "A\nObservation: 1\nB"]
    {
        assert_eq!(arguments(reply).unwrap(), ["a"], "{reply:?}");
    }
}

#[test]
fn one_faulty_call_spoils_the_reply() {
    assert_eq!(arguments("A\n{\"name\": \"run\", \"argu"), Err(CallError::Truncated));
    assert_eq!(arguments("A\n{\"name\": \"run\", \"arguments\": {x}}"), Err(CallError::Malformed));
    assert_eq!(arguments("{\"name\": \"run\"}"), Err(CallError::Malformed));
    let deep = format!("{{\"name\": \"run\", \"x\": {}{}}}", "[".repeat(9999), "]".repeat(9999));
    assert_eq!(arguments(&deep), Err(CallError::Malformed));
}

#[test]
fn the_examples_that_we_teach_fit_the_grammar_and_the_parser() {
    let text = instructions(&tools());
    assert_eq!(arguments(&text).unwrap(), ["...", "..."]);
    let grammar = grammar(&tools(), Some(r#""done""#));
    check_grammar(&grammar, &text[text.rfind(OPEN).unwrap()..], true).unwrap();
    check_grammar(&grammar, "done", true).unwrap();
    for wrong in [
        r#"{"name": "other", "arguments": {"x": ""}}"#,
        r#"{"name": "run", "arguments": {}}"#,
        r#"{"name": "run", "arguments": {"x": 1}}"#,
        r#"{"name": "run", "arguments": {"x": "", "y": ""}}"#,
        r#"{"name": "run", "arguments": {  "x": ""}}"#,
    ] {
        assert!(
            check_grammar(&grammar, &format!("{OPEN}{wrong}{CLOSE}"), true).is_err(),
            "{wrong}"
        );
    }
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn a_call_is_read_whole_or_not_at_all(x in r#"(["{}\[\]\\\n]|```|</tools>|\PC){0,10}"#) {
        let call = json!({"name": "run", "arguments": {"x": x}}).to_string();
        let reply = format!("{OPEN}{call}");
        prop_assert_eq!(&parse(&reply, &tools()).unwrap()[0].arguments["x"], &x);
        for (end, _) in reply.char_indices() {
            prop_assert!(parse(&reply[..end], &tools()).unwrap_or_default().is_empty());
        }
    }

    #[test]
    fn only_known_tools_come_out_of_noise(
        reply in r#"(["{}\[\]\\\n,é]|"""|```(sh)?|</?tools>|<function=ru?n>|"name": "ru?n"){0,24}"#,
    ) {
        for call in parse(&reply, &tools()).unwrap_or_default() {
            prop_assert_eq!(call.name, "run");
        }
    }
}
