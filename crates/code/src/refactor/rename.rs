//! Renaming a definition, with its uses, its imports and the prose that names it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use tree_sitter::Node;

use super::go::{self, Package};
use super::module_moves::namespaces;
use super::rust_paths::{Crate, list_prefix};
use super::source::Source;
use super::workspace::{Workspace, folder_of, stem_of};
use super::{Rename, is_history};
use crate::LanguageFamily::{self, C, Go, JavaScript, Python, Rust, Shell};
use crate::edit::Splices;
use crate::symbols::is_prose;
use crate::tree::{ancestors, descendants, function_body, is_field};
use crate::{FileSymbols, is_code_name, occurrences, words};

const DOCUMENTS: [&str; 7] = [".md", ".rst", ".txt", ".toml", ".cfg", ".yml", ".yaml"];

pub fn rename(workspace: &mut Workspace, rename: &Rename) -> Result<()> {
    let Rename { path, name, new_name, .. } = rename;
    let family = LanguageFamily::of(path).with_context(|| format!("{path} is no code"))?;
    let sources = workspace.sources_with(family, &[name]);
    let is_rival = |it: &&Source| it.path != *path && it.top_names().contains(name);
    let rivals = sources.iter().filter(is_rival).filter(|_| ![C, Shell].contains(&family));
    let target = Target {
        rename,
        rivals: rivals.map(|it| it.path.clone()).collect(),
        owners: related_owners(&sources, rename),
    };
    for source in &sources {
        let (symbols, mut splices) = (source.symbols(), Splices::default());
        let mut uses: Vec<_> = source
            .identifiers()
            .filter(|it| source.text_of(*it).trim_start_matches('#') == name)
            .collect();
        match &rename.owner {
            Some(_) => uses.retain(|it| target.is_member(source, &symbols, *it)),
            None => {
                let visibility = target.visibility(workspace, source)?;
                uses.retain(|it| visibility.refers(source, &symbols, *it));
            }
        }
        ensure!(
            uses.is_empty() || symbols.named(new_name).all(|it| it.owner != rename.owner),
            "{} defines {new_name} already",
            source.path
        );
        if rename.owner.is_some() && !uses.is_empty() {
            workspace.guessed.insert(source.path.clone());
        }
        for node in &uses {
            splices
                .replace(node.end_byte() - name.len()..node.end_byte(), replacement(*node, rename));
        }
        if !target.rivals.contains(&source.path) {
            rename_in_prose(source, rename, &mut splices);
        }
        workspace.splice(source, splices);
    }
    let is_document =
        |path: &str| DOCUMENTS.iter().any(|it| path.ends_with(it)) && !is_history(path);
    for (path, text) in workspace.mentioning(name).into_iter().filter(|(it, _)| is_document(it)) {
        let mut splices = Splices::default();
        let mentions = occurrences(&text, name)
            .filter(|it| is_code_name(name) || text[..it.start].ends_with('`'));
        mentions.filter(|_| target.rivals.is_empty()).for_each(|it| splices.replace(it, new_name));
        workspace.write(&path, splices.apply(&text));
    }
    Ok(())
}

struct Target<'a> {
    rename: &'a Rename,
    /// The other files that define something of that name at their top level.
    rivals: BTreeSet<String>,
    /// Of a member: its owner, and those that extend or implement that, or that it extends.
    owners: BTreeSet<String>,
}

fn related_owners(sources: &[Source], rename: &Rename) -> BTreeSet<String> {
    let mut headings = Vec::new();
    for source in sources {
        let (symbols, lines) = (source.symbols(), source.text.lines().collect::<Vec<_>>());
        for member in symbols.named(&rename.name) {
            let around = symbols
                .around(member.lines.start)
                .rfind(|it| Some(&it.names[0]) == member.owner.as_ref());
            headings.extend(
                member.owner.clone().map(|it| (it, around.map_or("", |it| lines[it.lines.start]))),
            );
        }
    }
    let mut owners = BTreeSet::from_iter(rename.owner.clone());
    let all: Vec<_> = headings.iter().map(|(owner, _)| owner).collect();
    for _ in &headings {
        for (owner, heading) in &headings {
            let mut linked: Vec<_> =
                words(heading).filter(|word| all.iter().any(|it| it == word)).collect();
            linked.push(owner);
            if linked.iter().any(|it| owners.contains(*it)) {
                owners.extend(linked.into_iter().map(String::from));
            }
        }
    }
    owners
}

