//! Tool calls: how a model is taught to write them, and how they are read back.
//!
//! Qwen2.5-Coder seldom writes its template's `<tool_call>` token, and some model files show it a
//! faulty example, so we teach a shape of our own in ordinary tokens.

mod lenient_json;
mod parse;

pub use parse::{CallError, parse};
use serde_json::{Value, json};

use super::{Message, ToolSpec, fence};

const OPEN: &str = "<tools>\n";
const CLOSE: &str = "\n</tools>";

/// The lines of a prompt that list `tools`, each as an example of its call.
pub fn instructions(tools: &[ToolSpec]) -> String {
    let mut text = String::from("To use a tool, reply with one call and wait for its result.");
    for tool in tools {
        let properties = tool.parameters["properties"].as_object().into_iter().flatten();
        let required = tool.parameters["required"].as_array();
        let arguments: Vec<_> = properties
            .filter(|(name, _)| required.is_none_or(|names| names.contains(&json!(name))))
            .map(|(name, schema)| format!("{}: {}", json!(name), placeholder(schema)))
            .collect();
        text += &format!(
            "\n\n{}\n{}{{{}}}}}{CLOSE}",
            tool.description,
            call_head(tool),
            arguments.join(", ")
        );
    }
    text
}

fn placeholder(schema: &Value) -> &'static str {
    if schema["type"] == "string" { r#""...""# } else { "..." }
}

/// A call up to its arguments.
fn call_head(tool: &ToolSpec) -> String {
    format!(r#"{OPEN}{{"name": {}, "arguments": "#, json!(tool.name))
}

/// A Lark grammar for a reply that is one call to one of `tools`, or else matches the Lark
/// expression `answer`, if there is one.
pub fn grammar(tools: &[ToolSpec], answer: Option<&str>) -> String {
    let mut choices: Vec<_> = answer.map(String::from).into_iter().collect();
    let mut rules = String::new();
    for (index, tool) in tools.iter().enumerate() {
        let mut schema = json!({
            "type": "object",
            "additionalProperties": false,
            // Fixed spacing leaves the model no way to ramble in whitespace.
            "x-guidance": {
                "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
                // A server's schema may ask for what no grammar can enforce.
                "lenient": true, "coerce_one_of": true,
            },
        });
        for (key, value) in tool.parameters.as_object().into_iter().flatten() {
            schema[key] = value.clone();
        }
        let (head, tail) = (json!(call_head(tool)), json!(format!("}}{CLOSE}")));
        choices.push(format!("{head} arguments_{index} {tail}"));
        rules += &format!("arguments_{index}: %json {schema}\n");
    }
    format!("start: {}\n{rules}", choices.join(" | "))
}

/// What a tool gave back, as the next message. It is the user's because many templates know no
/// tool role; Qwen's writes a tool's message in this same way.
pub fn result_message(output: &str) -> Message {
    Message::user(format!("<tool_response>\n{}\n</tool_response>", fence::wrap("", output)))
}

#[cfg(test)]
mod tests;
