//! JSON as models write it. Nothing here completes a value that was cut off.

use serde_json::Value;

const TRIPLE_QUOTE: &str = r#"""""#;

pub enum Scan<'a> {
    /// The brackets close. `value` is `None` if what is between them is not JSON.
    Whole { value: Option<Value>, rest: &'a str },
    /// The text ends first.
    CutOff,
}

/// Reads the object or array that `text` starts with. Its strings may hold raw newlines and tabs,
/// or stand in triple quotes.
pub fn scan(text: &str) -> Scan<'_> {
    let mut strict = String::new();
    let mut depth = 0_usize;
    let mut rest = text;
    while let Some(at) = rest.find(['"', '{', '}', '[', ']']) {
        strict += &rest[..at];
        rest = &rest[at..];
        let (mark, after) = rest.split_at(1);
        if mark == "\"" {
            let string = match rest.strip_prefix(TRIPLE_QUOTE) {
                Some(content) => triple_quoted(content, &mut strict),
                None => quoted(after, &mut strict),
            };
            let Some(after) = string else { break };
            rest = after;
            continue;
        }
        strict += mark;
        rest = after;
        depth = if matches!(mark, "{" | "[") { depth + 1 } else { depth - 1 };
        if depth == 0 {
            return Scan::Whole { value: serde_json::from_str(&strict).ok(), rest };
        }
    }
    Scan::CutOff
}

/// Copies the string whose content starts `text` to `strict`, and returns what follows it.
fn quoted<'a>(text: &'a str, strict: &mut String) -> Option<&'a str> {
    strict.push('"');
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => {
                strict.push('"');
                return Some(characters.as_str());
            }
            '\\' => strict.extend(['\\', characters.next()?]),
            control @ ..' ' => *strict += &format!("\\u{:04x}", u32::from(control)),
            other => strict.push(other),
        }
    }
}

/// Like [`quoted`]. The content is taken as it stands, and may hold docstrings of its own.
fn triple_quoted<'a>(text: &'a str, strict: &mut String) -> Option<&'a str> {
    let (end, rest) = text.match_indices('"').find_map(|(at, _)| {
        let rest = text[at..].strip_prefix(TRIPLE_QUOTE)?;
        rest.trim_start().starts_with([',', '}']).then_some((at, rest))
    })?;
    *strict += &Value::from(&text[..end]).to_string();
    Some(rest)
}