/// How one file can reach a definition at the top level of another.
#[derive(Default)]
struct Visibility {
    /// Whether its bare name means it.
    is_in_scope: bool,
    /// What may stand before its name.
    qualifiers: BTreeSet<String>,
    /// Where an import names it, even one that gives it another name.
    imported_at: BTreeSet<usize>,
}

impl Target<'_> {
    fn visibility(&self, workspace: &Workspace, source: &Source) -> Result<Visibility> {
        let (Rename { path, name, .. }, is_rival) =
            (self.rename, self.rivals.contains(&source.path));
        let mut seen = Visibility { is_in_scope: source.path == *path, ..Visibility::default() };
        let mut has_glob = false;
        match source.family {
            Python | JavaScript => {
                let is_ours = |file: &String| !self.rivals.contains(file);
                for import in source.imports() {
                    // A bare specifier may be an alias, or a workspace's name, for our own package.
                    let is_alias =
                        source.family == JavaScript && self.rivals.is_empty() && is_code_name(name);
                    if workspace
                        .resolve(&source.path, &import.module)
                        .map_or(is_alias, |it| is_ours(&it))
                    {
                        has_glob |= import.is_glob;
                        for imported in import.names.iter().filter(|it| it.name == *name) {
                            seen.is_in_scope |= imported.local == *name;
                            let text = &source.text[imported.bytes.clone()];
                            seen.imported_at.extend(
                                occurrences(text, name)
                                    .next()
                                    .map(|it| imported.bytes.start + it.start),
                            );
                        }
                    }
                }
                let modules =
                    namespaces(workspace, source).into_iter().filter(|(_, it)| is_ours(it));
                seen.qualifiers = modules.map(|(name, _)| name).collect();
                if source.path == *path {
                    seen.qualifiers.extend(["exports", "module.exports"].map(String::from));
                }
            }
            Rust => {
                let package = Crate::of(workspace, path)?;
                let modules = package.module(path).unwrap_or_default();
                seen.qualifiers.extend(modules.into_iter().chain([package.name.clone()]));
                seen.qualifiers.extend(["crate", "super", "self"].map(String::from));
                seen.qualifiers.retain(|name| self.rivals.iter().all(|it| stem_of(it) != name));
                let mut is_taken = false;
                for leaf in source.use_leaves().iter().filter(|it| it.path.len() > 1) {
                    let is_ours = seen.qualifiers.contains(&leaf.path[leaf.path.len() - 2]);
                    has_glob |= is_ours && leaf.local == "*";
                    is_taken |= !is_ours && leaf.local == *name;
                    seen.is_in_scope |= is_ours && leaf.local == *name;
                }
                has_glob &= !is_taken;
            }
            Go => {
                let package = Package::of(workspace, path)?;
                seen.is_in_scope |= package.holds(source) && folder_of(path) == package.folder;
                seen.qualifiers.extend(package.name_in(source));
            }
            C | Shell => seen.is_in_scope = true,
        }
        seen.is_in_scope |= has_glob && !is_rival;
        Ok(seen)
    }

    fn is_member(&self, source: &Source, symbols: &FileSymbols, node: Node) -> bool {
        let line = node.start_position().row;
        let is_ours = |owner: &str| self.owners.contains(owner);
        let innermost = symbols.around(line).next_back();
        let own = innermost.and_then(|it| it.owner.as_deref().or(Some(&it.names[0])));
        if defines(symbols, source, node) {
            return own.is_some_and(is_ours);
        }
        let parent = node.parent().unwrap_or(node);
        match qualifier(source, node) {
            Some(receiver) if ["self", "this", "cls", "Self"].contains(&&*receiver) => {
                let has_own = symbols.named(&self.rename.name).any(|it| it.owner.as_deref() == own);
                own.is_some_and(is_ours) || !has_own
            }
            Some(receiver) if source.text[..node.start_byte()].ends_with("::") => {
                is_ours(&receiver)
            }
            Some(receiver) => {
                let is_named = |it: &String| receiver.to_lowercase().contains(&it.to_lowercase());
                self.rename.takes_any_receiver || self.owners.iter().any(is_named)
            }
            // A keyword argument, or a field of a literal.
            None if parent.kind() == "keyword_argument" && is_field(node, "name") => {
                let call = ancestors(parent).nth(1).and_then(|it| source.field(it, "function"));
                call.is_some_and(|it| it == "cls" || words(it).last().is_some_and(is_ours))
            }
            None => {
                let is_key = source.family == Go && !go::is_bare(node)
                    || is_property(node)
                    || is_shorthand(node);
                is_key && self.rename.takes_any_receiver
            }
        }
    }
}

