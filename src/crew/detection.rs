//! Which language a requirement asks for.

use anyhow::{Result, bail};
use devcrew_common::text::regex;

use crate::verify::Language;

/// Languages that people ask for and the crew cannot check.
const FOREIGN: &str = r"C\+\+|C#|Swift|(?i:java|ruby|php|perl|kotlin)";

/// Ways to ask for the language `{}`, the plainest first.
const PORT: &str = r"\b(?i:port|translate|rewrite)\b[^\n]*\b(?i:to|into|in)\s+(?:{})";
const WORK: &str = r"(?:^|\s)(?:{})\s+(?i:cli|command.line|program|script|app|application|library|module|function|class|server|service|tool|crate|package|project|rest|api|http|web)\b";
const IN: &str = r"\b(?i:in|using)\s+(?:{})";
/// Follows a name that is not the start of another, as in "in Rust files".
const END: &str = r"(?:[,;:]|\.?(?:\n|$)|\.\s|\s+(?:that|which|to|for|with|and|using)\b)";
const CELSIUS: &str = r"(?:degrees|temperatures?) in C\b|\bin C(?:,| and| or| to) [FK]\b";

pub fn language_of(text: &str) -> Result<&'static Language> {
    Ok(language_in(text)?.unwrap_or(&Language::all()[0]))
}

/// `None` if it asks for none.
pub fn language_in(text: &str) -> Result<Option<&'static Language>> {
    let text = &*regex(CELSIUS).replace_all(text, "");
    let place =
        |way: &str, name: &str| regex(&way.replace("{}", name)).find(text).map(|it| it.end());
    let first = |way: &str| {
        let asked = Language::all().iter().filter_map(|it| Some((place(way, &it.called)?, it)));
        asked.min_by_key(|(at, _)| *at).map(|(_, language)| language)
    };
    let (port, within) = (format!("{PORT}{END}"), format!("{IN}{END}"));
    let named = || Language::all().iter().find(|language| language.named_by.is_match(text));
    if let Some(language) =
        first(&port).or_else(|| first(WORK)).or_else(named).or_else(|| first(&within))
    {
        return Ok(Some(language));
    }
    if [&port, WORK, &within].iter().any(|way| place(way, FOREIGN).is_some()) {
        let known: Vec<_> = Language::all().iter().map(|it| it.name.as_str()).collect();
        bail!(
            "the requirement seems to ask for a language that the crew cannot check; name one of \
             these in it: {}",
            known.join(", ")
        );
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_language_follows_the_requirement() {
        for (text, name) in [
            ("A calculator", "Python"),
            ("A linked list with a Node class that reads JSON", "Python"),
            ("A JavaScript minifier in Python", "Python"),
            ("Count the lines in Rust files", "Python"),
            ("Build a Go game", "Python"),
            ("Run a shell command and time it", "Python"),
            ("Port my C program to Python", "Python"),
            ("Port my Python script to Go.", "Go"),
            ("A converter for degrees in C and F", "Python"),
            ("A Python highlighter for code written in Rust.", "Python"),
            ("A Node.js to-do list", "JavaScript"),
            ("A to-do list in\u{a0}Node", "JavaScript"),
            ("write SLUG.JS", "JavaScript"),
            ("A queue for Node.js, in TypeScript", "TypeScript"),
            ("A\u{a0}Rust\u{a0}CLI that counts the lines of main.py", "Rust"),
            ("A web server in Go.", "Go"),
            ("a C program that sorts", "C"),
            ("A shell script that renames photos", "Shell"),
        ] {
            assert_eq!(language_of(text).unwrap().name, name, "{text}");
        }
        for text in ["a C++ program", "A server in\nJava"] {
            assert!(language_of(text).unwrap_err().to_string().contains("cannot check"));
        }
    }
}
