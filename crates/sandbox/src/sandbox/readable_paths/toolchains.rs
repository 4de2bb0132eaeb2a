//! Finds the toolchains that `PATH` leads to, so that a command can read them and not what is near.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::super::programs::VERSION_FILES;

/// A `bin` folder that holds one of these belongs to an installation.
const PROGRAMS: &str = "python3 python node npm npx tsc deno bun go rustc cargo cc gcc clang java ruby perl php pytest";

/// What an installation needs beside its `bin`. Not `etc` or dot files: they hold registry tokens.
const INSTALLATION: &str = "bin lib lib64 libexec include share pyvenv.cfg conf \
    ssl/openssl.cnf etc/openssl@3/openssl.cnf x86_64-conda* aarch64-conda* Cellar Frameworks opt";
const GO_ROOT: &str = "src pkg go.env VERSION";
/// What the `shims` of pyenv and its like need beside them.
const VERSION_MANAGER: &str = "bin libexec plugins pyenv.d rbenv.d version versions";
const RUSTUP: &str = "toolchains settings.toml";

/// Entries of `path` in `project` or in one of its `environments` count for nothing.
pub fn readable(
    path: &[PathBuf],
    project: &Path,
    environments: &[PathBuf],
    home: Option<&Path>,
    rustup: Option<&Path>,
) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let mut bins = BTreeSet::new();
    // A command or a repository can plant links there, which must not widen a command's reach.
    let is_projects = |step: &Path| step == project || environments.iter().any(|it| it == step);
    let in_project = |folder: &Path| {
        folder.ancestors().any(|step| {
            is_projects(step) || step.canonicalize().is_ok_and(|step| is_projects(&step))
        })
    };
    let trusted = path.iter().filter(|folder| !in_project(folder));
    for folder in trusted.filter_map(|folder| folder.canonicalize().ok()) {
        for program in entries(&folder, PROGRAMS).into_iter().filter(|program| program.is_file()) {
            bins.insert(folder.clone());
            // A virtual environment's Python, for one, is a link into another installation.
            if let Ok(target) = program.canonicalize() {
                bins.extend(target.parent().map(Path::to_path_buf));
                found.insert(target);
            }
        }
        if let Some(manager) = folder.parent().filter(|_| folder.ends_with("shims")) {
            found.extend(entries(manager, VERSION_MANAGER));
        }
        found.insert(folder);
    }
    let bases: Vec<_> = bins.iter().filter_map(|bin| base_of_virtual_environment(bin)).collect();
    bins.extend(bases);

    for prefix in bins.iter().filter(|bin| bin.ends_with("bin")).filter_map(|bin| bin.parent()) {
        if home.is_some_and(|home| home.starts_with(prefix)) {
            continue;
        }
        // ~/.local/share holds the user's data, key rings included.
        let parts = if prefix.ends_with(".local") { "lib" } else { INSTALLATION };
        found.extend(entries(prefix, parts));
        if prefix.join("pkg/tool").is_dir() {
            found.extend(entries(prefix, GO_ROOT));
        }
    }
    // Toolchains fail on one of these that they can see but not read.
    let settings = format!("{VERSION_FILES} package.json");
    let above = project.ancestors().skip(1).flat_map(|folder| entries(folder, &settings));
    found.extend(above.filter(|file| file.symlink_metadata().is_ok_and(|it| it.is_file())));
    found.extend(rustup.into_iter().flat_map(|rustup| entries(rustup, RUSTUP)));
    found.extend(home.iter().flat_map(|home| entries(&home.join(".local/lib"), "python*")));
    found
}

/// The `bin` folder of the Python that a virtual environment was made from.
pub fn base_of_virtual_environment(bin: &Path) -> Option<PathBuf> {
    let settings = Some(bin.with_file_name("pyvenv.cfg")).filter(|file| file.is_file())?;
    let settings = fs::read_to_string(settings).ok()?;
    Path::new(settings.lines().find_map(|line| line.strip_prefix("home = "))?).canonicalize().ok()
}

/// The paths in `folder` for a list of names split by spaces. A final `*` matches any end.
pub fn entries(folder: &Path, names: &str) -> Vec<PathBuf> {
    let expand = |name: &str| match name.strip_suffix('*') {
        None => vec![folder.join(name)],
        Some(start) => (fs::read_dir(folder).into_iter().flatten().flatten())
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
            .map(|entry| entry.path())
            .collect(),
    };
    names.split_whitespace().flat_map(expand).collect()
}
