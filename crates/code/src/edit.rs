//! Edits that follow the syntax tree.

use std::cmp::Reverse;
use std::ops::Range;

use similar::TextDiff;
use tree_sitter::Node;

use crate::tree::{children, function_body, is_rust_test, parse};

/// Replacements of byte ranges in one text.
#[derive(Default)]
pub(crate) struct Splices(Vec<(Range<usize>, String)>);

impl Splices {
    pub fn replace(&mut self, bytes: Range<usize>, text: impl Into<String>) {
        self.0.push((bytes, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// Of two that overlap, the one that starts first counts. Insertions at one place keep their order.
    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(bytes, _)| (bytes.start, !bytes.is_empty(), Reverse(bytes.end)));
        let (mut edited, mut copied) = (String::new(), 0);
        for (bytes, new) in &self.0 {
            if bytes.start >= copied {
                edited.extend([&text[copied..bytes.start], new]);
                copied = bytes.end;
            } else if new.is_empty() {
                copied = copied.max(bytes.end);
            }
        }
        edited + &text[copied..]
    }
}

/// `text` with `statement` at the start of each function, or of each that differs from `old`, but for
/// Rust's tests. `None` if it has no such function.
pub fn prefix_functions(
    path: &str,
    text: &str,
    old: Option<&str>,
    statement: &str,
) -> Option<String> {
    let changed = old.map(|old| changed_lines(old, text));
    let is_wanted = |node: Node| {
        let (first, last) = (node.start_position().row, node.end_position().row);
        let is_touched = |it: &Range<usize>| it.start <= last && first < it.end;
        !is_rust_test(node, text) && changed.as_ref().is_none_or(|all| all.iter().any(is_touched))
    };
    prefix(path, text, is_wanted, |_| statement.into())
}

/// `text` with a `statement` at the start of each function, made from the line on which that begins.
pub fn trace_functions(
    path: &str,
    text: &str,
    statement: impl Fn(usize) -> String,
) -> Option<String> {
    // Rust's `const fn` may call nothing that traces.
    let is_constant = |node: Node| {
        let modifiers = children(node).into_iter().find(|it| it.kind() == "function_modifiers");
        modifiers.is_some_and(|it| text[it.byte_range()].contains("const"))
    };
    prefix(path, text, |node| !is_constant(node), statement)
}

fn prefix(
    path: &str,
    text: &str,
    is_wanted: impl Fn(Node) -> bool,
    statement: impl Fn(usize) -> String,
) -> Option<String> {
    let tree = parse(path, text)?;
    let (mut splices, mut waiting) = (Splices::default(), vec![tree.root_node()]);
    while let Some(node) = waiting.pop() {
        match function_body(node) {
            _ if !is_wanted(node) => {}
            Some(body) => {
                let insertions = insertions_into(body, text, &statement(node.start_position().row));
                insertions.into_iter().for_each(|(at, code)| splices.insert(at, code));
                // A module may be one function around all the others, and an arrow's body another.
                waiting.push(body);
            }
            None => waiting.extend(children(node)),
        }
    }
    (!splices.0.is_empty()).then(|| splices.apply(text))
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
