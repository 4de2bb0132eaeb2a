//! Rust's paths: what they mean in a crate, and pointing them elsewhere.

use std::ops::Range;

use anyhow::{Context, Result};
use tree_sitter::Node;

use super::source::Source;
use super::workspace::{Workspace, join};
use crate::edit::Splices;
use crate::tree::{ancestors, children};
use crate::{LanguageFamily, is_word_character};

/// The segments of a path. One that is absolute starts below the crate's root.
pub type ItemPath = Vec<String>;

pub fn segments(path: &str) -> ItemPath {
    path.split("::").map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
}

pub struct Crate {
    /// The folder of its sources.
    pub folder: String,
    /// What other crates call it.
    pub name: String,
}

/// One name that a `use` brings in.
pub struct UseLeaf<'a> {
    pub path: ItemPath,
    /// `*` for a glob.
    pub local: String,
    pub node: Node<'a>,
}

impl Crate {
    pub fn of(workspace: &Workspace, path: &str) -> Result<Self> {
        let folder = workspace.folder_with("Cargo.toml", path);
        let folder = folder.with_context(|| format!("no Cargo.toml is above {path}"))?;
        let manifest = workspace.read(&join(folder, "Cargo.toml")).unwrap_or_default();
        let name_in = |table: &str| {
            let lines = manifest.split_once(table)?.1.lines();
            let mut lines = lines.take_while(|line| !line.starts_with('['));
            lines.find(|line| line.starts_with("name"))?.split('"').nth(1)
        };
        let name = name_in("[lib]").or(name_in("[package]")).unwrap_or_default().replace('-', "_");
        Ok(Self { folder: join(folder, "src"), name })
    }

    /// The module that the file `path` is, if it is one of the crate's.
    pub fn module(&self, path: &str) -> Option<ItemPath> {
        let inner = path.strip_prefix(&self.folder)?.strip_prefix('/')?.strip_suffix(".rs")?;
        let inner = if ["lib", "main"].contains(&inner) { "" } else { inner };
        let inner = inner.strip_suffix("/mod").unwrap_or(inner);
        (!inner.starts_with("bin/")).then(|| segments(&inner.replace('/', "::")))
    }

    /// The file of that module.
    pub fn file(&self, workspace: &Workspace, module: &[String]) -> Option<String> {
        let (folder, inner) = (&self.folder, module.join("/"));
        let names = match module {
            [] => ["lib.rs".into(), "main.rs".into()],
            _ => [format!("{inner}.rs"), format!("{inner}/mod.rs")],
        };
        names.into_iter().map(|name| join(folder, &name)).find(|it| workspace.has(it))
    }

    /// What the file `path` calls the crate's root.
    pub fn root_in(&self, workspace: &Workspace, path: &str) -> &str {
        let is_root = self.file(workspace, &[]).as_deref() == Some(path);
        let is_inside = is_root || self.module(path).is_some_and(|it| !it.is_empty());
        if is_inside { "crate" } else { &self.name }
    }

    /// What `path` means where `node` stands, if it may be something in this crate.
    pub fn absolute(&self, source: &Source, node: Node, path: &[String]) -> Option<ItemPath> {
        let (first, rest) = path.split_first()?;
        if *first == self.name {
            return Some(rest.into());
        }
        let mut here = self.module(&source.path)?;
        let inline = ancestors(node).filter(|it| it.kind() == "mod_item");
        let inline: Vec<_> = inline.filter_map(|it| source.field(it, "name")).collect();
        here.extend(inline.into_iter().rev().map(String::from));
        for segment in path {
            match &**segment {
                "crate" => here.clear(),
                "self" => {}
                "super" => drop(here.pop()),
                _ => here.push(segment.clone()),
            }
        }
        Some(here)
    }

