//! A `CARGO_HOME` for the copy: the user's crates, read-only, and their settings less credentials.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

use super::inventory::{CopyEntry, Inventory, items};

/// The tables of settings that bear on a build. The others can hold tokens and passwords.
const TABLES: [&str; 9] =
    ["alias", "build", "env", "patch", "profile", "registries", "resolver", "source", "target"];
/// Within those, credentials and what would lead out of the sandbox.
const DROPPED: [&str; 5] =
    ["token", "secret-key", "credential-provider", "target-dir", "build-dir"];
/// Keys that name a folder of crates.
const SOURCES: [&str; 2] = ["directory", "local-registry"];

pub fn add(inventory: &mut Inventory, project: &Path) {
    let named = env::var_os("CARGO_HOME").map(PathBuf::from);
    let Some(home) = named.or_else(|| Some(env::home_dir()?.join(".cargo"))) else { return };
    let place = inventory.tools.join("cargo");
    inventory.entries.insert(place.clone(), CopyEntry::Folder);
    inventory.variables.push(("CARGO_HOME", place.clone().into()));

    let above = project.ancestors().filter(|folder| inventory.counterpart(folder).is_none());
    let mut folders: Vec<_> = above.map(|folder| folder.join(".cargo")).collect();
    folders.extend((!folders.contains(&home)).then(|| home.clone()));
    // The user's cargo fails on a broken file, so ours must, and with its name.
    let settings = settings(&folders, inventory)
        .unwrap_or_else(|file| format!("cargo cannot read {}; correct that file", file.display()));
    let settings = CopyEntry::Text { bytes: settings.into(), mode_of: None };
    inventory.entries.insert(place.join("config.toml"), settings);

    if inventory.entries.keys().any(|path| path.ends_with("Cargo.toml")) {
        // Cargo unpacks a crate that it has only as an archive, so `src` must take new ones.
        link_below(inventory, &home.join("registry/src"), &place.join("registry/src"), 2);
        for folder in ["registry/index", "registry/cache", "git/db", "git/checkouts"] {
            link_below(inventory, &home.join(folder), &place.join(folder), 0);
        }
        inventory.entries.extend(["registry", "git"].map(|it| (place.join(it), CopyEntry::Folder)));
        inventory.readable.extend(["registry", "git"].map(|folder| home.join(folder)));
    }
}

/// Links to what is `depth` folders below `original`.
fn link_below(inventory: &mut Inventory, original: &Path, place: &Path, depth: usize) {
    if !original.is_dir() {
        return;
    }
    let entry = if depth == 0 { CopyEntry::Link(original.into()) } else { CopyEntry::Folder };
    inventory.entries.insert(place.into(), entry);
    if depth > 0 {
        for item in items(original) {
            link_below(inventory, &item.path(), &place.join(item.file_name()), depth - 1);
        }
    }
}

/// The settings in `folders`, the strongest first, as one file; or the file that is broken.
fn settings(folders: &[PathBuf], inventory: &mut Inventory) -> Result<String, PathBuf> {
    let mut all = Table::new();
    for folder in folders.iter().rev() {
        let files = ["config", "config.toml"].map(|name| folder.join(name));
        let Some(file) = files.into_iter().find(|file| file.is_file()) else { continue };
        let table = fs::read_to_string(&file).ok().and_then(|text| text.parse::<Table>().ok());
        let mut table = table.ok_or(file)?;
        table.retain(|name, _| TABLES.contains(&name));
        merge(&mut all, table, folder.parent().unwrap_or(folder), inventory);
    }
    Ok(all.to_string())
}

/// Relative paths in `table` start from `base`.
fn merge(all: &mut Table, table: Table, base: &Path, inventory: &mut Inventory) {
    for (key, value) in table.into_iter().filter(|(key, _)| !is_dropped(key)) {
        match (all.entry(&key).or_insert_with(|| Table::new().into()), value) {
            (Value::Table(known), Value::Table(inner)) => merge(known, inner, base, inventory),
            (Value::Array(known), Value::Array(more)) => known.extend(more),
            (known, Value::String(path)) if SOURCES.contains(&&*key) => {
                let folder = base.join(path);
                let copied = inventory.counterpart(&folder);
                inventory.readable.extend(copied.is_none().then(|| folder.clone()));
                *known = copied.unwrap_or(folder).to_string_lossy().as_ref().into();
            }
            (known, Value::String(text)) => *known = without_login(text).into(),
            (known, value) => *known = value,
        }
    }
}

/// Variables under `[env]` go by their names, such as `API_TOKEN`.
fn is_dropped(key: &str) -> bool {
    let is_credential = |part| ["TOKEN", "SECRET", "PASSWORD", "KEY"].contains(&part);
    DROPPED.contains(&key) || key.split('_').any(is_credential)
}

fn without_login(text: String) -> String {
    match url::Url::parse(&text) {
        Ok(mut url) if url.password().is_some() => {
            let _ = (url.set_password(None), url.set_username(""));
            url.into()
        }
        _ => text,
    }
}
