//! A working copy of a project. It is made once, and before each use only what differs is put right,
//! so build caches survive and nothing else that a command did.

mod cargo;
mod go;
mod inventory;
mod node;
mod python;
#[cfg(all(test, unix))]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{
    File, Metadata, {self},
};
use std::io::{
    ErrorKind, {self},
};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use devcrew_common::Host;

use self::inventory::{CopyEntry, Inventory};
use super::sandbox::{ScratchDir, changed};
use super::{Files, Project, ProjectDir, Sandbox, relative_path};

/// A folder that holds one of these is a build tool's cache. The last marks an unpacked crate.
const CACHE_MARKS: [&str; 3] = ["CACHEDIR.TAG", "CMakeCache.txt", ".cargo-ok"];

pub struct WorkingCopy {
    folder: ScratchDir,
    inventory: Inventory,
    /// What was put at each path, and how it looked then.
    placed: HashMap<PathBuf, (CopyEntry, Stamp)>,
}

/// Changes whenever a file does.
type Stamp = (i128, u64, Option<SystemTime>);

fn stamp(file: &Metadata) -> Stamp {
    (changed(file), file.len(), file.modified().ok())
}

/// Entries that take the place of the inventory's.
type Drafts = HashMap<PathBuf, CopyEntry>;

/// How the folder differs from what it should hold.
#[derive(Default)]
struct Differences {
    /// Made or changed by a command, or no longer wanted as they are.
    strays: Vec<PathBuf>,
    /// A C compiler's object files.
    objects: Vec<PathBuf>,
    /// In an order that has each folder before what it holds.
    missing: Vec<PathBuf>,
}

impl WorkingCopy {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let folder = ScratchDir::within(parent)?;
        Ok(Self { folder, inventory: Inventory::default(), placed: HashMap::new() })
    }

    /// Makes it the project with `files` written over it.
    pub fn sync(&mut self, project: &Project, files: &Files, host: &Host) -> Result<()> {
        if self.inventory.revision != Some(project.revision) {
            self.inventory = Inventory::take(project, self.folder.path(), host)?;
        }
        let drafts = self.drafts(project, files)?;
        let Differences { mut strays, objects, missing } = self.differences(&drafts)?;
        // A Makefile seldom lists all the headers that an object depends on.
        let is_harmless = |path: &PathBuf| {
            !path.starts_with(&self.inventory.top) || path.extension().is_some_and(|it| it == "c")
        };
        if !missing.iter().all(is_harmless) {
            strays.extend(objects);
        }
        for path in strays {
            let is_folder = path.symlink_metadata()?.is_dir();
            if is_folder || cfg!(windows) && path.is_dir() {
                fs::remove_dir_all(path)?;
            } else {
                fs::remove_file(path)?;
            }
        }
        let is_first = self.placed.is_empty();
        for path in missing {
            host.check_cancelled()?;
            let entry = drafts.get(&path).unwrap_or_else(|| &self.inventory.entries[&path]);
            match place(entry, &path, is_first) {
                // The user goes on working meanwhile.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                result => result.with_context(|| {
                    let name = path.strip_prefix(&self.inventory.root).unwrap_or(&path);
                    format!("cannot copy {}", name.display())
                })?,
            }
            let stamp = stamp(&path.symlink_metadata()?);
            self.placed.insert(path, (entry.clone(), stamp));
        }
        Ok(())
    }

    fn drafts(&self, project: &Project, files: &Files) -> Result<Drafts> {
        let (root, mut drafts) = (&self.inventory.root, Drafts::new());
        let original = ProjectDir::open(&project.root).ok();
        for (name, text) in files {
            let path = root.join(relative_path(name)?);
            for folder in path.ancestors().skip(1).take_while(|folder| folder != root) {
                let is_link =
                    matches!(self.inventory.entries.get(folder), Some(CopyEntry::Link(_)));
                anyhow::ensure!(!is_link, "{name} is behind a link");
                drafts.insert(folder.into(), CopyEntry::Folder);
            }
            let moved = project.removed.iter().find(|(_, to)| to.as_ref() == Some(name));
            let name = moved.map_or(name, |(from, _)| from);
            let original = original.as_ref().filter(|_| project.has(name) || moved.is_some());
            let bytes = original.map_or_else(|| text.clone().into(), |it| it.encode(name, text));
            // As the inventory has it, it need not be written, nor compiled again.
            if original.and_then(|it| it.bytes(name).ok()?).as_ref() != Some(&bytes)
                || moved.is_some()
                || !self.inventory.is_current(&path)
            {
                let mode_of = original.map(|it| it.root().join(name));
                drafts.insert(path, CopyEntry::Text { bytes, mode_of });
            }
        }
        Ok(drafts)
    }

    fn differences(&self, drafts: &Drafts) -> io::Result<Differences> {
        let entries = &self.inventory.entries;
        let (mut found, mut sound) = (Differences::default(), HashSet::new());
        let mut folders = vec![self.folder.path().to_owned()];
        while let Some(folder) = folders.pop() {
            for item in fs::read_dir(folder)? {
                let (path, file) = item.and_then(|it| Ok((it.path(), it.metadata()?)))?;
                let wanted = drafts.get_key_value(&path).or_else(|| entries.get_key_value(&path));
                match wanted {
                    Some((key, CopyEntry::Folder)) if file.is_dir() => {
                        sound.insert(key);
                        folders.push(path);
                    }
                    Some((key, entry)) if self.holds(&path, entry, &file) => {
                        sound.insert(key);
                    }
                    None if file.is_dir() && is_cache(&path) => {}
                    None if file.is_file() && path.extension().is_some_and(|it| it == "o") => {
                        found.objects.push(path)
                    }
                    _ => found.strays.push(path),
                }
            }
        }
        let wanted = entries.keys().chain(drafts.keys().filter(|it| !entries.contains_key(*it)));
        found.missing = wanted.filter(|path| !sound.contains(path)).cloned().collect();
        found.missing.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(found)
    }

    fn holds(&self, path: &Path, entry: &CopyEntry, file: &Metadata) -> bool {
        self.placed.get(path).is_some_and(|(placed, then)| placed == entry && *then == stamp(file))
    }

    /// Of a copy with no files written over it.
    pub fn is_changed(&self) -> bool {
        let Ok(Differences { strays, objects, missing }) = self.differences(&Drafts::new()) else {
            return true;
        };
        [strays, objects, missing].iter().flatten().any(|it| it.starts_with(&self.inventory.top))
    }

    pub fn workspace(&self) -> Result<ProjectDir> {
        Ok(ProjectDir::open(&self.inventory.root)?.temporary())
    }

    /// Gives `sandbox` the project's packages and toolchain settings.
    pub fn equip(&self, sandbox: Sandbox) -> Sandbox {
        let Inventory { top, tools, environments, readable, .. } = &self.inventory;
        let sandbox = environments.iter().fold(sandbox, |it, path| it.with_environment(path));
        sandbox.with_access(readable, [top, tools]).with_variables(self.variables_for(""))
    }

    pub fn variables_for(&self, folder: &str) -> Vec<(&'static str, OsString)> {
        let (inventory, folder) = (&self.inventory, &self.inventory.root.join(folder));
        let (venv, mut variables) = python::variables(inventory, folder);
        let programs = venv.into_iter().chain(node::programs(inventory, folder));
        variables.extend(std::env::join_paths(programs).ok().map(|path| ("PATH", path)));
        variables.extend(inventory.variables.iter().cloned());
        variables
    }

    pub fn withheld(&self) -> [(&[String], &'static str); 2] {
        let Inventory { withheld, outward_links, .. } = &self.inventory;
        [(withheld, "may hold secrets"), (outward_links, "are links out of the project")]
    }
}

