//! Go's module cache, read-only, and the user's settings that bear on a build.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs};

use devcrew_common::paths;

use super::inventory::{Inventory, items};

const SETTINGS: [&str; 3] = ["GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED"];

pub fn add(inventory: &mut Inventory) {
    if !inventory.entries.keys().any(|path| path.ends_with("go.mod")) {
        return;
    }
    inventory.variables.extend(SETTINGS.iter().filter_map(|&name| Some((name, setting(name)?))));
    let go_path = setting("GOPATH").and_then(|paths| env::split_paths(&paths).next());
    let go_path = go_path.or_else(|| Some(env::home_dir()?.join("go")));
    let cache = setting("GOMODCACHE").map(PathBuf::from);
    let cache = cache.or_else(|| Some(go_path?.join("pkg/mod")));
    let Some(cache) = cache.filter(|folder| folder.is_dir()) else { return };
    // `cache/vcs` holds clones, whose addresses can hold a login.
    let modules = items(&cache).map(|item| item.path()).filter(|path| !path.ends_with("cache"));
    inventory.readable.extend(modules.chain([cache.join("cache/download")]));
    inventory.variables.push(("GOMODCACHE", cache.into()));
}

/// From the environment, or from the file that `go env -w` writes.
fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty()).or_else(|| {
        let file = env::var_os("GOENV").map(PathBuf::from);
        let file = file.or_else(|| Some(paths::config_folder()?.join("go/env")))?;
        let text = fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.into()))
    })
}