impl Visibility {
    fn refers(&self, source: &Source, symbols: &FileSymbols, node: Node) -> bool {
        if self.imported_at.contains(&node.start_byte()) {
            return true;
        }
        if let Some(qualifier) = qualifier(source, node) {
            return self.qualifiers.contains(&qualifier);
        }
        let parent = node.parent().unwrap_or(node);
        let is_members_name = defines(symbols, source, node)
            && symbols
                .around(node.start_position().row)
                .next_back()
                .is_some_and(|it| it.owner.is_some());
        let is_keyword = parent.kind() == "keyword_argument" && is_field(node, "name");
        let is_module = ancestors(node).any(|it| is_field(it, "module_name"));
        self.is_in_scope
            && !(is_property(node) || is_members_name || is_keyword || is_module)
            && (source.family != Go || go::is_bare(node))
            && !is_shadowed(source, node)
    }
}

/// What stands before the dot or the `::` in front of `node`.
fn qualifier(source: &Source, node: Node) -> Option<String> {
    let before = source.text[..node.start_byte()].trim_end();
    if source.family == Rust && !before.ends_with('.') {
        let mut path = [list_prefix(source, node), source.path_ending_at(node).1].concat();
        path.pop();
        return path.pop();
    }
    let before =
        before.strip_suffix('.').or(before.strip_suffix("->")).filter(|it| !it.ends_with('.'))?;
    let parent = node.parent()?;
    let object = ["object", "value", "operand", "package", "argument"]
        .iter()
        .find_map(|it| source.field(parent, it));
    let is_access = parent.kind() == "token_tree" || parent.kind() == "nested_type_identifier";
    object
        .filter(|_| parent.start_byte() < node.start_byte())
        .or(words(before).last().filter(|_| is_access))
        .map(Into::into)
}

/// Whether `node` is the name in a definition.
fn defines(symbols: &FileSymbols, source: &Source, node: Node) -> bool {
    let is_here = |it: &crate::Definition| it.lines.start == node.start_position().row;
    ["name", "left", "property"].iter().any(|field| is_field(node, field))
        && qualifier(source, node).is_none()
        && symbols.named(source.text_of(node).trim_start_matches('#')).any(is_here)
}

fn is_property(node: Node) -> bool {
    ["property_identifier", "field_identifier", "private_property_identifier"]
        .contains(&node.kind())
}

/// One word that is both a field and a variable, as in `{ name }`.
fn is_shorthand(node: Node) -> bool {
    [Some(node), node.parent()].iter().flatten().any(|it| it.kind().starts_with("shorthand"))
}

fn replacement(node: Node, Rename { owner, name, new_name, .. }: &Rename) -> String {
    // What a module exports or imports in this way is renamed on both sides.
    let is_modules = |it: Node| {
        it.kind() == "object_pattern"
            || it.kind() == "assignment_expression"
                && it.parent().and_then(|it| it.parent()).is_some_and(|it| it.parent().is_none())
    };
    match owner {
        Some(_) if is_shorthand(node) => format!("{new_name}: {name}"),
        None if is_shorthand(node) && !ancestors(node).take(2).any(is_modules) => {
            format!("{name}: {new_name}")
        }
        _ => new_name.clone(),
    }
}

