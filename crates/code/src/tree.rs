//! Syntax trees, by a file's extension.

use tree_sitter::{Node, Parser, Tree};

/// `None` for a language that has no grammar here.
pub fn parse(path: &str, text: &str) -> Option<Tree> {
    let grammar = match &*path.rsplit_once('.')?.1.to_lowercase() {
        "py" => tree_sitter_python::LANGUAGE,
        "js" | "mjs" | "cjs" | "jsx" => tree_sitter_javascript::LANGUAGE,
        "ts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "rs" => tree_sitter_rust::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "c" | "h" => tree_sitter_c::LANGUAGE,
        "sh" | "bash" => tree_sitter_bash::LANGUAGE,
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    parser.parse(text, None)
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// Where the decorators, attributes and comments that stand right above `line` begin.
pub fn leading_line(lines: &[&str], line: usize) -> usize {
    let marks = ["@", "#[", "# ", "//", "/*", "* ", "*/"];
    let leads = |line: &&&str| marks.iter().any(|mark| line.trim_start().starts_with(mark));
    line - lines[..line].iter().rev().take_while(leads).count()
}
