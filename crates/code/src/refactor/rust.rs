//! Moving in Rust, where a file is a module only once its parent declares it.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use tree_sitter::Node;

use super::rust_paths::{Crate, ItemPath};
use super::source::{Source, append, is_within};
use super::workspace::{Workspace, join};
use crate::edit::Splices;
use crate::tree::{ancestors, children};

fn is_declaration(node: Node) -> bool {
    node.kind() == "mod_item" && node.child_by_field_name("body").is_none()
}

fn is_use(node: Node) -> bool {
    node.kind() == "use_declaration"
}

/// Removes the declaration of the module in the file `path`. Gives what stood before its `mod`.
pub fn undeclare(workspace: &mut Workspace, path: &str) -> Result<Option<String>> {
    let package = Crate::of(workspace, path)?;
    let Some((parent, bytes, opening)) = declaration(workspace, &package, path) else {
        return Ok(None);
    };
    let mut splices = Splices::default();
    parent.cut_lines(&bytes, &mut splices);
    workspace.splice(&parent, splices);
    Ok(Some(opening))
}

/// The file that declares the module in `path`, the lines that do, and what stands before `mod` there.
fn declaration(
    workspace: &Workspace,
    package: &Crate,
    path: &str,
) -> Option<(Source, Range<usize>, String)> {
    let mut module = package.module(path)?;
    let name = module.pop()?;
    let main = module.is_empty().then(|| join(&package.folder, "main.rs"));
    package.file(workspace, &module).into_iter().chain(main).find_map(|file| {
        let parent = workspace.source(&file)?;
        let is_it = |it: &Node| is_declaration(*it) && parent.field(*it, "name") == Some(&name);
        let node = children(parent.root()).into_iter().find(is_it)?;
        let lines = parent.definitions(std::slice::from_ref(&name)).ok()?;
        let lines = lines.into_iter().find(|it| it.contains(&node.start_byte()))?;
        let opening = parent.text[lines.start..node.end_byte()].rsplit_once("mod ")?.0.to_owned();
        Some((parent, lines, opening))
    })
}

/// Declares `module` after `opening`, and makes and declares any that it is in.
fn declare(workspace: &mut Workspace, package: &Crate, module: &[String], opening: &str) {
    let Some((name, above)) = module.split_last() else { return };
    let visibility = opening.rsplit('\n').next().unwrap_or_default();
    let file = package.file(workspace, above).unwrap_or_else(|| {
        declare(workspace, package, above, visibility);
        join(&package.folder, &format!("{}/mod.rs", above.join("/")))
    });
    let parent =
        Source::parse(&file, workspace.read(&file).unwrap_or_default()).expect("it is Rust");
    // What is private in the root is seen by the whole crate, and must stay so further down.
    let wider = if visibility.is_empty() && !above.is_empty() { "pub(crate) " } else { "" };
    let mut splices = Splices::default();
    parent.add_line(&format!("{opening}{wider}mod {name};"), is_declaration, &mut splices);
    workspace.splice(&parent, splices);
}

pub fn move_file(workspace: &mut Workspace, source: &Source, to: &str) -> Result<()> {
    let (from, package) = (&source.path, Crate::of(workspace, &source.path)?);
    let Some(old) = package.module(from).filter(|it| !it.is_empty()) else {
        workspace.remove(from, Some(to));
        return Ok(());
    };
    let new = package.module(to).filter(|it| !it.is_empty());
    let new =
        new.with_context(|| format!("{to} would be no module of the crate in {}", package.folder))?;
    if old == new {
        workspace.remove(from, Some(to));
        return Ok(());
    }
    ensure!(
        !children(source.root()).into_iter().any(is_declaration),
        "{from} has modules in other files; move those first"
    );
    if old[..old.len() - 1] != new[..new.len() - 1] {
        workspace.write(from, without_super(&package, source, 0..source.text.len(), old.len()));
    }
    package.redirect(workspace, &old, &new);
    let opening = undeclare(workspace, from)?.unwrap_or_default();
    workspace.remove(from, Some(to));
    declare(workspace, &package, &new, &opening);
    Ok(())
}

/// The text in `bytes`, with each `super` that leads out of its module, `depth` deep, made absolute.
fn without_super(package: &Crate, source: &Source, bytes: Range<usize>, depth: usize) -> String {
    let mut splices = Splices::default();
    for node in source.nodes().filter(|it| it.kind() == "super" && bytes.contains(&it.start_byte()))
    {
        let (start, path) = source.path_ending_at(node);
        let is_last = !source.text[node.end_byte()..].starts_with("::super");
        let is_visibility = ancestors(node).any(|it| it.kind() == "visibility_modifier");
        if let Some(meant) =
            package.absolute(source, node, &path).filter(|it| is_last && it.len() < depth)
        {
            let meant = if is_visibility { Vec::new() } else { meant };
            splices.replace(start - bytes.start..node.end_byte() - bytes.start, rooted(&meant));
        }
    }
    splices.apply(&source.text[bytes])
}

fn rooted(path: &[String]) -> String {
    path.iter().fold("crate".into(), |text, segment| format!("{text}::{segment}"))
}