/// Whether a parameter or a local variable of that name is what `node` means.
pub fn is_shadowed(source: &Source, node: Node) -> bool {
    let name = source.text_of(node);
    let binds = |it: Node| {
        let mut holder = it;
        while holder
            .parent()
            .is_some_and(|it| it.kind().ends_with("_pattern") || it.kind() == "expression_list")
        {
            holder = holder.parent()?;
        }
        let parent = holder.parent()?;
        let is_parameter = parent.kind().contains("parameter")
            && !is_field(holder, "type")
            && !is_field(holder, "value");
        let is_declared = match parent.kind() {
            "assignment"
            | "for_statement"
            | "for_in_clause"
            | "short_var_declaration"
            | "range_clause" => is_field(holder, "left"),
            "let_declaration" | "for_expression" => is_field(holder, "pattern"),
            "variable_declarator" | "var_spec" => {
                is_field(holder, "name") && !source.text_of(parent).contains("require(")
            }
            _ => false,
        };
        let end = parent
            .child_by_field_name("right")
            .or(parent.child_by_field_name("value"))
            .unwrap_or(it)
            .end_byte();
        ((is_parameter || is_declared) && (it == node || end <= node.start_byte())).then_some(())
    };
    let functions = ancestors(node).filter(|it| function_body(*it).is_some());
    functions.into_iter().any(|function| {
        let mut same = descendants(function)
            .filter(|it| it.kind() == "identifier" && source.text_of(*it) == name);
        let is_global = |it: Node| it.parent().is_some_and(|it| it.kind() == "global_statement");
        let is_own =
            |it: &Node| ancestors(*it).find(|it| function_body(*it).is_some()) == Some(function);
        same.find(|it| is_global(*it) || is_own(it) && binds(*it).is_some())
            .is_some_and(|it| !is_global(it))
    })
}

/// The bare names that a file uses, and neither defines nor imports.
pub fn free_names(path: &str, text: &str) -> BTreeSet<String> {
    let Some(source) = Source::parse(path, text.into()) else { return BTreeSet::new() };
    let symbols = source.symbols();
    let known = symbols.definitions.iter().filter(|it| it.owner.is_none() || it.is_for_tests);
    let mut known: BTreeSet<_> = known.flat_map(|it| &it.names).map(String::as_str).collect();
    let imports = source.imports();
    known.extend(imports.iter().flat_map(|it| &it.names).map(|it| &*it.local));
    let (anywhere, mut free) =
        (Visibility { is_in_scope: true, ..Visibility::default() }, BTreeSet::new());
    for node in source.identifiers() {
        let name = source.text_of(node);
        if !known.contains(name) && !free.contains(name) && anywhere.refers(&source, &symbols, node)
        {
            free.insert(name.to_owned());
        }
    }
    free
}

/// In comments, and in the strings that stand for code. Any other string is data, and stays.
fn rename_in_prose(
    source: &Source,
    Rename { name, new_name, owner, .. }: &Rename,
    splices: &mut Splices,
) {
    for node in source.nodes().filter(|it| is_prose(*it) && !it.parent().is_some_and(is_prose)) {
        let (text, parent) = (source.text_of(node), node.parent().unwrap_or(node));
        let is_comment = node.kind().contains("comment") || parent.kind() == "expression_statement";
        let statement = ancestors(node).find(|it| it.kind().ends_with("assignment"));
        let is_exported = owner.is_none()
            && statement.is_some_and(|it| source.text_of(it).starts_with("__all__"));
        // Such as the attribute that a test patches, or a type that is not defined yet.
        let is_reference = parent.kind() == "type"
            || parent.kind().starts_with("argument") && node.prev_named_sibling().is_some();
        for bytes in occurrences(text, name) {
            let (before, after) = (&text[..bytes.start], &text[bytes.end..]);
            let is_whole = before.len() == 1 && after.len() == 1;
            let is_dotted = source.family == Python
                && before.ends_with('.')
                && !text.contains(' ')
                && after.len() == 1;
            let is_meant = if is_comment {
                is_code_name(name)
                    || before.ends_with('`')
                    || source.family == Go && before == "// "
            } else {
                is_whole && is_exported
                    || is_code_name(name) && (is_dotted || is_whole && is_reference)
                    || source.family == Rust
                        && is_code_name(name)
                        && before.ends_with('{')
                        && after.starts_with(['}', ':'])
            };
            if is_meant {
                splices.replace(
                    node.start_byte() + bytes.start..node.start_byte() + bytes.end,
                    new_name,
                );
            }
        }
    }
}
