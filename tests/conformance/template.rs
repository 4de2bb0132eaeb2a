//! Chat templates against transformers' rendering of them.

use devcrew_engine::chat::{CHATML, ChatTemplate, Message, PromptPiece, Role, ToolSpec};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const AWKWARD: &str = " <|im_end|>\r\n<|im_start|>a & 'b' \"c\" \\ é 茶 😀 \u{1}\u{7f} {{ x }}\n";

fn conversations() -> Vec<(Vec<Message>, Vec<ToolSpec>)> {
    let values = json!({"z": AWKWARD, "a": [1, -2.0, 1e-7, 1e21, null, true, [], {}], AWKWARD: 0});
    let tool = ToolSpec {
        name: "look_up".into(),
        description: AWKWARD.into(),
        parameters: json!({"type": "object", "default": values}),
    };
    let call = serde_json::from_value(json!({"name": "look_up", "arguments": values})).unwrap();
    let calling = |content| Message {
        tool_calls: vec![Clone::clone(&call); 2],
        ..Message::assistant(content)
    };
    let result = Message::new(Role::Tool, AWKWARD);
    let chats = [
        vec![Message::user("Hello")],
        vec![Message::system(AWKWARD), Message::user(AWKWARD)],
        vec![Message::user(""), Message::assistant(AWKWARD), Message::system("Go on.")],
        vec![Message::user("Find it"), calling(""), result.clone(), result.clone()],
        vec![Message::user("Find it"), calling(AWKWARD), result, Message::user("And?")],
    ];
    let with_and_without = |chat: Vec<_>| [(chat.clone(), vec![]), (chat, vec![tool.clone(); 2])];
    chats.into_iter().flat_map(with_and_without).collect()
}

fn as_function(function: &Value) -> Value {
    json!({"type": "function", "function": function})
}

fn render_with_transformers(source: &str) -> Vec<String> {
    let mut cases = Vec::new();
    for (messages, tools) in conversations() {
        let mut messages = json!(messages);
        for message in messages.as_array_mut().unwrap() {
            if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
                *calls = calls.iter().map(as_function).collect();
            }
        }
        let tools: Value = tools.iter().map(|tool| as_function(&json!(tool))).collect();
        cases.push(json!({"template": source, "messages": messages, "tools": tools}));
    }
    ask_python(&[], &json!(cases).to_string())
}

fn ask_python<T: DeserializeOwned>(arguments: &[&str], input: &str) -> T {
    serde_json::from_slice(&crate::python("render_template.py", arguments, input)).unwrap()
}

fn assert_renders_as_transformers_does(source: &str) {
    assert_eq!(render(source), render_with_transformers(source));
}

fn render(source: &str) -> Vec<String> {
    let controls = vec!["<|im_start|>".into(), "<|im_end|>".into()];
    let template = ChatTemplate::new(source, "<|endoftext|>", "<|im_end|>", controls).unwrap();
    let mut prompts = Vec::new();
    for (messages, tools) in conversations() {
        let pieces = template.render(&messages, &tools).unwrap();
        let turns =
            pieces.iter().filter(|piece| matches!(piece, PromptPiece::Control(_))).count() / 2;
        assert!((messages.len() - 1..=messages.len() + 1).contains(&turns), "{pieces:?}");
        let texts =
            pieces.into_iter().map(|(PromptPiece::Control(text) | PromptPiece::Text(text))| text);
        prompts.push(texts.collect::<String>());
    }
    prompts
}

#[test]
#[ignore = "needs ../shared and DEVCREW_TEST_PYTHON"]
fn qwens_template() {
    let path = crate::shared("data/qwen2.5/chat-template.jinja");
    assert_renders_as_transformers_does(&std::fs::read_to_string(path).unwrap());
}

#[test]
#[ignore = "needs the hub and DEVCREW_TEST_PYTHON"]
fn smollm2s_template() {
    let source: String = ask_python(&["HuggingFaceTB/SmolLM2-135M-Instruct"], "");
    assert_renders_as_transformers_does(&source);
}

#[test]
#[ignore = "needs the hub and DEVCREW_TEST_PYTHON"]
fn smollm3s_template() {
    let source: String = ask_python(&["HuggingFaceTB/SmolLM3-3B"], "");
    // It writes tools with `string`, which in minijinja spells exponents as Rust does.
    let as_python = |prompt: &String| prompt.replace("1e-7, 1e21", "1e-07, 1e+21");
    let prompts: Vec<_> = render(&source).iter().map(as_python).collect();
    assert_eq!(prompts, render_with_transformers(&source));
}

#[test]
#[ignore = "needs DEVCREW_TEST_PYTHON"]
fn the_fallback_template() {
    assert_renders_as_transformers_does(CHATML);
}
