//! Edits that follow the syntax tree.

use std::ops::Range;

use similar::TextDiff;
use tree_sitter::Node;

use crate::tree::{children, parse};

/// `text` with `statement` at the start of each function, or of each that differs from `old`. `None`
/// if it has no such function.
pub fn prefix_functions(
    path: &str,
    text: &str,
    old: Option<&str>,
    statement: &str,
) -> Option<String> {
    let tree = parse(path, text)?;
    let changed = old.map(|old| changed_lines(old, text));
    let is_changed = |node: Node| {
        let (first, last) = (node.start_position().row, node.end_position().row);
        changed.as_ref().is_none_or(|all| all.iter().any(|it| it.start <= last && first < it.end))
    };
    let (mut insertions, mut waiting) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = waiting.pop() {
        let is_function = ["function", "method"].iter().any(|word| node.kind().contains(word));
        match node.child_by_field_name("body").filter(|_| is_function) {
            _ if is_rust_test(node, text) || !is_changed(node) => {}
            Some(body) => {
                insertions.extend(insertions_into(body, text, statement));
                // A module may be one function around all the others.
                waiting.extend(children(body));
            }
            None => waiting.extend(children(node)),
        }
    }
    insertions.sort_by_key(|(at, _)| *at);
    let (mut edited, mut copied) = (String::new(), 0);
    for (at, code) in &insertions {
        edited.extend([&text[copied..*at], code]);
        copied = *at;
    }
    (!insertions.is_empty()).then(|| edited + &text[copied..])
}

/// Of `new`, counted from 0. A removal counts for the lines on both sides of it.
fn changed_lines(old: &str, new: &str) -> Vec<Range<usize>> {
    let diff = TextDiff::from_lines(old, new);
    let changes = diff.ops().iter().filter(|it| it.tag() != similar::DiffTag::Equal);
    let widened =
        |it: Range<usize>| if it.is_empty() { it.start.saturating_sub(1)..it.end + 1 } else { it };
    changes.map(|it| widened(it.new_range())).collect()
}

fn insertions_into(body: Node, text: &str, statement: &str) -> Vec<(usize, String)> {
    let start = body.start_byte();
    let before = &text[text[..start].rfind('\n').map_or(0, |at| at + 1)..start];
    match body.child(0).map(|first| first.kind()) {
        Some("{") => vec![(start + 1, format!(" {statement}; "))],
        _ if body.kind() == "block" && before.trim().is_empty() => {
            vec![(start, format!("{statement}\n{before}"))]
        }
        _ if body.kind() == "block" => vec![(start, format!("{statement}; "))],
        // A shell function in parentheses.
        _ if body.kind() == "subshell" => vec![(start + 1, format!(" {statement}; "))],
        // An arrow function's expression.
        _ => vec![(start, format!("({statement}, ")), (body.end_byte(), ")".into())],
    }
}

/// An item under `#[test]` or `#[cfg(test)]`.
fn is_rust_test(node: Node, text: &str) -> bool {
    let earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let is_item = ["function_item", "mod_item"].contains(&node.kind());
    is_item
        && earlier.take_while(|it| it.kind() == "attribute_item").any(|attribute| {
            let attribute = &text[attribute.byte_range()];
            attribute.ends_with("test]") || attribute.contains("cfg(test")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(path: &str, text: &str, old: Option<&str>) -> Option<String> {
        prefix_functions(path, text, old, "!")
    }

    #[test]
    fn every_form_of_function_gets_the_statement() {
        for (path, text, expected) in [
            ("a.py", "def f():\n    return 1\n", "def f():\n    !\n    return 1\n"),
            ("a.py", "def f(): return {}\n", "def f(): !; return {}\n"),
            ("a.py", "def f():\n    {}\n", "def f():\n    !\n    {}\n"),
            ("a.js", "f = (a) => a + 1;", "f = (a) => (!, a + 1);"),
            ("a.ts", "class A { f(): void {} }", "class A { f(): void { !; } }"),
            ("a.rs", "fn f() {}\n#[test]\nfn g() {}", "fn f() { !; }\n#[test]\nfn g() {}"),
            ("a.go", "package a\nfunc f() {}\n", "package a\nfunc f() { !; }\n"),
            ("a.c", "void f(void) {}", "void f(void) { !; }"),
            ("a.sh", "f() { :; }", "f() { !;  :; }"),
        ] {
            assert_eq!(edited(path, text, None).unwrap(), expected);
        }
    }

    #[test]
    fn only_the_functions_that_a_change_touches_get_it() {
        let (old, new) = ("X = 1\ndef f(): 1\ndef g(): 2\n", "X = 1\ndef f(): 1\ndef g(): 3\n");
        assert_eq!(edited("a.py", new, Some(old)).unwrap(), "X = 1\ndef f(): 1\ndef g(): !; 3\n");
        assert_eq!(edited("a.py", &old.replace("X = 1", "X = 2"), Some(old)), None);
    }
}
