//! Finds the Python that a project's virtual environment was made from.
//!
//! The environment may come from a cloned repository, along with a folder dressed up as an
//! installation. So its word counts only where Python's library is, and no link leads on from there.

use std::path::{Path, PathBuf};

use super::toolchains::{base_of_virtual_environment, entries};

const INTERPRETERS: &str = "python* pypy*";
const LIBRARIES: &str = "lib lib64";
/// OpenSSL fails on settings that it can see but not read.
const SETTINGS: &str = "ssl/openssl.cnf";

pub fn readable(environment: &Path) -> Vec<PathBuf> {
    let bin = environment.join("bin");
    let targets = entries(&bin, INTERPRETERS).into_iter().filter_map(|it| it.canonicalize().ok());
    let mut bases: Vec<_> = targets.filter_map(|it| it.parent().map(PathBuf::from)).collect();
    // An environment made with `--copies` has no link.
    bases.extend(base_of_virtual_environment(&bin));
    bases.sort();
    bases.dedup();
    bases.iter().filter_map(|base| installation(base)).flatten().collect()
}

/// What the interpreters in the resolved folder `bin` need, if they belong to an installation.
fn installation(bin: &Path) -> Option<Vec<PathBuf>> {
    let prefix = bin.parent().filter(|_| bin.ends_with("bin"))?;
    let libraries = unlinked(prefix, LIBRARIES);
    // Python finds its own library by this file.
    let mut versions = libraries.iter().flat_map(|library| unlinked(library, INTERPRETERS));
    versions.find(|version| version.join("os.py").is_file())?;
    Some([libraries, unlinked(bin, INTERPRETERS), unlinked(prefix, SETTINGS)].concat())
}

fn unlinked(folder: &Path, names: &str) -> Vec<PathBuf> {
    let mut paths = entries(folder, names);
    paths.retain(|path| path.canonicalize().is_ok_and(|real| real == *path));
    paths
}