fn is_cache(folder: &Path) -> bool {
    CACHE_MARKS.iter().any(|mark| folder.join(mark).exists())
}

/// Build tools go by times. So the first copy has the project's, and a later one is newer than all
/// that was built before it.
fn place(entry: &CopyEntry, path: &Path, is_first: bool) -> io::Result<()> {
    let (source, time) = match entry {
        CopyEntry::Folder => return fs::create_dir(path),
        CopyEntry::Link(target) => return link(target, path),
        CopyEntry::File { source, time, .. } => (Some(source), is_first.then_some(*time)),
        CopyEntry::Text { mode_of, .. } => (mode_of.as_ref(), None),
    };
    let source = source.map(File::open).transpose();
    let source = if let CopyEntry::Text { .. } = entry { source.ok().flatten() } else { source? };
    let mut file = File::create_new(path)?;
    match (entry, source.as_ref()) {
        (CopyEntry::Text { bytes, .. }, _) => io::Write::write_all(&mut file, bytes)?,
        (_, source) => source.map_or(Ok(()), |mut it| io::copy(&mut it, &mut file).map(drop))?,
    }
    file.set_modified(time.unwrap_or_else(SystemTime::now))?;
    source.map_or(Ok(()), |source| file.set_permissions(source.metadata()?.permissions()))
}

#[cfg(unix)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// A junction needs no privilege. A link to a file does, so where we lack it the file is copied.
#[cfg(windows)]
fn link(target: &Path, name: &Path) -> io::Result<()> {
    let whole = name.with_file_name("").join(target);
    if !whole.is_file() {
        return junction::create(whole, name);
    }
    std::os::windows::fs::symlink_file(target, name).or_else(|_| fs::copy(whole, name).map(drop))
}
