//! What a working copy should hold: the project's files, ignored ones too, and its packages.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{
    DirEntry, Metadata, {self},
};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use devcrew_common::Host;
use devcrew_common::paths::slashed;
use devcrew_common::text::regex;
use regex::Regex;

use super::super::project::{NEVER, holds_key, is_secret, is_test_data};
use super::super::sandbox::VERSION_FILES;
use super::super::{Project, tracked_files};
use super::{Stamp, cargo, go, is_cache, node, python, stamp};

/// Files over this size are copied until they add up to the next, and then are read in place.
const LARGE_BYTES: u64 = 1 << 20;
const MAX_LARGE_BYTES: u64 = 256 << 20;
/// An ignored folder with more is read in place.
const MAX_IGNORED_ENTRIES: usize = 5_000;
/// The time of each ignored file: in 2001, so that `make` takes no stale build product for fresh.
const LONG_AGO: Duration = Duration::from_secs(1_000_000_000);

/// A member's manifest, the file above it that can declare its workspace, and the declaration.
static WORKSPACES: LazyLock<[(&str, &str, Regex); 5]> = LazyLock::new(|| {
    [
        ("Cargo.toml", "Cargo.toml", regex(r"(?m)^\[workspace\b")),
        ("package.json", "package.json", regex(r#""workspaces"\s*:"#)),
        ("package.json", "pnpm-workspace.yaml", regex("packages")),
        ("pyproject.toml", "pyproject.toml", regex(r"(?m)^\[tool\.uv\.workspace\]")),
        ("go.mod", "go.work", regex("use")),
    ]
});

#[derive(Clone, PartialEq)]
pub enum CopyEntry {
    Folder,
    File { source: PathBuf, stamp: Stamp, time: SystemTime },
    Text { bytes: Vec<u8>, mode_of: Option<PathBuf> },
    Link(PathBuf),
}

/// Paths are absolute, and those of the copy unless they are called original.
#[derive(Default)]
pub struct Inventory {
    /// Of the [`Project`] that it was taken from.
    pub revision: Option<u64>,
    pub entries: HashMap<PathBuf, CopyEntry>,
    /// The project's folder, or that of the workspace which it is a member of.
    pub top: PathBuf,
    pub original_top: PathBuf,
    pub root: PathBuf,
    /// Beside `top`, for toolchains' own folders.
    pub tools: PathBuf,
    /// The original virtual environments and `node_modules`.
    pub environments: Vec<PathBuf>,
    /// Other originals that links lead to.
    pub readable: Vec<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
    pub python: python::PythonSetup,
    /// Relative to the top.
    pub withheld: Vec<String>,
    /// Links that lead out of the project. A clone could have planted them, so they grant nothing.
    pub outward_links: Vec<String>,
}

impl Inventory {
    /// For a copy of `project` in `folder`.
    pub fn take(project: &Project, folder: &Path, host: &Host) -> Result<Self> {
        let original_top =
            if project.is_surveyed { workspace_of(&project.root) } else { &project.root };
        // Tests and tools can depend on the folder's name.
        let top = folder.join("copy").join(original_top.file_name().unwrap_or("project".as_ref()));
        let mut inventory = Self {
            revision: Some(project.revision),
            root: top.iter().chain(project.root.strip_prefix(original_top)?).collect(),
            tools: folder.join("tools"),
            original_top: original_top.into(),
            top,
            ..Self::default()
        };
        for path in [&inventory.root, &inventory.tools] {
            let folders = path.ancestors().take_while(|step| *step != folder);
            inventory.entries.extend(folders.map(|step| (step.into(), CopyEntry::Folder)));
        }

        let mut walk = Walk { project, host, found: Vec::new(), large_bytes: 0, inventory };
        walk.folder(original_top)?;
        let mut inventory = walk.finish();
        for folder in inventory.environments.clone() {
            if folder.ends_with("node_modules") {
                node::add(&mut inventory, &folder);
            }
        }
        inventory.add_version_files();
        if project.is_surveyed && original_top.join(".git").exists() {
            inventory.add_empty_repository();
        }
        python::add(&mut inventory);
        cargo::add(&mut inventory, &project.root);
        go::add(&mut inventory);
        Ok(inventory)
    }

    /// Scripts ask whether they are in a checkout, and where its top is. The real history and
    /// settings can hold secrets.
    fn add_empty_repository(&mut self) {
        let folders = [".git", ".git/objects", ".git/refs"];
        self.entries.extend(folders.map(|name| (self.top.join(name), CopyEntry::Folder)));
        let head = CopyEntry::Text { bytes: "ref: refs/heads/main\n".into(), mode_of: None };
        self.entries.insert(self.top.join(".git/HEAD"), head);
    }

    /// The nearest of each kind from above the project, so that the same toolchains run.
    fn add_version_files(&mut self) {
        for name in VERSION_FILES.split(' ') {
            let above = self.original_top.ancestors().skip(1).map(|folder| folder.join(name));
            let mut files = above.filter_map(|path| Some((path.symlink_metadata().ok()?, path)));
            if let Some((file, path)) = files.find(|(file, _)| file.is_file()) {
                self.entries.insert(self.top.with_file_name(name), copy_of(path, &file, true));
            }
        }
    }

    /// Where the copy has what is at `original`, if that is in the project.
    pub fn counterpart(&self, original: &Path) -> Option<PathBuf> {
        let below = original.strip_prefix(&self.original_top).ok()?;
        Some(self.top.iter().chain(below).collect())
    }

    /// A link as the copy has it, where it must not lead back to the original project.
    pub fn relink(&self, original: &Path) -> Option<CopyEntry> {
        let target = fs::read_link(original).ok()?;
        Some(CopyEntry::Link(self.counterpart(&target).unwrap_or(target)))
    }

    /// `text` with the copy's path wherever it has the project's.
    pub fn relocate(&self, text: &str) -> String {
        let (from, to) = (self.original_top.to_string_lossy(), self.top.to_string_lossy());
        let mut pieces = text.split(&*from);
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |text, rest| {
            let is_longer_name =
                rest.starts_with(|c: char| c.is_alphanumeric() || "_-.".contains(c));
            text + if is_longer_name { &from } else { &to } + rest
        })
    }

    /// The folders that hold a file of one of these names, less those of test data.
    pub fn folders_with(&self, names: &[&str]) -> Vec<PathBuf> {
        let is_named = |path: &&PathBuf| names.iter().any(|name| path.ends_with(name));
        let files = self.entries.keys().filter(is_named);
        let own = files.filter(|path| {
            path.strip_prefix(&self.top).is_ok_and(|path| !is_test_data(&slashed(path)))
        });
        let mut folders: Vec<_> = own.filter_map(|path| Some(path.parent()?.to_owned())).collect();
        folders.sort();
        folders.dedup();
        folders
    }

    /// Whether the original of the file at `path` is as it was when it was listed.
    pub fn is_current(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some(CopyEntry::File { source, stamp: then, .. })
            if source.metadata().is_ok_and(|now| stamp(&now) == *then))
    }
}

