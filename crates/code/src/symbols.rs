//! What one parse tells of a file: its definitions, where it is prose, and where it is malformed.

use std::ops::Range;

use tree_sitter::Node;

use crate::tree::{children, descendants, function_body, is_rust_test, leading_line, parse, words};

#[derive(Debug, Default)]
pub struct FileSymbols {
    /// In order, less those inside functions.
    pub definitions: Vec<Definition>,
    /// The bytes of comments and strings, in order.
    pub prose: Vec<Range<usize>>,
    /// The lines, counted from 0, that the grammar could not make sense of.
    pub errors: Vec<usize>,
}

#[derive(Debug)]
pub struct Definition {
    /// One, but for an import, which has every word in it. A test that is no function has its title.
    pub names: Vec<String>,
    pub kind: DefinitionKind,
    /// The class, type or inline module that it is a member of.
    pub owner: Option<String>,
    /// Whether it is a test, or in a module that is compiled only for tests.
    pub is_for_tests: bool,
    /// Whether the name is defined elsewhere, as that of an `impl` or of a `require` is.
    pub is_reference: bool,
    pub lines: Range<usize>,
    /// Its docstring, or the comments above it without their marks.
    pub documentation: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionKind {
    Function,
    /// One case, by the conventions of its language's runners.
    Test,
    /// Also a class, an `impl` or an inline module.
    Type,
    Value,
    Import,
}

impl DefinitionKind {
    pub fn is_function(self) -> bool {
        matches!(self, Self::Function | Self::Test)
    }
}

/// What a node stands in.
#[derive(Clone, Default)]
struct Scope {
    owner: Option<String>,
    is_for_tests: bool,
    /// In a function with no name, which may be all of a module or a group of tests.
    is_in_callback: bool,
    is_local: bool,
}

impl FileSymbols {
    /// `None` for a language that we cannot parse.
    pub fn of(path: &str, text: &str) -> Option<Self> {
        let (tree, lines) = (parse(path, text)?, text.lines().collect::<Vec<_>>());
        let mut survey = Self::default();
        if let Some(documentation) = docstring(tree.root_node(), text) {
            survey.definitions.push(Definition {
                names: Vec::new(),
                kind: DefinitionKind::Value,
                owner: None,
                is_for_tests: false,
                is_reference: false,
                lines: 0..lines.len(),
                documentation,
            });
        }
        let mut waiting = vec![(tree.root_node(), Scope::default())];
        while let Some((node, mut scope)) = waiting.pop() {
            if node.is_error() || node.is_missing() {
                survey.errors.push(node.start_position().row.min(lines.len().saturating_sub(1)));
            }
            if is_prose(node) {
                survey.prose.push(node.byte_range());
                continue;
            }
            match scope.definition(node, text, &lines) {
                Some(definition) => {
                    match definition.kind {
                        DefinitionKind::Type => scope.owner = definition.names.first().cloned(),
                        DefinitionKind::Value => {}
                        _ => scope.is_local = true,
                    }
                    scope.is_for_tests = definition.is_for_tests;
                    survey.definitions.push(definition);
                }
                None => scope.is_in_callback |= is_any(node, &["function", "method", "func_"]),
            }
            let all: Vec<_> = node.children(&mut node.walk()).collect();
            waiting.extend(all.into_iter().rev().map(|child| (child, scope.clone())));
        }
        Some(survey)
    }

    /// Those called `name` that are no imports.
    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        self.own().filter(move |it| it.names[0] == name)
    }

    /// All that have a name and are no imports.
    pub fn own(&self) -> impl Iterator<Item = &Definition> {
        let is_own = |it: &&Definition| it.kind != DefinitionKind::Import && !it.names.is_empty();
        self.definitions.iter().filter(is_own)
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

impl Scope {
    fn definition(&self, node: Node, text: &str, lines: &[&str]) -> Option<Definition> {
        if self.is_local || !node.is_named() {
            return None;
        }
        let (names, kind) = imported(node, text).or_else(|| defined(node, text))?;
        if self.is_in_callback && kind == DefinitionKind::Value {
            return None;
        }
        let (first, last) = (node.start_position().row, node.end_position().row);
        let above = || lines[leading_line(lines, first)..first].iter().map(without_mark).collect();
        let receiver = node
            .child_by_field_name("receiver")
            .and_then(|receiver| descendants(receiver).find(|it| it.kind() == "type_identifier"));
        Some(Definition {
            names,
            kind,
            owner: receiver.map(|it| text[it.byte_range()].into()).or(self.owner.clone()),
            is_for_tests: self.is_for_tests || is_rust_test(node, text),
            is_reference: node.kind() == "impl_item"
                || node
                    .child_by_field_name("value")
                    .is_some_and(|it| text[it.byte_range()].starts_with("require(")),
            lines: first..(last + 1).min(lines.len()),
            documentation: (node.child_by_field_name("body"))
                .and_then(|body| docstring(body, text))
                .unwrap_or_else(above),
        })
    }
}

fn is_any(node: Node, parts: &[&str]) -> bool {
    parts.iter().any(|part| node.kind().contains(part))
}

/// A comment or a literal of text.
pub(crate) fn is_prose(node: Node) -> bool {
    node.is_named() && is_any(node, &["comment", "string", "char_", "rune_", "regex", "heredoc"])
}

fn imported(node: Node, text: &str) -> Option<(Vec<String>, DefinitionKind)> {
    // Go lists its imports one by one.
    let is_list = node.kind().ends_with("_list") || node.kind() == "import_declaration";
    if is_list || !is_any(node, &["import", "use_declaration"]) {
        return None;
    }
    let is_name = |word: &&str| !["import", "from", "use", "as", "pub", "std"].contains(word);
    let names: Vec<_> = words(&text[node.byte_range()]).filter(is_name).map(Into::into).collect();
    (!names.is_empty()).then_some((names, DefinitionKind::Import))
}

fn defined(node: Node, text: &str) -> Option<(Vec<String>, DefinitionKind)> {
    let field = |name| node.child_by_field_name(name);
    if node.kind() == "call_expression" {
        let callee = words(&text[field("function")?.byte_range()]).next()?;
        let title = field("arguments")?.named_child(0).filter(|it| it.kind() == "string")?;
        let title = text[title.byte_range()].trim_matches(['"', '\'']);
        let is_test =
            ["it", "test"].contains(&callee) && field("arguments")?.named_child_count() > 1;
        return is_test.then(|| (vec![title.into()], DefinitionKind::Test));
    }
    let defines = [
        "definition",
        "declaration",
        "declarator",
        "_item",
        "_spec",
        "assignment",
        "preproc_def",
        "_signature",
        "enum_variant",
        "method_elem",
    ];
    if !is_any(node, &defines) || is_any(node, &["parameter"]) {
        return None;
    }
    let name = ["name", "declarator", "left", "type"].into_iter().find_map(field)?;
    let mut words = words(&text[name.byte_range()]);
    // JavaScript assigns functions to members.
    let name = if node.kind() == "assignment_expression" { words.last() } else { words.next() }?;
    let value = field("value").or(field("right")).unwrap_or(node);
    let kind = if function_body(value).is_some() {
        let is_test = match node.kind() {
            "function_item" => is_rust_test(node, text),
            "function_definition" => name.starts_with("test"),
            _ => name.starts_with("Test"),
        };
        if is_test { DefinitionKind::Test } else { DefinitionKind::Function }
    } else if field("body").is_some() || is_any(node, &["type_spec", "type_alias", "type_item"]) {
        DefinitionKind::Type
    } else {
        DefinitionKind::Value
    };
    Some((vec![name.into()], kind))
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
