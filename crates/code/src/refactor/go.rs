//! Moving in Go, where a folder is a package and only a move between folders changes any name.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use tree_sitter::Node;

use super::source::{Source, append};
use super::workspace::{Workspace, folder_of, join, route};
use crate::LanguageFamily::Go;
use crate::edit::Splices;
use crate::tree::{ancestors, children, is_field};

pub struct Package {
    pub folder: String,
    pub name: String,
    /// What imports call it.
    pub path: String,
}

/// An import's local name and path.
type GoImport = (String, String);

impl Package {
    /// That of the file `path`, which need not be there yet.
    pub fn of(workspace: &Workspace, path: &str) -> Result<Self> {
        let root = workspace.folder_with("go.mod", path);
        let root = root.with_context(|| format!("no go.mod is above {path}"))?;
        let manifest = workspace.read(&join(root, "go.mod")).unwrap_or_default();
        let module = manifest.lines().find_map(|it| it.strip_prefix("module ")).unwrap_or_default();
        let import_path = join(module.trim(), folder_of(&route(root, path).1.join("/")));
        let folder = folder_of(path);
        let files = workspace.paths_in(folder).into_iter().filter(|it| !it.ends_with("_test.go"));
        let stated = files
            .filter_map(|it| workspace.source(&it))
            .find_map(|it| Some(it.text_of(package_name(&it)?).to_owned()));
        let name = stated.unwrap_or_else(|| last_step(&import_path).replace('-', ""));
        Ok(Self { folder: folder.into(), name, path: import_path })
    }

    /// Whether `source` is in it, and not in its external tests.
    pub fn holds(&self, source: &Source) -> bool {
        folder_of(&source.path) == self.folder
            && package_name(source).is_some_and(|it| source.text_of(it) == self.name)
    }

    /// What `source` calls it, if it imports it.
    pub fn name_in(&self, source: &Source) -> Option<String> {
        let (node, _) = imports(source).into_iter().find(|(_, (_, path))| *path == self.path)?;
        Some(source.field(node, "name").unwrap_or(&self.name).into())
    }
}

fn last_step(path: &str) -> &str {
    let is_version = |it: &&str| it.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    let step = path.rsplit('/').find(|it| !is_version(it)).unwrap_or(path);
    step.trim_start_matches("go-").split('.').next().unwrap_or(step)
}

fn package_name(source: &Source) -> Option<Node<'_>> {
    children(source.root()).into_iter().find(|it| it.kind() == "package_clause")?.named_child(0)
}

fn imports(source: &Source) -> Vec<(Node<'_>, GoImport)> {
    let read = |node| {
        let path = source.field(node, "path")?.trim_matches('"');
        Some((node, (source.field(node, "name").unwrap_or(last_step(path)).into(), path.into())))
    };
    source.nodes().filter(|it| it.kind() == "import_spec").filter_map(read).collect()
}

/// The `package` of `package.Name`, where `node` is its name.
pub fn qualifier<'a>(node: Node<'a>) -> Option<Node<'a>> {
    let parent = node.parent()?;
    let first = parent.child_by_field_name("operand").or(parent.child_by_field_name("package"))?;
    (["selector_expression", "qualified_type"].contains(&parent.kind()) && first != node)
        .then_some(first)
}

/// Whether `node` stands for something in the scope of its package, unless a local hides that.
pub fn is_bare(node: Node) -> bool {
    let element = node.parent().filter(|it| it.kind() == "literal_element");
    ["identifier", "type_identifier"].contains(&node.kind())
        && qualifier(node).is_none()
        && !element.is_some_and(|it| is_field(it, "key"))
}

pub fn move_file(workspace: &mut Workspace, source: &Source, to: &str) -> Result<()> {
    let (old, new) = (Package::of(workspace, &source.path)?, Package::of(workspace, to)?);
    if old.folder != new.folder {
        let mut splices = Splices::default();
        let clause = package_name(source).filter(|_| old.holds(source));
        clause.inspect(|it| splices.replace(it.byte_range(), &new.name));
        workspace.splice(source, splices);
    }
    workspace.remove(&source.path, Some(to));
    requalify(workspace, &source.top_names(), (&old, &new), to)
}

