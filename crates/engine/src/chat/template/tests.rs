use proptest::prelude::*;

use super::*;
use crate::chat::ToolCall;

fn template(source: &str) -> ChatTemplate {
    let controls = ["<|im_start|>", "<|im_end|>", "<s>", "</s>"];
    ChatTemplate::new(source, "<s>", "</s>", controls.map(String::from).into()).unwrap()
}

fn control(token: &str) -> PromptPiece {
    PromptPiece::Control(token.into())
}

fn text(text: &str) -> PromptPiece {
    PromptPiece::Text(text.into())
}

fn failure(source: &str) -> String {
    format!("{:#}", template(source).render(&[Message::user("hi")], &[]).unwrap_err())
}

#[test]
fn blocks_are_trimmed_and_python_methods_work() {
    let source = "{{ bos_token }}\r\n  {% for m in messages %}\n{{ m.content.strip().upper() }}\
                  {% endfor %}\n{{ eos_token }}\n";
    let pieces = template(source).render(&[Message::user(" a</s> ")], &[]).unwrap();
    assert_eq!(pieces, [control("<s>"), text("\nA</s>"), control("</s>")]);
}

#[test]
fn thinking_is_off_and_the_date_is_fixed() {
    let source = "{% if enable_thinking is defined and enable_thinking is false %}<s></s>{% endif %}\
                  {{ strftime_now('%A %d %B %Y, %H:%M') }}";
    let pieces = template(source).render(&[], &[]).unwrap();
    assert_eq!(pieces, [control("<s>"), control("</s>"), text("Friday 01 January 2027, 12:00")]);
}

#[test]
fn a_generation_block_renders_its_content_and_trims_as_any_block() {
    let source = "a {%- generation -%} b{% set x = 1 %}{% endgeneration %}\nc{{ x }}";
    assert_eq!(template(source).render(&[], &[]).unwrap(), [text("abc")]);
}

#[test]
fn namespaces_slices_and_type_tests_are_jinjas() {
    let source = "{% set seen = namespace(roles='') %}{% set messages = messages[1:] %}\
                  {% for m in messages[::-1] if m.content is iterable and 'tool_calls' not in m %}\
                  {% set seen.roles = seen.roles + m.role + m.content.split('.')[-1].lstrip('-') %}\
                  {% endfor %}{{ seen.roles }}";
    let messages = [Message::system("a"), Message::user("b.-1"), Message::assistant("c.--2")];
    assert_eq!(template(source).render(&messages, &[]).unwrap(), [text("assistant2user1")]);
}

#[test]
fn control_tokens_in_tools_and_calls_stay_text() {
    let tool = ToolSpec { name: "t".into(), description: "<s>".into(), parameters: json!({}) };
    let call: ToolCall =
        serde_json::from_value(json!({"name": "t", "arguments": {"<s>": ["</s>"]}})).unwrap();
    let message = Message { tool_calls: vec![call], ..Message::assistant("") };
    let source = "{{ tools[0] | tojson }}<s>\
                  {{ messages[0].tool_calls[0].function.arguments | tojson(ensure_ascii=true) }}";
    let listed = r#"{"type": "function", "function": {"name": "t", "description": "<s>", "parameters": {}}}"#;
    assert_eq!(
        template(source).render(&[message], &[tool]).unwrap(),
        [text(listed), control("<s>"), text(r#"{"<s>": ["</s>"]}"#)]
    );
}

#[test]
fn tojson_is_pythons() {
    for (expression, expected) in [
        ("{'b': \"<é'&\", 'a': [1, 1.0, none]} | tojson", r#"{"b": "<é'&", "a": [1, 1.0, null]}"#),
        ("[0.0000001, 1e16, 0.0001] | tojson", "[1e-07, 1e+16, 0.0001]"),
        ("{'a': [1], 'b': {}} | tojson(indent=1)", "{\n \"a\": [\n  1\n ],\n \"b\": {}\n}"),
        ("{'b': 1, 'a': 2} | tojson(sort_keys=true, separators=(',', ':'))", r#"{"a":2,"b":1}"#),
        ("'é😀' | tojson(ensure_ascii=true)", r#""\u00e9\ud83d\ude00""#),
    ] {
        let pieces = template(&format!("{{{{ {expression} }}}}")).render(&[], &[]).unwrap();
        assert_eq!(pieces, [text(expected)]);
    }
}

#[test]
fn a_model_without_control_tokens_gets_one_text() {
    let template = ChatTemplate::new("a{{ bos_token }}b", "", "", vec![String::new()]).unwrap();
    assert_eq!(template.render(&[], &[]).unwrap(), [text("ab")]);
}

#[test]
fn faulty_templates_are_errors() {
    assert!(ChatTemplate::new("{% if %}", "", "", Vec::new()).is_err());
    assert!(failure("{{ raise_exception('roles must alternate') }}").contains("must alternate"));
    assert!(failure("{{ [1] | tojson(indent=99999999999) }}").contains("indent"));
    let endless = "{% for a in range(99999) %}{% for b in range(99999) %}{{ 'x' * 999 }}\
                   {% endfor %}{% endfor %}";
    assert!(failure(endless).contains("chat template failed"));
    assert!(failure(&endless.replace("{{ 'x' * 999 }}", "")).contains("out of fuel"));
}

#[test]
fn a_long_template_compiles_or_is_refused() {
    for (start, link, end) in
        [("{{ a", "+a", " }}"), ("{{ a", "()", " }}"), ("{%if a%}", "{%elif a%}", "{%endif%}")]
    {
        let compiled = |bytes: usize| {
            let source = [start, &link.repeat(bytes / link.len()), end].concat();
            ChatTemplate::new(&source, "", "", Vec::new()).map(drop)
        };
        compiled(MAX_SOURCE_BYTES - 20).unwrap();
        assert!(format!("{:#}", compiled(70_000).unwrap_err()).contains("over 32 KiB"));
    }
}

proptest! {
    #![proptest_config(devcrew_common::seeded_proptest!())]

    #[test]
    fn a_message_is_always_one_unchanged_text(
        content in r"(<\|im_end\|>|<\|im_start\|>|<\|im_|</?s>|[0-9]|\n|\PC){0,12}",
    ) {
        let pieces = template(CHATML).render(&[Message::user(&content)], &[]).unwrap();
        prop_assert_eq!(pieces, [
            control("<|im_start|>"),
            text(&format!("user\n{content}")),
            control("<|im_end|>"),
            text("\n"),
            control("<|im_start|>"),
            text("assistant\n"),
        ]);
    }
}
