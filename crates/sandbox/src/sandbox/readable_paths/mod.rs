//! What a sandboxed command can read, besides the places where it can write.

mod base_python;
mod toolchains;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use super::grants::Network;
use super::{Invocation, environment, installer, programs};

/// Folders, each with names in it that are split by spaces. A final `*` matches any end.
pub type PathTable = &'static [(&'static str, &'static str)];

/// `system`, the toolchains and the grants, and for an installer `internet` too.
pub fn readable(
    invocation: &Invocation,
    system: PathTable,
    internet: PathTable,
) -> BTreeSet<PathBuf> {
    let Invocation { project, grants, .. } = invocation;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut found = toolchains::readable(
        &programs::search_path(),
        project,
        grants.named_environments(),
        home.as_deref(),
        environment::rustup_home().as_deref(),
    );
    for folder in grants.environments() {
        found.insert(folder.into());
        found.extend(base_python::readable(folder));
    }
    found.extend(grants.readable.iter().cloned());
    if grants.network == Network::Internet {
        found.extend(listed(internet).chain(installer::named_paths()));
    }
    let holds_home = |path: &Path| home.as_ref().is_some_and(|home| home.starts_with(path));
    let resolved = found.into_iter().filter_map(|path| path.canonicalize().ok());
    let narrow = resolved.filter(|path| path.parent().is_some() && !holds_home(path));
    narrow.chain(listed(system)).collect()
}

fn listed(listing: PathTable) -> impl Iterator<Item = PathBuf> {
    listing.iter().flat_map(|(folder, names)| toolchains::entries(Path::new(folder), names))
}
