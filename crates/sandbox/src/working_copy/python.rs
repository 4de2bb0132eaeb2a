//! A virtual environment for the copy: links to the installed packages, except that the project's
//! own come from the copy, whether they were installed editable or plainly.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use devcrew_common::text::regex;
use regex::{NoExpand, Regex};

use super::super::find_program;
use super::super::sandbox::VENV_PROGRAMS;
use super::inventory::{CopyEntry, Inventory, items};

const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// Where a project keeps its packages, besides next to its manifest.
const SOURCE_FOLDERS: [&str; 3] = ["src", "lib", "python"];
/// A larger file is neither a launcher nor a list of paths.
const MAX_SCRIPT_BYTES: u64 = 256 << 10;

static SHEBANG: LazyLock<Regex> = LazyLock::new(|| regex(r"\A#!/\S*/bin/python[\d.]*"));

/// Its paths are the copy's.
#[derive(Default)]
pub struct PythonSetup {
    /// Those in the project, the usual names first.
    venvs: Vec<PathBuf>,
    /// The one that the user has activated, if it lies outside the project.
    active: Option<PathBuf>,
    /// The folders that the project's installable packages are imported from.
    import_roots: Vec<PathBuf>,
}

pub fn add(inventory: &mut Inventory) {
    let installable = inventory.folders_with(&MANIFESTS);
    inventory.python.import_roots = import_roots(inventory, &installable);
    let roots = import_roots(inventory, &[vec![inventory.root.clone()], installable].concat());

    let mut venvs = inventory.environments.clone();
    venvs.retain(|folder| !folder.ends_with("node_modules"));
    venvs.sort_by_key(|venv| (!venv.ends_with(".venv"), !venv.ends_with("venv"), venv.clone()));
    for original in venvs {
        let Some(place) = inventory.counterpart(&original) else { continue };
        Venv { inventory, place: &place, roots: &roots }.add(&original, &place);
        inventory.python.venvs.push(place);
    }
    let active = find_program("python3").and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    let active = active.filter(|it| it.join("pyvenv.cfg").exists());
    if let Some(original) = active.filter(|it| inventory.counterpart(it).is_none()) {
        let place = inventory.tools.join("venv");
        Venv { inventory, place: &place, roots: &roots }.add(&original, &place);
        inventory.environments.push(original);
        inventory.python.active = Some(place);
    }
}

fn import_roots(inventory: &Inventory, projects: &[PathBuf]) -> Vec<PathBuf> {
    let has = |path: &Path| inventory.entries.contains_key(path);
    let is_root = |folder: &PathBuf| has(folder) && !has(&folder.join("__init__.py"));
    let inner = |project: &PathBuf| SOURCE_FOLDERS.map(|name| project.join(name));
    projects.iter().flat_map(inner).filter(is_root).chain(projects.iter().cloned()).collect()
}

/// The programs of the environment nearest to `folder`, and the variables that go with it.
pub fn variables(
    inventory: &Inventory,
    folder: &Path,
) -> (Option<PathBuf>, Vec<(&'static str, OsString)>) {
    let PythonSetup { venvs, active, import_roots } = &inventory.python;
    let beside = |folder: &Path| venvs.iter().find(|venv| venv.parent() == Some(folder));
    let venv = folder.ancestors().find_map(beside).or(active.as_ref());

    let users = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
    let users = users.iter().flat_map(env::split_paths);
    let mut path: Vec<_> = users
        .filter_map(|it| if it.is_relative() { Some(it) } else { inventory.counterpart(&it) })
        .collect();
    // Nothing can be taken out of a shared Python, and Windows's launchers hold the original's path.
    if venv.is_none() || cfg!(windows) {
        path.extend(import_roots.iter().cloned());
    }
    let path = env::join_paths(path).ok().filter(|it| !it.is_empty()).map(|it| ("PYTHONPATH", it));
    let variables = venv.map(|venv| ("VIRTUAL_ENV", venv.into())).into_iter().chain(path);
    (venv.map(|venv| venv.join(VENV_PROGRAMS)), variables.collect())
}

struct Venv<'a> {
    inventory: &'a mut Inventory,
    place: &'a Path,
    roots: &'a [PathBuf],
}