pub fn move_symbols(
    workspace: &mut Workspace,
    source: &Source,
    names: &[String],
    to: &str,
) -> Result<()> {
    let (from, package) = (&source.path, Crate::of(workspace, &source.path)?);
    let modules = package.module(from).zip(package.module(to));
    let (old, new) =
        modules.with_context(|| format!("{from} and {to} are not modules of one crate"))?;
    let item =
        |module: &ItemPath, name: &String| [&module[..], std::slice::from_ref(name)].concat();
    source.definitions(names)?;
    for name in names {
        package.redirect(workspace, &item(&old, name), &item(&new, name));
    }

    let source = workspace.source(from).expect("it was parsed before");
    let blocks = source.definitions(names)?;
    let uses: Vec<_> = source.nodes().filter(|it| is_use(*it)).map(|it| it.byte_range()).collect();
    let needs = source.names_where(|at| is_within(at, &blocks));
    let rest = source.names_where(|at| !is_within(at, &blocks) && !is_within(at, &uses));
    let (mut splices, mut header) = (Splices::default(), Vec::new());
    for leaf in source.use_leaves() {
        let declaration = ancestors(leaf.node).find(|it| is_use(*it));
        // One that nothing names is a trait or a glob, which any code may need.
        let is_needed = needs.contains(&*leaf.local) || !rest.contains(&*leaf.local);
        if declaration.and_then(|it| it.parent()) != Some(source.root()) || !is_needed {
            continue;
        }
        let is_relative = ["self", "super"].contains(&&*leaf.path[0])
            || source.top_names().contains(&leaf.path[0]);
        let meant = package.absolute(&source, leaf.node, &leaf.path).filter(|_| is_relative);
        let alias =
            source.field(leaf.node, "alias").map(|it| format!(" as {it}")).unwrap_or_default();
        header
            .push(format!("use {}{alias};", meant.map_or(leaf.path.join("::"), |it| rooted(&it))));
        let is_private = declaration.is_some_and(|it| source.text_of(it).starts_with("use"));
        if needs.contains(&*leaf.local) && !rest.contains(&*leaf.local) && is_private {
            source.cut_use(leaf.node, &mut splices);
        }
    }
    let mut staying = source.top_names();
    staying.retain(|it| needs.contains(&**it) && !names.contains(it));
    header.extend(staying.iter().map(|it| format!("use {};", rooted(&item(&old, it)))));
    for block in source.definitions(&Vec::from_iter(staying))? {
        splices.replace(block.clone(), visible(&source.text[block]));
    }
    blocks.iter().for_each(|block| source.cut_lines(block, &mut splices));
    workspace.splice(&source, splices);
    for name in names.iter().filter(|it| rest.contains(it.as_str())) {
        let remainder = workspace.source(from).expect("it was parsed before");
        add_use(workspace, &remainder, &format!("use {};", rooted(&item(&new, name))));
    }

    let is_new = !workspace.has(to);
    let target = Source::parse(to, workspace.read(to).unwrap_or_default()).expect("it is Rust");
    let mut splices = Splices::default();
    // It now defines what it may have imported.
    let leaves = target.use_leaves();
    leaves
        .iter()
        .filter(|it| names.contains(&it.local))
        .for_each(|it| target.cut_use(it.node, &mut splices));
    let known: Vec<_> =
        leaves.iter().map(|it| it.local.clone()).chain(target.top_names()).collect();
    header.retain(|line| !known.iter().any(|name| line.ends_with(&format!("::{name};"))));
    if !header.is_empty() {
        target.add_line(&header.join("\n"), is_use, &mut splices);
    }
    let texts =
        blocks.into_iter().map(|it| visible(&without_super(&package, &source, it, old.len())));
    workspace
        .write(to, append(&splices.apply(&target.text), &texts.collect::<Vec<_>>(), target.family));
    if is_new {
        let opening = declaration(workspace, &package, from).map(|(.., opening)| opening);
        let is_public = opening.is_none_or(|it| it.ends_with("pub "));
        declare(workspace, &package, &new, if is_public { "pub " } else { "" });
    }
    Ok(())
}

/// An item's text, with the item, its fields and its own methods open to the whole crate.
fn visible(text: &str) -> String {
    let source = Source::parse("item.rs", text.into()).expect("it is Rust");
    let can_be_public = |node: &Node| {
        let is_member = ancestors(*node).nth(1).is_some_and(|owner| {
            owner.kind() == "struct_item"
                || owner.kind() == "impl_item" && owner.child_by_field_name("trait").is_none()
        });
        node.child_by_field_name("name").is_some()
            && node.kind() != "macro_definition"
            && (node.parent() == Some(source.root()) || is_member && !node.kind().contains("type"))
            && !source.text_of(*node).starts_with("pub")
    };
    let mut splices = Splices::default();
    source
        .nodes()
        .filter(can_be_public)
        .for_each(|it| splices.insert(it.start_byte(), "pub(crate) "));
    splices.apply(text)
}

fn add_use(workspace: &mut Workspace, source: &Source, line: &str) {
    let mut splices = Splices::default();
    source.add_line(line, is_use, &mut splices);
    workspace.splice(source, splices);
}

/// Has `source` use `name` from the file `home`.
pub fn import(workspace: &mut Workspace, source: &Source, name: &str, home: &str) {
    let Ok(package) = Crate::of(workspace, home) else { return };
    let Some(mut path) = package.module(home) else { return };
    let root_file = package.file(workspace, &[]).and_then(|it| workspace.source(&it));
    if root_file.is_some_and(|it| {
        it.path != source.path && it.use_leaves().iter().any(|it| it.local == name)
    }) {
        path.clear();
    }
    path.insert(0, package.root_in(workspace, &source.path).into());
    if source.use_leaves().iter().all(|it| it.local != "*") {
        add_use(workspace, source, &format!("use {}::{name};", path.join("::")));
    }
}
