//! What one parse tells of a file: its definitions, where it is prose, and where it is malformed.

use std::ops::Range;

use tree_sitter::Node;

use crate::tree::{children, leading_line, parse};

#[derive(Debug, Default)]
pub struct FileSymbols {
    /// In order, less those inside functions.
    pub definitions: Vec<Definition>,
    /// The bytes of comments and strings, in order.
    pub prose: Vec<Range<usize>>,
    /// The lines, counted from 0, that the grammar could not make sense of.
    pub errors: Vec<usize>,
}

/// A function, a type, a constant or an import.
#[derive(Debug)]
pub struct Definition {
    pub names: Vec<String>,
    pub lines: Range<usize>,
    /// Its docstring, or the comments above it without their marks.
    pub documentation: String,
}

impl FileSymbols {
    /// `None` for a language that we cannot parse.
    pub fn of(path: &str, text: &str) -> Option<Self> {
        let (tree, lines) = (parse(path, text)?, text.lines().collect::<Vec<_>>());
        let mut survey = Self::default();
        if let Some(documentation) = docstring(tree.root_node(), text) {
            let (names, lines) = (Vec::new(), 0..lines.len());
            survey.definitions.push(Definition { names, lines, documentation });
        }
        let mut waiting = vec![(tree.root_node(), false)];
        while let Some((node, is_local)) = waiting.pop() {
            let (first, last) = (node.start_position().row, node.end_position().row);
            let is_any = |words: &[&str]| words.iter().any(|word| node.kind().contains(word));
            if node.is_error() || node.is_missing() {
                survey.errors.push(first.min(lines.len().saturating_sub(1)));
            }
            if node.is_named()
                && is_any(&["comment", "string", "char_", "rune_", "regex", "heredoc"])
            {
                survey.prose.push(node.byte_range());
                continue;
            }
            let names = if is_local || !node.is_named() { Vec::new() } else { names(node, text) };
            let is_import = !names.is_empty() && is_any(&IMPORTS);
            if !names.is_empty() {
                let body = node.child_by_field_name("body");
                let above = || lines[leading_line(&lines, first)..first].iter().map(without_mark);
                let documentation = body.and_then(|body| docstring(body, text));
                survey.definitions.push(Definition {
                    names,
                    lines: first..(last + 1).min(lines.len()),
                    documentation: documentation.unwrap_or_else(|| above().collect()),
                });
            }
            let is_local = is_local || is_import || is_any(&["function", "method"]);
            let all: Vec<_> = node.children(&mut node.walk()).collect();
            waiting.extend(all.into_iter().rev().map(|child| (child, is_local)));
        }
        Some(survey)
    }

    /// The bytes within `span` that are not prose.
    pub fn code_in(&self, span: Range<usize>) -> Vec<Range<usize>> {
        let first = self.prose.partition_point(|it| it.end <= span.start);
        let (mut code, mut start) = (Vec::new(), span.start);
        for prose in self.prose[first..].iter().take_while(|it| it.start < span.end) {
            code.push(start..prose.start);
            start = prose.end;
        }
        code.push(start..span.end);
        code.retain(|it| !it.is_empty());
        code
    }

    /// The definitions that hold `line`, the outermost first.
    pub fn around(&self, line: usize) -> impl DoubleEndedIterator<Item = &Definition> {
        self.definitions.iter().filter(move |it| it.lines.contains(&line) && !it.names.is_empty())
    }
}

const IMPORTS: [&str; 2] = ["import", "use_declaration"];

fn names(node: Node, text: &str) -> Vec<String> {
    let kind = node.kind();
    let words = |node: Node| {
        let words = text[node.byte_range()].split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_name =
            |word: &&str| !["", "import", "from", "use", "as", "pub", "std"].contains(word);
        words.filter(is_name).map(String::from).collect::<Vec<_>>()
    };
    if IMPORTS.iter().any(|word| kind.contains(word)) {
        // Go lists its imports one by one.
        return if kind.ends_with("_list") || kind == "import_declaration" {
            Vec::new()
        } else {
            words(node)
        };
    }
    let defines =
        ["definition", "declaration", "declarator", "_item", "_spec", "assignment", "preproc_def"];
    let fields = ["name", "declarator", "left", "type"];
    let name = fields.iter().find_map(|field| node.child_by_field_name(field));
    let name = name.filter(|_| defines.iter().any(|word| kind.contains(word)));
    name.map(words).unwrap_or_default().into_iter().take(1).collect()
}

/// The string with which a body of Python begins, as its reader sees it.
fn docstring(body: Node, text: &str) -> Option<String> {
    let first = children(body).into_iter().find(|node| node.kind() != "comment")?;
    let string =
        first.named_child(0).filter(|_| first.kind() == "expression_statement").unwrap_or(first);
    let inside = children(string).into_iter().find(|node| node.kind() == "string_content")?;
    let (is_raw, inside) =
        (text[string.byte_range()].starts_with(['r', 'R']), &text[inside.byte_range()]);
    Some(if is_raw { inside.into() } else { inside.replace(r"\\", r"\") })
}

fn without_mark(line: &&str) -> String {
    format!("{}\n", line.trim().trim_end_matches("*/").trim_start_matches(['#', '/', '*']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_definitions_and_their_documentation() {
        for (path, text) in [
            ("a.py", "from x import y\ndef f(a):\n    \"\"\" Doc.\"\"\"\n    b = 1\n"),
            ("a.js", "import y from 'x';\n/** Doc. */\nconst f = (a) => { const b = 1; };\n"),
            ("a.ts", "import y from 'x';\n// Doc.\nexport function f(a: string) { let b; }\n"),
            ("a.rs", "use x::y;\n/// Doc.\nfn f(a: u8) { const b: u8 = 1; }\n"),
            ("a.go", "package p\nimport \"y\"\n// Doc.\nfunc f(a int) { var b int }\n"),
            ("a.c", "#define y 1\n/* Doc. */\nint f(int a) { int b; }\n"),
            ("a.sh", "y=1\n# Doc.\nf() { b=1; }\n"),
        ] {
            let FileSymbols { definitions, errors, .. } = FileSymbols::of(path, text).unwrap();
            let [first, second] = &definitions[..] else { panic!("{path}: {definitions:?}") };
            assert!(first.names.contains(&"y".into()) && errors.is_empty(), "{path}");
            assert_eq!((&*second.names[0], second.documentation.trim()), ("f", "Doc."), "{path}");
        }
    }

    #[test]
    fn code_is_told_from_comments_and_strings() {
        let text = "a = 'x' + b  # y\n";
        let code = FileSymbols::of("a.py", text).unwrap().code_in(5..text.len());
        assert_eq!(code.into_iter().map(|span| &text[span]).collect::<Vec<_>>(), [" + b  ", "\n"]);
    }
}