impl Venv<'_> {
    /// The folders that lead to its programs and to `site-packages` are real, and the rest is linked.
    fn add(&mut self, folder: &Path, place: &Path) {
        let is_site = folder.ends_with("site-packages");
        let is_programs = place == self.place.join(VENV_PROGRAMS);
        let mut own_roots = Vec::new();
        for item in items(folder) {
            let (path, name) = (item.path(), item.file_name().to_string_lossy().to_lowercase());
            let (inner, is_folder) =
                (place.join(item.file_name()), item.file_type().is_ok_and(|it| it.is_dir()));
            let leads_on = ["lib", "lib64", "bin", "scripts", "site-packages"].contains(&&*name)
                || name.starts_with("py");
            if is_site && self.replace(&path, &inner, item.file_name(), &mut own_roots) {
                continue;
            }
            if is_folder && !is_site && leads_on {
                self.add(&path, &inner);
                continue;
            }
            let names_paths = is_programs
                || name.ends_with(".pth")
                || name.ends_with(".egg-link")
                || name.ends_with(".py") && name.contains("editable");
            let entry = match fs::read_link(&path) {
                // Such as `lib64`.
                Ok(target) if target.is_relative() && path.is_dir() => CopyEntry::Link(target),
                Err(_) if names_paths && let Some(text) = self.relocated(&path) => {
                    CopyEntry::Text { bytes: text.into(), mode_of: Some(path) }
                }
                _ => CopyEntry::Link(path),
            };
            self.inventory.entries.insert(inner, entry);
        }
        if !own_roots.is_empty() {
            let lines: String = own_roots.iter().map(|it| format!("{}\n", it.display())).collect();
            let entry = CopyEntry::Text { bytes: lines.into(), mode_of: None };
            self.inventory.entries.insert(place.join("_working_copy.pth"), entry);
        }
        self.inventory.entries.insert(place.into(), CopyEntry::Folder);
    }

    /// A launcher or a list of paths, made to name the copy.
    fn relocated(&self, file: &Path) -> Option<String> {
        file.metadata().ok().filter(|it| it.len() <= MAX_SCRIPT_BYTES)?;
        let mut text = fs::read_to_string(file).ok()?;
        if file.extension().is_some_and(|it| it == "pth") {
            let real = |line: &str| {
                let path = dunce::canonicalize(line).ok().filter(|_| Path::new(line).is_absolute());
                format!("{}\n", path.unwrap_or(line.into()).display())
            };
            text = text.lines().map(real).collect();
        }
        let python = self.place.join("bin/python").to_string_lossy().into_owned();
        // The kernel ends an interpreter's path at a space.
        let shebang = if python.contains(' ') {
            format!("#!/usr/bin/env -S {}", shlex::try_quote(&python).ok()?)
        } else {
            format!("#!{python}")
        };
        Some(SHEBANG.replace(&self.inventory.relocate(&text), NoExpand(&shebang)).into())
    }

    /// If `installed`, which is imported as `module`, is a copy of the project's code, leaves it
    /// out, notes where the copy has that code, and says so.
    fn replace(
        &mut self,
        installed: &Path,
        place: &Path,
        module: impl AsRef<Path>,
        own_roots: &mut Vec<PathBuf>,
    ) -> bool {
        let (module, entries) = (module.as_ref(), &self.inventory.entries);
        let mut roots = self.roots.iter().filter(|root| entries.contains_key(&root.join(module)));
        let is_module = module.extension().is_some_and(|it| it == "py");
        let is_code = |root: &&PathBuf| {
            is_module || entries.contains_key(&root.join(module).join("__init__.py"))
        };
        if let Some(root) = roots.clone().find(is_code) {
            self.add_extension_modules(installed, &root.join(module));
            own_roots.extend((!own_roots.contains(root)).then(|| root.clone()));
            return true;
        }
        // A namespace package, which others' code may share.
        if roots.next().is_none() || !installed.is_dir() || installed.join("__init__.py").exists() {
            return false;
        }
        for item in items(installed) {
            let (name, path) = (item.file_name(), item.path());
            if !self.replace(&path, &place.join(&name), module.join(&name), own_roots) {
                self.inventory.entries.insert(place.join(name), CopyEntry::Link(path));
            }
        }
        self.inventory.entries.insert(place.into(), CopyEntry::Folder);
        true
    }

    /// What was compiled at installation is not among the sources.
    fn add_extension_modules(&mut self, installed: &Path, source: &Path) {
        for item in items(installed) {
            let (path, place) = (item.path(), source.join(item.file_name()));
            if self.inventory.entries.get(&place) == Some(&CopyEntry::Folder) {
                self.add_extension_modules(&path, &place);
            } else if path.extension().is_some_and(|it| it == "so" || it == "pyd") {
                self.inventory.entries.entry(place).or_insert(CopyEntry::Link(path));
            }
        }
    }
}
