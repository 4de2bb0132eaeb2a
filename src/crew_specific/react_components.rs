//! A React component, parsed: what would stop a bundler, or the first render.

use std::collections::HashSet;
use std::path::Path;

use devcrew_code::{Node, parse};
use serde_json::Value;

const ENDINGS: [&str; 7] = ["", ".jsx", ".js", ".tsx", ".ts", "/index.jsx", "/index.js"];

pub fn fault(path: &str, text: &str, read: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let tree = parse(path, text)?;
    let mut nodes = vec![tree.root_node()];
    for next in 0.. {
        let Some(&node) = nodes.get(next) else { break };
        nodes.extend(node.children(&mut node.walk()));
    }
    nodes.sort_by_key(Node::start_byte);
    let source = |node: &Node| &text[node.byte_range()];
    let at = |node: &Node, fault: String| {
        let row = node.start_position().row;
        format!("line {}: {fault}\n{}", row + 1, text.lines().nth(row).unwrap_or_default().trim())
    };
    // An error can span all that the parser gave up on, so its start tells little.
    if let Some(node) = nodes.iter().find(|node| node.is_error() || node.is_missing()) {
        return Some(at(node, "this, or what follows it, does not parse".into()));
    }

    // Any mention that is no use may be a binding, so this errs towards silence.
    let is_name =
        |node: &&Node| node.kind().contains("identifier") && node.kind() != "property_identifier";
    let (uses, bindings): (Vec<&Node>, Vec<_>) =
        nodes.iter().filter(is_name).partition(|it| is_use(it));
    let bound: HashSet<_> = bindings.into_iter().map(source).collect();
    let is_unbound = |node: &&Node| {
        let (name, is_tag) =
            (source(node), node.parent().is_some_and(|it| it.kind().starts_with("jsx")));
        let ours = if is_tag { Some(name) } else { name.strip_prefix("use") };
        ours.is_some_and(|it| it.starts_with(char::is_uppercase)) && !bound.contains(name)
    };
    if let Some(node) = uses.into_iter().find(is_unbound) {
        return Some(at(node, format!("{} is neither imported nor defined", source(node))));
    }

    for node in &nodes {
        let tag = |node: Option<Node>| Some(source(&node?.child_by_field_name("name")?));
        let [open, close] = ["open_tag", "close_tag"].map(|it| tag(node.child_by_field_name(it)));
        if open != close {
            return Some(at(
                node,
                format!("<{}> is closed by another tag", open.unwrap_or_default()),
            ));
        }
        let wanted =
            node.child_by_field_name("source").filter(|_| node.kind() == "import_statement");
        let wanted = wanted.map(|it| source(&it).trim_matches(['"', '\'']));
        if let Some(wanted) = wanted.filter(|wanted| !can_import(path, wanted, read)) {
            return Some(at(node, format!("there is no {wanted} to import; do without it")));
        }
    }
    let is_entry = Path::new(path).file_stem().is_some_and(|it| it == "main" || it == "index");
    let exports = nodes.iter().any(|node| node.kind() == "export_statement");
    (!is_entry && !exports).then(|| "it exports nothing; end it with `export default`".into())
}

/// Whether a name stands as a tag, or is called.
fn is_use(name: &Node) -> bool {
    let kinds = [
        "jsx_opening_element",
        "jsx_closing_element",
        "jsx_self_closing_element",
        "call_expression",
    ];
    name.parent().is_some_and(|parent| kinds.contains(&parent.kind()))
}

fn can_import(from: &str, wanted: &str, read: &dyn Fn(&str) -> Option<String>) -> bool {
    if !wanted.starts_with('.') {
        let manifest = read("package.json").and_then(|it| serde_json::from_str::<Value>(&it).ok());
        let Some(manifest) = manifest.filter(|_| !wanted.starts_with("@/")) else { return true };
        let lists = ["dependencies", "devDependencies", "peerDependencies"];
        let mut packages = lists.iter().filter_map(|it| manifest[it].as_object()).flatten();
        return packages.any(|(name, _)| format!("{wanted}/").starts_with(&format!("{name}/")));
    }
    let mut steps: Vec<_> = from.split('/').collect();
    steps.pop();
    for step in wanted.split('/').filter(|step| *step != ".") {
        if step != ".." {
            steps.push(step);
        } else if steps.pop().is_none() {
            return false;
        }
    }
    let mut paths = ENDINGS.iter().map(|ending| steps.join("/") + ending);
    paths.any(|path| path != from && read(&path).is_some())
}
