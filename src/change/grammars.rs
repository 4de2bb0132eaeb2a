//! The Lark grammars that hold an edit to what the project has, and reading replies to them.

use std::collections::BTreeSet;

use devcrew_code::{keywords, words};
use devcrew_engine::chat::fence;
use serde_json::Value;

use super::sources::Location;

/// Of one replacement.
const MAX_REPLACED_LINES: usize = 5;
const MAX_REASON_CHARS: usize = 240;
/// Of one statement that is filled in.
const MAX_INFILL_LINES: usize = 4;

/// A Lark expression for exactly `text`.
pub fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn any_of(expressions: Vec<String>) -> String {
    format!("({})", expressions.join(" | "))
}

/// A regular expression for a line of prose.
fn sentence(most: usize) -> String {
    format!(r"/[^\x00-\x20\x7F][^\x00-\x1F\x7F]{{0,{most}}}/")
}

/// For a plan of up to `most` entries. Each has one of `labels`, which are Lark expressions.
pub fn plan(labels: Vec<String>, most: usize, max_line: usize) -> String {
    // Lark has no repetition of at most none.
    let more =
        if most > 1 { format!(r#" ("\n\n" entry){{0,{}}}"#, most - 1) } else { String::new() };
    format!(
        "start: entry{more}\nentry: \"File: \" LABEL \"\\nChange: \" {}\nLABEL: {}",
        sentence(max_line),
        any_of(labels)
    )
}

/// For a plan with an entry for each of `labels`, in that order.
pub fn plan_of_all(labels: &[String], max_line: usize) -> String {
    let entry = |label| format!(r#""File: " {label} "\nChange: " {}"#, sentence(max_line));
    format!(
        "start: PLAN\nPLAN: {}",
        labels.iter().map(entry).collect::<Vec<_>>().join(r#" "\n\n" "#)
    )
}

/// Each entry's label, and what is to change there.
pub fn read_plan(reply: &str) -> impl Iterator<Item = (&str, &str)> {
    reply.split("\n\n").filter_map(|it| it.strip_prefix("File: ")?.split_once("\nChange: "))
}

/// For a reason, a few lines that `location` has, and what is to take their place.
pub fn replacement(location: &Location) -> String {
    let lines: Vec<_> = location.text.split_inclusive('\n').collect();
    let run_from = |start: usize| {
        let run = lines[start..].iter().take(MAX_REPLACED_LINES).rev();
        run.fold(String::new(), |rest, line| match rest.is_empty() {
            true => literal(line),
            false => format!("{} ({rest})?", literal(line)),
        })
    };
    let starts = (0..lines.len()).filter(|&start| !lines[start].trim().is_empty());
    let opening = fence::opening(&location.fence());
    format!(
        "start: EDIT\nEDIT: \"Why: \" {} {} {} {} /(.|\\n)*/",
        sentence(MAX_REASON_CHARS),
        literal(&format!("\nReplace:\n{opening}")),
        any_of(starts.map(run_from).collect()),
        literal(&format!("```\nWith:\n{opening}")),
    )
}

/// The old lines and the new, once the reply has both whole.
pub fn read_replacement<'a>(reply: &'a str, language: &str) -> Option<(&'a str, &'a str)> {
    let opening = fence::opening(language);
    let (_, rest) = reply.split_once(&format!("\nReplace:\n{opening}"))?;
    let (old, rest) = rest.split_once(&format!("```\nWith:\n{opening}"))?;
    let new = fence::body(language, rest);
    (new.end != fence::FenceEnd::Open).then_some((old, new.text))
}

/// For a few lines of code whose bare names are keywords or words of `file`, which is at `path`.
/// What follows a dot may be a library's, and a short name a new local.
pub fn names_in_scope(path: &str, file: &str) -> String {
    let mut names: BTreeSet<_> = words(file).filter(|it| it.len() > 1).map(literal).collect();
    names.extend(keywords(path).iter().map(|it| literal(it)));
    format!(
        r##"start: CODE
CODE: (/[ \t]*/ (STATEMENT & ~/(#|\/\/|\/\*|`| |\t).*/) "\n"){{1,{MAX_INFILL_LINES}}}
STATEMENT: (NAME? (/[^\w\n"'`]/ | TEXT | MEMBER))* (NAME | /[^\w\n"'`]/ | TEXT | /\.#?\w+/)
MEMBER: /(\.#?|::)\w+[^\w\n"'`]/
TEXT: /"([^"\\\n]|\\.)*"/ | /'([^'\\\n]|\\.)*'/ | /`[^`\n]*`/
NAME: /[a-zA-Z_]|[0-9]\w*/ | {}"##,
        any_of(names.into_iter().collect())
    )
}

#[cfg(test)]
mod tests {
    use devcrew_engine::chat::scripted::check_grammar;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_line_may_use_only_the_bare_names_that_its_file_has() {
        let grammar = names_in_scope("a.py", "def f(total, line): pass");
        for (line, is_allowed) in [
            ("    return total + line.net() * 12\n", true),
            ("    total = [x for x in line if x != 'any word']\n", true),
            ("    return subtotal\n", false),
            ("    # total\n", false),
        ] {
            assert_eq!(check_grammar(&grammar, line, true).is_ok(), is_allowed, "{line}");
        }
    }

    proptest! {
        #![proptest_config(devcrew_common::seeded_proptest!())]

        #[test]
        fn only_lines_that_the_file_has_can_be_replaced(lines in prop::collection::vec(r#"[a"\\é/ ]{0,3}x"#, 1..5)) {
            let text = lines.join("\n") + "\n";
            let grammar = replacement(&Location { path: "a.py".into(), text, ..Location::default() });
            let reply = |old: &str| format!("Why: So.\nReplace:\n```python\n{old}\n```\nWith:\n```python\nnew\n```");
            let last = &lines[lines.len() - 1];
            prop_assert!(check_grammar(&grammar, &reply(last), false).is_ok());
            prop_assert!(check_grammar(&grammar, &reply("other"), false).is_err());
            let (reply, old) = (reply(last), format!("{last}\n"));
            prop_assert_eq!(read_replacement(&reply, "python"), Some((&*old, "new\n")));
        }
    }
}
