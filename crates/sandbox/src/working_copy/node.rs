//! A `node_modules` for the copy: links to the installed packages, and to the copy's own.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::inventory::{CopyEntry, Inventory, items};

/// Tools write to folders whose names start so, and the copy starts without them.
const CACHES: [&str; 4] = [".cache", ".tmp", ".vite", ".pnpm-task"];

pub fn add(inventory: &mut Inventory, modules: &Path) {
    add_folder(inventory, modules);
    // pnpm and Yarn install a copy of a `file:` dependency, which no edit would reach.
    let manifest = fs::read(modules.with_file_name("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let lists = ["dependencies", "devDependencies"].map(|list| manifest[list].as_object());
    for (name, version) in lists.into_iter().flatten().flatten() {
        let own_folder = || {
            let source = modules.with_file_name(version.as_str()?.strip_prefix("file:")?);
            inventory.counterpart(&dunce::canonicalize(source).ok().filter(|it| it.is_dir())?)
        };
        if let Some((source, place)) = own_folder().zip(inventory.counterpart(&modules.join(name)))
        {
            inventory.entries.entry(place).and_modify(|entry| *entry = CopyEntry::Link(source));
        }
    }
}

/// Links stay links, so one to a workspace member leads to the copy's.
fn add_folder(inventory: &mut Inventory, folder: &Path) {
    let Some(place) = inventory.counterpart(folder) else { return };
    for item in items(folder) {
        let (path, name) = (item.path(), item.file_name().to_string_lossy().into_owned());
        let entry = match inventory.relink(&path) {
            _ if CACHES.iter().any(|start| name.starts_with(start)) => continue,
            Some(link) => link,
            None if name.starts_with('@') || name == ".bin" => {
                add_folder(inventory, &path);
                continue;
            }
            // pnpm's launchers are scripts, which name the project's folder.
            None if let Some(Ok(script)) =
                folder.ends_with(".bin").then(|| fs::read_to_string(&path)) =>
            {
                CopyEntry::Text { bytes: inventory.relocate(&script).into(), mode_of: Some(path) }
            }
            None => CopyEntry::Link(path),
        };
        inventory.entries.insert(place.join(name), entry);
    }
    inventory.entries.insert(place, CopyEntry::Folder);
}

/// Where commands in `folder` find the programs of its packages.
pub fn programs(inventory: &Inventory, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = folder.ancestors().map(|folder| folder.join("node_modules").join(".bin"));
    folders.filter(|folder| inventory.entries.contains_key(folder))
}
