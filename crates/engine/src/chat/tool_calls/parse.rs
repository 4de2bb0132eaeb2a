//! Finding the calls in a reply, in whatever wrapper the model chose.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;
use serde_json::Value;

use super::lenient_json::{Scan, scan};
use crate::chat::fence::{Fence, FenceEnd};
use crate::chat::{ToolCall, ToolSpec};

/// The names that models give to the tag around a call.
const TAG: &str = "(?i:tools?|(?:tool|function)[_-]?calls?|function|response|json|xml)";

static INVENTED_RESULT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)[<\[](tool|function)[_-]?(response|result|output)s?[>\]]|^\s*observation:")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("the tool call is cut off")]
    Truncated,
    #[error("the tool call is not valid JSON with a name and arguments")]
    Malformed,
}

/// The calls to `tools` in `reply`, up to any result that the model made up.
///
/// JSON is a call only where it stands on its own lines or in a tag, outside code of another
/// language. If any call is faulty, none is returned.
pub fn parse(reply: &str, tools: &[ToolSpec]) -> Result<Vec<ToolCall>, CallError> {
    let mut calls = Vec::new();
    let mut rest = reply;
    let mut patient = true;
    while !rest.is_empty() {
        let (line, after) = split_line(rest);
        let start = json_start(line, after);
        if INVENTED_RESULT.is_match(&line[..start.map_or(line.len(), |(at, _)| at)]) {
            break;
        }
        rest = if let Some(fence) = Fence::parse(line).filter(|fence| !may_hold_calls(fence)) {
            let body = fence.body(after, patient);
            // Searching to the end of the reply only once keeps the time linear.
            patient &= body.end != FenceEnd::Likely;
            &after[body.text.len()..]
        } else if let Some((at, tag_name)) = start {
            read_values(&rest[at..], tag_name, tools, &mut calls)?
        } else {
            after
        };
    }
    Ok(calls)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_at(text.find('\n').map_or(text.len(), |at| at + 1))
}

fn may_hold_calls(fence: &Fence) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{TAG}?$")));
    LABEL.is_match(fence.language)
}

/// Where JSON that could be a call starts, counted from the start of `line`, and the tool that its
/// tag names. Only after such a tag can that be on the next line.
fn json_start<'a>(line: &'a str, after: &str) -> Option<(usize, Option<&'a str>)> {
    static NAMING_TAG: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"<(?:function|tool)(?: +name)?="?([\w.-]+)"?>\s*(\{|$)"#));
    static START: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r#"(?:^|[<\[]{TAG}[>\]])\s*(\[?\{{+\s*(?:"|$)|\[\s*$)"#)));
    let start = START.captures(line).and_then(|found| Some(found.get(1)?.start()));
    // A tag further on is inside that JSON, and so mere text.
    let tag =
        NAMING_TAG.captures(line).filter(|it| start.is_none_or(|at| it.get_match().start() < at));
    let Some(tag) = tag else { return start.map(|at| (at, None)) };
    let (name, brace) = (tag.get(1)?.as_str(), tag.get(2)?);
    let follows = !brace.is_empty() || after.trim_start().starts_with('{');
    follows.then_some((brace.start(), Some(name)))
}

/// Adds the calls in the JSON values that start `text` and share a line, and returns what follows.
fn read_values<'a>(
    mut text: &'a str,
    tag_name: Option<&str>,
    tools: &[ToolSpec],
    calls: &mut Vec<ToolCall>,
) -> Result<&'a str, CallError> {
    // Surplus braces, commas, and tags, which may be broken.
    static WRAPPING: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"^(?:[ \t\r}},;`]|[<\[]/[\w-]*[>\]]?|[<\[]{TAG}[>\]])*")));
    let is_known = |name: &str| tools.iter().any(|tool| tool.name == name);
    let fail_if_call = |json: &str, error| {
        let is_call = tag_name.or_else(|| stated_name(json)).is_some_and(is_known);
        if is_call { Err(error) } else { Ok(()) }
    };
    let earlier = calls.len();
    loop {
        text = text.trim_start();
        // Some templates show the call in doubled braces.
        text = text.strip_prefix('{').filter(|inner| inner.starts_with('{')).unwrap_or(text);
        let Scan::Whole { value, rest } = scan(text) else {
            return fail_if_call(text, CallError::Truncated).map(|()| "");
        };
        let objects = match value {
            Some(Value::Array(items)) => items,
            Some(object) => vec![object],
            None => fail_if_call(&text[..text.len() - rest.len()], CallError::Malformed)
                .map(|()| Vec::new())?,
        };
        for object in objects {
            let (name, arguments) = match tag_name {
                Some(name) => (name, &object),
                None => name_and_arguments(&object),
            };
            if is_known(name) {
                calls.push(call(name, arguments).ok_or(CallError::Malformed)?);
            }
        }

        text = &rest[WRAPPING.find(rest).map_or(0, |wrapping| wrapping.end())..];
        if !text.starts_with('{') {
            break;
        }
    }
    let (same_line, after) = split_line(text);
    if INVENTED_RESULT.is_match(same_line) {
        return Ok("");
    }
    if !same_line.trim().is_empty() && !same_line.starts_with('<') {
        // The sentence goes on, so it only quoted the JSON.
        calls.truncate(earlier);
    }
    Ok(after)
}

/// The name in JSON that cannot be parsed.
fn stated_name(json: &str) -> Option<&str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r#""name"\s*:\s*"([^"]*)""#));
    Some(NAME.captures(json)?.get(1)?.as_str())
}

fn name_and_arguments(object: &Value) -> (&str, &Value) {
    let object = object.get("function").filter(|inner| inner.is_object()).unwrap_or(object);
    let arguments = object.get("parameters").unwrap_or(&object["arguments"]);
    (object["name"].as_str().unwrap_or(""), arguments)
}

fn call(name: &str, arguments: &Value) -> Option<ToolCall> {
    let arguments = match arguments {
        // OpenAI's protocol, which models imitate, puts the arguments in a string.
        Value::String(json) => serde_json::from_str(json).ok()?,
        other => other.as_object()?.clone(),
    };
    Some(ToolCall { name: name.into(), arguments })
}
