//! Syntax trees, by a file's extension.

use std::ops::Range;

use tree_sitter::{Language, Node, Parser, Tree};

/// Languages whose files can use each other's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanguageFamily {
    Python,
    /// With TypeScript.
    JavaScript,
    Rust,
    Go,
    C,
    Shell,
}

impl LanguageFamily {
    pub fn of(path: &str) -> Option<Self> {
        grammar(path).map(|(family, _)| family)
    }
}

fn grammar(path: &str) -> Option<(LanguageFamily, Language)> {
    use LanguageFamily::{C, Go, JavaScript, Python, Rust, Shell};
    let (family, grammar) = match &*path.rsplit_once('.')?.1.to_lowercase() {
        "py" => (Python, tree_sitter_python::LANGUAGE),
        "js" | "mjs" | "cjs" | "jsx" => (JavaScript, tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => (JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
        "rs" => (Rust, tree_sitter_rust::LANGUAGE),
        "go" => (Go, tree_sitter_go::LANGUAGE),
        "c" | "h" => (C, tree_sitter_c::LANGUAGE),
        "sh" | "bash" => (Shell, tree_sitter_bash::LANGUAGE),
        _ => return None,
    };
    Some((family, grammar.into()))
}

/// `None` for a language that has no grammar here.
pub fn parse(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&grammar(path)?.1).ok()?;
    parser.parse(text, None)
}

/// How many parts of `text` its grammar cannot make sense of.
pub fn syntax_errors(path: &str, text: &str) -> usize {
    let Some(tree) = parse(path, text).filter(|it| it.root_node().has_error()) else { return 0 };
    descendants(tree.root_node()).filter(|it| it.is_error() || it.is_missing()).count().max(1)
}

/// The keywords of the language of `path`.
pub fn keywords(path: &str) -> Vec<String> {
    let Some((_, grammar)) = grammar(path) else { return Vec::new() };
    let tokens = (0..grammar.node_kind_count() as u16)
        .filter(|&id| grammar.node_kind_is_visible(id) && !grammar.node_kind_is_named(id));
    let tokens = tokens.filter_map(|id| grammar.node_kind_for_id(id));
    tokens.filter(|it| it.chars().all(is_word_character)).map(Into::into).collect()
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether a word can only be a name in code, by its underscores or inner capitals.
pub fn is_code_name(word: &str) -> bool {
    word.contains('_') || word.chars().skip(1).any(char::is_uppercase)
}

/// Every run of letters, digits and underscores.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it| !is_word_character(it)).filter(|word| !word.is_empty())
}

/// The bytes of each `word` in `text` that is no part of a longer one.
pub fn occurrences<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let found = text.match_indices(word).map(|(at, word)| at..at + word.len());
    found.filter(|it| {
        !text[..it.start].ends_with(is_word_character)
            && !text[it.end..].starts_with(is_word_character)
    })
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// `node` and all beneath it, in the order of the text.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut waiting = vec![node];
    std::iter::from_fn(move || {
        let node = waiting.pop()?;
        let first = waiting.len();
        waiting.extend(node.children(&mut node.walk()));
        waiting[first..].reverse();
        Some(node)
    })
}

/// The nearest first.
pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

/// Whether `node` is that `field` of its parent.
pub fn is_field(node: Node, field: &str) -> bool {
    node.parent().and_then(|parent| parent.child_by_field_name(field)) == Some(node)
}

/// The body of `node`, if that is a function.
pub fn function_body(node: Node) -> Option<Node> {
    let is_function = ["function", "method"].iter().any(|word| node.kind().contains(word));
    node.child_by_field_name("body").filter(|_| is_function)
}

/// An item under `#[test]` or `#[cfg(test)]`.
pub fn is_rust_test(node: Node, text: &str) -> bool {
    let earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    ["function_item", "mod_item"].contains(&node.kind())
        && earlier.take_while(|it| it.kind() == "attribute_item").any(|attribute| {
            let attribute = &text[attribute.byte_range()];
            attribute.ends_with("test]") || attribute.contains("cfg(test")
        })
}

/// Where the decorators, attributes and comments that stand right above `line` begin.
pub fn leading_line(lines: &[&str], line: usize) -> usize {
    let marks = ["@", "#[", "# ", "//", "/*", "* ", "*/"];
    let leads = |line: &&&str| {
        let line = line.trim();
        line == "*" || !line.starts_with("//!") && marks.iter().any(|mark| line.starts_with(mark))
    };
    line - lines[..line].iter().rev().take_while(leads).count()
}

/// The white space with which the first line of `text` that has anything else begins.
pub fn indentation(text: &str) -> &str {
    let line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

/// The bytes of `lines`, which are counted from 0.
pub fn bytes_of_lines(text: &str, lines: &Range<usize>) -> Range<usize> {
    let start = |line| text.split_inclusive('\n').take(line).map(str::len).sum();
    start(lines.start)..start(lines.end)
}
