//! All that a folder holds, to compare before and after.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Each file's bytes, by its path in the folder.
pub type Tree = BTreeMap<String, Vec<u8>>;

pub fn tree(folder: &Path) -> Tree {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    files.map(|path| (name(&path), fs::read(&path).unwrap())).collect()
}