/// What a folder holds. One that cannot be read holds nothing that a test could use.
pub fn items(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The outermost workspace that `root` is a member of, within its repository and below home.
fn workspace_of(root: &Path) -> &Path {
    let home = std::env::home_dir().unwrap_or_default();
    let below = root.ancestors().take_while(|folder| !folder.join(".git").exists());
    let above = below.filter_map(Path::parent).take_while(|folder| !home.starts_with(folder));
    let declares = |folder: &&Path| {
        WORKSPACES.iter().any(|(manifest, file, declaration)| {
            root.join(manifest).exists()
                && fs::read_to_string(folder.join(file)).is_ok_and(|it| declaration.is_match(&it))
        })
    };
    above.filter(declares).last().unwrap_or(root)
}

struct Walk<'a> {
    project: &'a Project,
    inventory: Inventory,
    /// By original path, each with whether it is one of the project's files.
    found: Vec<(PathBuf, CopyEntry, bool)>,
    large_bytes: u64,
    host: &'a Host,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path) -> Result<()> {
        for item in items(folder) {
            self.host.check_cancelled()?;
            let (path, Ok(file)) = (item.path(), item.metadata()) else { continue };
            let is_environment =
                || path.ends_with("node_modules") || path.join("pyvenv.cfg").exists();
            if file.is_dir() && is_environment() {
                self.inventory.environments.push(path);
            } else if !self.project.is_surveyed
                || NEVER.iter().any(|name| item.file_name() == *name)
            {
                continue;
            } else if file.is_symlink() {
                if dunce::canonicalize(&path)
                    .is_ok_and(|it| self.inventory.counterpart(&it).is_none())
                {
                    self.inventory.outward_links.push(self.name_of(&path));
                }
                self.found.extend(self.inventory.relink(&path).map(|link| (path, link, false)));
            } else if file.is_file() {
                self.file(path, &file);
            } else if file.is_dir() && !is_cache(&path) {
                self.subfolder(path)?;
            }
        }
        Ok(())
    }

    fn subfolder(&mut self, path: PathBuf) -> Result<()> {
        let noted = |it: &Inventory| it.withheld.len() + it.environments.len();
        let (start, noted_before) = (self.found.len(), noted(&self.inventory));
        self.folder(&path)?;
        let inside = &self.found[start..];
        let is_bulk = inside.len() > MAX_IGNORED_ENTRIES
            && noted(&self.inventory) == noted_before
            && inside.iter().all(|(.., is_listed)| !is_listed);
        if is_bulk {
            self.found.truncate(start);
            self.read_in_place(path);
        } else {
            self.found.push((path, CopyEntry::Folder, false));
        }
        Ok(())
    }

    fn file(&mut self, path: PathBuf, file: &Metadata) {
        let own_name = path.strip_prefix(&self.project.root).map(slashed);
        if own_name.as_ref().is_ok_and(|name| self.project.hidden.contains(name)) {
            return;
        }
        let is_listed = own_name.is_ok_and(|name| self.project.has(&name));
        if !is_listed && is_secret(&self.name_of(&path)) {
            return self.inventory.withheld.push(self.name_of(&path));
        }
        if file.len() > LARGE_BYTES {
            if self.large_bytes + file.len() > MAX_LARGE_BYTES {
                return self.read_in_place(path);
            }
            self.large_bytes += file.len();
        }
        self.found.push((path.clone(), copy_of(path, file, is_listed), is_listed));
    }

    fn read_in_place(&mut self, path: PathBuf) {
        self.inventory.readable.push(path.clone());
        self.found.push((path.clone(), CopyEntry::Link(path), false));
    }

    fn name_of(&self, path: &Path) -> String {
        slashed(path.strip_prefix(&self.inventory.original_top).unwrap_or(path))
    }

    fn finish(mut self) -> Inventory {
        for (path, entry, is_listed) in std::mem::take(&mut self.found) {
            let is_unexamined = !is_listed && matches!(entry, CopyEntry::File { .. });
            match if is_unexamined { holds_key(&path) } else { Ok(false) } {
                Ok(true) => self.inventory.withheld.push(self.name_of(&path)),
                Ok(false) => {
                    let place = self.inventory.counterpart(&path);
                    self.inventory.entries.extend(place.map(|place| (place, entry)));
                }
                Err(_unreadable) => {}
            }
        }
        self.add_fixtures();
        self.inventory
    }

    /// A key or a `.env` that is committed among tests is there to be read by them.
    fn add_fixtures(&mut self) {
        let Inventory { withheld, original_top, top, entries, .. } = &mut self.inventory;
        let is_for_tests = |name: &String| is_test_data(name) || name.ends_with(".env.test");
        if withheld.iter().any(is_for_tests) {
            let tracked = tracked_files(original_top);
            for name in withheld.extract_if(.., |it| is_for_tests(it) && tracked.contains(it)) {
                let source = original_top.join(&name);
                let entry = source.metadata().map(|file| copy_of(source, &file, true));
                entries.extend(entry.map(|entry| (top.join(name), entry)));
            }
        }
        withheld.sort();
    }
}

fn copy_of(source: PathBuf, file: &Metadata, keeps_time: bool) -> CopyEntry {
    let time = file.modified().ok().filter(|_| keeps_time);
    CopyEntry::File {
        source,
        stamp: stamp(file),
        time: time.unwrap_or(SystemTime::UNIX_EPOCH + LONG_AGO),
    }
}