pub fn move_symbols(
    workspace: &mut Workspace,
    source: &Source,
    names: &[String],
    to: &str,
) -> Result<()> {
    let (old, new) = (Package::of(workspace, &source.path)?, Package::of(workspace, to)?);
    let (blocks, mut splices) = (source.definitions(names)?, Splices::default());
    blocks.iter().for_each(|block| source.cut_lines(block, &mut splices));
    workspace.splice(source, splices);
    let texts: Vec<_> = blocks.into_iter().map(|it| source.text[it].to_owned()).collect();
    let start = workspace.read(to).unwrap_or_else(|| format!("package {}", new.name));
    workspace.write(to, append(&start, &texts, Go));
    let known: Vec<_> = imports(source).into_iter().map(|(_, import)| import).collect();
    let needed = source.names_where(|_| true);
    let known: Vec<_> = known.into_iter().filter(|(name, _)| needed.contains(&**name)).collect();
    [&source.path, to].into_iter().for_each(|path| settle_imports(workspace, path, &known));
    requalify(workspace, &names.iter().cloned().collect(), (&old, &new), to)
}

/// Puts the right package before each name, now that those that are `moved` are in the file `to`.
fn requalify(
    workspace: &mut Workspace,
    moved: &BTreeSet<String>,
    (old, new): (&Package, &Package),
    to: &str,
) -> Result<()> {
    if old.folder == new.folder {
        return Ok(());
    }
    let names_in = |package: &Package| -> BTreeSet<_> {
        let files =
            workspace.paths_in(&package.folder).into_iter().filter_map(|it| workspace.source(&it));
        files.filter(|it| package.holds(it)).flat_map(|it| it.top_names()).collect()
    };
    let staying = &names_in(old) - &names_in(new);
    let words: Vec<_> = moved.iter().map(String::as_str).collect();
    for source in workspace.sources_with(Go, &words) {
        let (old_name, new_name) = (old.name_in(&source), new.name_in(&source));
        let mut splices = Splices::default();
        for node in source.identifiers() {
            let name = source.text_of(node);
            let package = qualifier(node).map(|it| (it, Some(source.text_of(it).to_owned())));
            let prefix = new_name.as_ref().unwrap_or(&new.name);
            match package {
                Some((first, it)) if it == old_name && moved.contains(name) || it == new_name => {
                    let prefix =
                        if new.holds(&source) { String::new() } else { format!("{prefix}.") };
                    splices.replace(first.start_byte()..node.start_byte(), prefix);
                }
                _ if !is_bare(node) || super::rename::is_shadowed(&source, node) => {}
                _ => {
                    let home = match () {
                        () if old.holds(&source) && moved.contains(name) => prefix,
                        () if source.path == to && staying.contains(name) => &old.name,
                        () => continue,
                    };
                    ensure!(
                        name.starts_with(char::is_uppercase),
                        "{} needs {name}, which is private to its package; rename it first",
                        source.path
                    );
                    splices.insert(node.start_byte(), format!("{home}."));
                }
            }
        }
        let text = splices.apply(&source.text);
        if text != source.text {
            workspace.write(&source.path, text);
            let known = [(old_name, old), (new_name, new)];
            let known = known.map(|(name, it)| (name.unwrap_or(it.name.clone()), it.path.clone()));
            settle_imports(workspace, &source.path, &known);
        }
    }
    Ok(())
}

/// Has the file `path` import just those of `known` that it uses.
fn settle_imports(workspace: &mut Workspace, path: &str, known: &[GoImport]) {
    for (name, import_path) in known {
        let Some(source) = workspace.source(path) else { return };
        let is_used =
            source.identifiers().filter_map(qualifier).any(|it| source.text_of(it) == name);
        let (all, mut splices) = (imports(&source), Splices::default());
        let alias = if name == last_step(import_path) { String::new() } else { format!("{name} ") };
        let specification = format!("{alias}\"{import_path}\"");
        let is_listed = |it: &Node| it.parent().is_some_and(|it| it.kind() == "import_spec_list");
        match all.iter().find(|(_, (_, it))| it == import_path) {
            Some((node, _)) if !is_used => {
                let is_alone = node.parent().is_some_and(|it| it.named_child_count() == 1);
                let whole = ancestors(*node).find(|it| it.kind() == "import_declaration");
                let bytes = whole.filter(|_| is_alone).unwrap_or(*node).byte_range();
                source.cut_lines(&source.whole_lines(&bytes), &mut splices);
            }
            None if is_used => match all.iter().map(|(node, _)| *node).rfind(is_listed) {
                Some(last) => splices.insert(last.end_byte(), format!("\n\t{specification}")),
                None => {
                    let is_import = |it: Node| it.kind() == "import_declaration";
                    source.add_line(&format!("import {specification}"), is_import, &mut splices);
                }
            },
            _ => {}
        }
        workspace.splice(&source, splices);
    }
}
