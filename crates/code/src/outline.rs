//! The shape of a source file: its signatures, its parts, and the statement around a line.

use std::ops::Range;

use tree_sitter::Node;

use crate::tree::{children, function_body, leading_line, parse};

/// The file with `...` for the body of each function. `None` for a language that we cannot parse.
pub fn signatures(path: &str, text: &str) -> Option<String> {
    let tree = parse(path, text)?;
    let (mut outline, mut copied, mut waiting) = (String::new(), 0, vec![tree.root_node()]);
    while let Some(node) = waiting.pop() {
        match function_body(node) {
            Some(body) => {
                outline.extend([text[copied..body.start_byte()].trim_end(), " ..."]);
                copied = body.end_byte();
            }
            None => waiting.extend(children(node).into_iter().rev()),
        }
    }
    outline.push_str(&text[copied..]);
    Some(outline.split_inclusive('\n').filter(|line| !line.trim().is_empty()).collect())
}

/// Cuts a file into runs of at most `most` lines, counted from 0: one for each definition, and one
/// for each member of a definition that is longer. Blank lines between them belong to none.
pub fn parts(path: &str, text: &str, most: usize) -> Vec<Range<usize>> {
    let lines: Vec<_> = text.lines().collect();
    let mut cuts = vec![0, lines.len()];
    if let Some(tree) = parse(path, text) {
        let mut waiting = vec![tree.root_node()];
        while let Some(parent) = waiting.pop() {
            for node in children(parent) {
                let (first, last) = (node.start_position().row, node.end_position().row);
                if last - first >= most {
                    // What opens a definition stays with its first lines.
                    if parent.child_by_field_name("body") != Some(node) {
                        cuts.push(leading_line(&lines, first));
                    }
                    waiting.push(node);
                } else if last > first
                    && !node.kind().contains("comment")
                    && starts_line(node, &lines)
                {
                    cuts.extend([leading_line(&lines, first), last + 1]);
                }
            }
        }
    }
    runs(&lines, cuts, most)
}

/// The `lines` between each two `cuts`, less blank ones at either end, in runs of at most `most`.
pub(crate) fn runs(lines: &[&str], mut cuts: Vec<usize>, most: usize) -> Vec<Range<usize>> {
    let is_blank = |line: &usize| lines[*line].trim().is_empty();
    cuts.retain(|cut| *cut <= lines.len());
    cuts.sort();
    cuts.dedup();

    let mut parts = Vec::new();
    for pair in cuts.windows(2) {
        let mut rest = pair[0]..pair[1];
        while let Some(start) = rest.clone().find(|line| !is_blank(line)) {
            let end = match start + most {
                limit if limit >= rest.end => rest.end,
                limit => (start + most / 2..limit).rfind(is_blank).unwrap_or(limit),
            };
            let last = (start..end).rfind(|line| !is_blank(line)).unwrap_or(start);
            parts.push(start..last + 1);
            rest.start = end.max(last + 1);
        }
    }
    parts
}

/// The lines of the innermost statement around `line` whose first line `is_wanted`.
pub fn statement_at(
    path: &str,
    text: &str,
    line: usize,
    is_wanted: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    let (tree, lines) = (parse(path, text)?, text.lines().collect::<Vec<_>>());
    let (mut node, mut found) = (tree.root_node(), None);
    let holds = |node: &Node| (node.start_position().row..=node.end_position().row).contains(&line);
    while let Some(child) = children(node).into_iter().rfind(holds) {
        let (first, last) = (child.start_position().row, child.end_position().row);
        // Of nodes that start together the outermost is the statement, unless it is a mere list.
        let is_new = child.start_byte() != node.start_byte() || node.parent().is_none();
        let is_list = |node: Node| ["block", "statement_list"].contains(&node.kind());
        if (is_new || is_list(node))
            && !is_list(child)
            && starts_line(child, &lines)
            && is_wanted(lines[first])
        {
            found = Some(leading_line(&lines, first)..last + 1);
        }
        node = child;
    }
    found
}

fn starts_line(node: Node, lines: &[&str]) -> bool {
    let start = node.start_position();
    lines.get(start.row).is_some_and(|line| line.len() - line.trim_start().len() == start.column)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CLASS: &str = "import os\n\nclass A:\n    size = 1\n\n    # Why.\n    @cache\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n";

    #[test]
    fn signatures_keep_all_but_the_bodies() {
        for (path, text, expected) in [
            (
                "a.py",
                "X = 1\n\nclass A:\n    def f(self):\n        return 1\n",
                "X = 1\nclass A:\n    def f(self): ...\n",
            ),
            ("a.js", "const f = (a) => {\n  go();\n};\n", "const f = (a) => ...;\n"),
            (
                "a.ts",
                "export function f(a: number): void {\n  go();\n}\n",
                "export function f(a: number): void ...\n",
            ),
            (
                "a.rs",
                "impl A {\n    fn f(&self) {\n        go();\n    }\n}\n",
                "impl A {\n    fn f(&self) ...\n}\n",
            ),
            (
                "a.go",
                "package a\nfunc (a A) F() {\n\tgo_()\n}\n",
                "package a\nfunc (a A) F() ...\n",
            ),
            ("a.c", "int f(void) {\n  return 1;\n}\n", "int f(void) ...\n"),
            ("a.sh", "f() {\n  go\n}\n", "f() ...\n"),
        ] {
            assert_eq!(signatures(path, text).unwrap(), expected);
        }
    }

    #[test]
    fn a_long_definition_is_cut_at_its_members() {
        assert_eq!(parts("a.py", CLASS, 20), [0..1, 2..12]);
        assert_eq!(parts("a.py", CLASS, 5), [0..1, 2..4, 5..9, 10..12]);
    }

    #[test]
    fn a_statement_comes_with_its_decorators() {
        let opening = |line: &str| line.trim_start().starts_with("def ");
        assert_eq!(statement_at("a.py", CLASS, 8, opening), Some(5..9));
        assert_eq!(statement_at("a.py", CLASS, 3, opening), None);
    }

    proptest! {
        #![proptest_config(devcrew_common::seeded_proptest!())]

        #[test]
        fn parts_hold_each_line_of_code_once(text in r"(def f\(\):|class A:|    |x = \(|\)|é|# |\n|\n){0,40}", most in 1..6usize) {
            let lines: Vec<_> = text.lines().collect();
            let parts = parts("a.py", &text, most);
            prop_assert!(parts.iter().all(|part| part.len() <= most));
            let is_code = |line: &usize| !lines[*line].trim().is_empty();
            prop_assert!(parts.into_iter().flatten().filter(is_code).eq((0..lines.len()).filter(is_code)));
        }
    }
}
