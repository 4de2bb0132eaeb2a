//! What looks like an example and was not read as one, so that the summary can say so.

use std::sync::LazyLock;

use devcrew_common::text::regex;
use regex::Regex;

use super::calls::{CallExample, states_answer};
use super::commands::quoted_commands;
use super::literal::Literal;
use super::{CommandExample, plain};

const NOT_READ: &str = "it is not of the form `f(1) returns 2`, with literals and a plain function";
/// The text after an example that is quoted with it.
const MAX_RESULT_CHARS: usize = 60;

static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"[A-Za-z_][\w.]+(\([^()\n]*\))?\(?"));
/// A value soon after a command, in whatever language the sentence is.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^(?:[ \t]+[^\s.,;`"\d]+){1,4}:?[ \t]+(?:["\d]|`[^`\s]+(?: [^`\s]+)?`)"#)
});

/// An entry of the list of examples that were not checked.
pub fn unchecked(example: &str, reason: &str) -> String {
    format!("`{example}`: {reason}")
}

/// The examples in `text` that are neither among `calls` nor held to a result among `commands`.
pub fn unread(text: &str, calls: &[CallExample], commands: &[CommandExample]) -> Vec<String> {
    let (text, mut found) = (plain(text), Vec::new());
    let typed: Vec<_> = quoted_commands(&text).collect();
    for (line, rest, expected) in &typed {
        let run = commands.iter().find(|command| command.typed == *line);
        match run {
            Some(run)
                if !run.expected.is_stated() && (expected.is_stated() || RESULT.is_match(rest)) =>
            {
                found.push(unchecked(line, "it is run, but its output is not compared"));
            }
            None if expected.is_stated() && line.contains([' ', '/']) && !line.ends_with(')') => {
                found.push(unchecked(line, "it starts no file of the project"));
            }
            _ => {}
        }
    }

    for (index, block) in text.split("```").enumerate() {
        let is_prose = index % 2 == 0;
        for line in block.lines().filter(|line| !line.trim_start().starts_with(">>>")) {
            for call in CALL.captures_iter(line) {
                let Some((code, rest)) = read_call(line, &call) else { continue };
                let has_values = || {
                    Literal::read(&code[code.find('(').unwrap_or(0)..])
                        .is_some_and(|it| !it.0.items.is_empty())
                };
                let is_example = states_answer(rest) || is_prose && has_values();
                let is_run = calls.iter().any(|it| it.code.contains(code))
                    || typed.iter().any(|it| {
                        it.0.contains(code) && commands.iter().any(|run| run.typed == it.0)
                    });
                if is_example && !is_run {
                    let result: String = rest.chars().take(MAX_RESULT_CHARS).collect();
                    let result = result.split(". ").next().unwrap_or_default().replace('`', "");
                    found.push(unchecked(
                        &format!("{code}{}", result.trim_end_matches(['.', ' '])),
                        NOT_READ,
                    ));
                }
            }
        }
    }
    found.dedup();
    found
}

/// A call that starts at `found`, and the rest of its line.
fn read_call<'a>(line: &'a str, found: &regex::Captures) -> Option<(&'a str, &'a str)> {
    let whole = found.get_match();
    let open = whole.start() + whole.as_str().find('(')?;
    let end = match Literal::read(&line[open..]) {
        Some((arguments, _)) => open + arguments.text.len(),
        None => found.get(1)?.end(),
    };
    Some((&line[whole.start()..end], &line[end..]))
}