    /// Has every path to `old` lead to `new`, in every file.
    pub fn redirect(&self, workspace: &mut Workspace, old: &[String], new: &[String]) {
        let (Some((name, parent)), Some(new_name)) = (old.split_last(), new.last()) else { return };
        for source in workspace.sources_with(LanguageFamily::Rust, &[name]) {
            let (leaves, mut splices) = (source.use_leaves(), Splices::default());
            let root = self.root_in(workspace, &source.path);
            for node in source.identifiers().filter(|it| source.text_of(*it) == name) {
                let (start, written) = source.path_ending_at(node);
                let outer = list_prefix(&source, node);
                let is_in_use = ancestors(node).any(|it| it.kind() == "use_declaration");
                if !is_in_use
                    && written.len() == 1
                    && !source.text[node.end_byte()..].starts_with("::")
                {
                    continue;
                }
                let alias = leaves.iter().find(|it| !is_in_use && it.local == written[0]);
                let meant = match alias {
                    Some(leaf) => {
                        self.absolute(&source, leaf.node, &[&leaf.path, &written[1..]].concat())
                    }
                    None => self.absolute(&source, node, &[&outer[..], &written].concat()),
                };
                if meant.as_deref() != Some(old) {
                    continue;
                }
                let below =
                    self.absolute(&source, node, &outer).and_then(|it| new.strip_prefix(&it[..]));
                if alias.is_some() && written.len() == 1 {
                    splices.replace(node.byte_range(), new_name);
                } else if let Some(rest) = new.strip_prefix(parent) {
                    splices.replace(node.byte_range(), rest.join("::"));
                } else if outer.is_empty() {
                    splices.replace(start..node.end_byte(), format!("{root}::{}", new.join("::")));
                } else if let Some(rest) = below {
                    splices.replace(start..node.end_byte(), rest.join("::"));
                } else {
                    source.lift_from_list(
                        node,
                        &format!("{root}::{}", new.join("::")),
                        &mut splices,
                    );
                }
            }
            workspace.splice(&source, splices);
        }
    }
}

/// The segments that the lists of a `use` around `node` put before it.
pub fn list_prefix(source: &Source, node: Node) -> ItemPath {
    let lists = ancestors(node).filter(|it| it.kind() == "use_list");
    let paths: Vec<_> = lists.filter_map(|it| source.field(it.parent()?, "path")).collect();
    paths.into_iter().rev().flat_map(segments).collect()
}

impl Source {
    /// Where the path starts that ends with `node`, and its segments. It goes by the text, since a
    /// macro's arguments are not parsed.
    pub fn path_ending_at(&self, node: Node) -> (usize, ItemPath) {
        let mut before = &self.text[..node.start_byte()];
        while let Some(rest) =
            before.strip_suffix("::").filter(|it| it.ends_with(is_word_character))
        {
            before = rest.trim_end_matches(is_word_character);
        }
        (before.len(), segments(&self.text[before.len()..node.end_byte()]))
    }

    pub fn use_leaves(&self) -> Vec<UseLeaf<'_>> {
        let items = self.nodes().flat_map(|node| match node.kind() {
            "use_declaration" => Vec::from_iter(node.child_by_field_name("argument")),
            "use_list" => children(node),
            _ => Vec::new(),
        });
        let leaf = |node| {
            let text = self.field(node, "alias").and(self.field(node, "path"));
            let mut path =
                [list_prefix(self, node), segments(text.unwrap_or(self.text_of(node)))].concat();
            path.pop_if(|it| it == "self");
            let local = self.field(node, "alias").map(Into::into).or(path.last().cloned())?;
            Some(UseLeaf { path, local, node })
        };
        items
            .filter(|it| !it.kind().ends_with("_list") && !it.is_extra())
            .filter_map(leaf)
            .collect()
    }

    /// Removes an `item` of a `use`, and with it any list or declaration that holds nothing else.
    pub fn cut_use(&self, item: Node, splices: &mut Splices) {
        let Some(parent) = item.parent() else { return };
        let siblings = children(parent);
        match parent.kind() {
            "use_declaration" => self.cut_lines(&self.whole_lines(&parent.byte_range()), splices),
            "use_list" if siblings.len() > 1 => {
                let items: Vec<(Range<usize>, _)> =
                    siblings.iter().map(|it| (it.byte_range(), *it == item)).collect();
                self.cut_items(&items, splices);
            }
            _ => self.cut_use(parent, splices),
        }
    }

    /// Gives the item of a list that `node` is in a `use` of its own, in which `path` leads up to it.
    fn lift_from_list(&self, node: Node, path: &str, splices: &mut Splices) {
        let mut upwards = [node].into_iter().chain(ancestors(node));
        let item = upwards.find(|it| it.parent().is_some_and(|it| it.kind() == "use_list"));
        let Some((item, declaration)) = item.zip(upwards.find(|it| it.kind() == "use_declaration"))
        else {
            return;
        };
        let start = declaration.start_byte();
        let opening = self.text_of(declaration).split("use ").next().unwrap_or_default();
        let (indentation, rest) =
            (self.indentation_at(start), &self.text[node.end_byte()..item.end_byte()]);
        splices.insert(
            start - indentation.len(),
            format!("{indentation}{opening}use {path}{rest};\n"),
        );
        self.cut_use(item, splices);
    }
}
