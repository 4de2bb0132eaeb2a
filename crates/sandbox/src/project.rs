//! The files of a project that exists, as far as the crew may see them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;
use devcrew_common::paths::slashed;
use devcrew_common::text::regex;
use ignore::{DirEntry, WalkBuilder};
use rayon::prelude::*;
use regex::{Regex, bytes};

use super::{ProjectDir, Removals, relative_path, tracked_files};

const MAX_FILES: usize = 200_000;
/// A file that holds a key and is larger than this is not a key file.
const MAX_KEY_BYTES: u64 = 16 << 10;

/// Left out even where no `.gitignore` says so.
pub(super) const NEVER: [&str; 8] =
    [".git", ".hg", ".svn", "__pycache__", ".pytest_cache", ".mypy_cache", ".tox", ".nox"];

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let whole = r"\.env(rc|\..*)?|\.(npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials)|id_(rsa|dsa|ecdsa|ed25519)";
    let data = r"\.?([\w.-]*[-_.])?(secrets?|credentials?|service[-_]?account)([-_][\w-]*|\.(prod|dev|test|stag|local)\w*)?(\.(json|ya?ml|toml|ini|cfg|conf|txt|xml|properties))?";
    let typed = r"[^/]*\.(env|pem|key|p12|pfx|jks|keystore|kdbx|tfstate(\.backup)?|tfvars)|tokens?\.(json|txt)";
    let folders = r"\.(ssh|aws|gnupg|kube|docker|secrets)/.*|(secrets|credentials)/[^/.]*(\.(json|ya?ml|toml|ini|txt))?";
    regex(&format!("(?i)(^|/)({whole}|{data}|{typed}|{folders})$"))
});
static PRIVATE_KEY: LazyLock<bytes::Regex> = LazyLock::new(|| {
    bytes::Regex::new(r"PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/]{16}").expect("valid")
});

#[derive(Clone, Debug, Default)]
pub struct Project {
    pub(super) root: PathBuf,
    /// Relative to the root, in order: what git tracks or does not ignore, less secrets.
    pub files: Vec<String>,
    /// Files that were left out for what they may hold.
    pub secrets: Vec<String>,
    /// Files in the folder that a working copy goes without.
    pub(super) hidden: HashSet<String>,
    /// Those of them that a change removes.
    pub(super) removed: Removals,
    /// Otherwise its files are all new, and only its installed packages are copied.
    pub(super) is_surveyed: bool,
    /// Differs after each survey and each write, when a working copy must look at the folder again.
    pub(super) revision: u64,
}

impl Project {
    pub fn survey(root: &Path, host: &Host) -> Result<Self> {
        let mut project = Self::list(root, host)?;
        let is_key = |path: &&String| {
            host.check_cancelled().is_ok() && holds_key(&root.join(path)).unwrap_or(false)
        };
        let keys: Vec<_> = project.files.par_iter().filter(is_key).cloned().collect();
        host.check_cancelled()?;
        project.files.retain(|path| place_in(&keys, path).is_err());
        project.secrets.extend(keys);
        Ok(project)
    }

    /// The paths of [`Self::survey`]'s files and of any keys among them, for which no file is read.
    pub fn paths(root: &Path, host: &Host) -> Result<Vec<String>> {
        Ok(Self::list(root, host)?.files)
    }

    /// Goes by names alone.
    fn list(root: &Path, host: &Host) -> Result<Self> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_made = !entry.file_type().is_some_and(|kind| kind.is_file())
                && ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|it| entry.path().join(it).exists());
            !(NEVER.contains(&&*name) || name == "node_modules" || is_made)
        };
        let mut walk = walk_as_git(root);
        walk.filter_entry(is_wanted);
        let mut paths = Vec::new();
        for entry in walk.build() {
            host.check_cancelled()?;
            let entry = entry.context("cannot list the project; add that folder to .gitignore")?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                paths.extend(entry.path().strip_prefix(root)?.to_str().map(slashed));
            }
            ensure!(
                paths.len() <= MAX_FILES,
                "{} holds over {MAX_FILES} files; work on a part of it, or add its data to \
                 .gitignore",
                root.display()
            );
        }
        let is_left_out = |path: &String| {
            place_in(&paths, path).is_err()
                && !path.split('/').any(|name| name == "node_modules")
                && root.join(path).symlink_metadata().is_ok_and(|it| it.is_file())
        };
        let ignored: Vec<_> = tracked_files(root).into_iter().filter(is_left_out).collect();
        paths.extend(ignored);
        paths.sort_by(|a, b| a.split('/').cmp(b.split('/')));
        paths.dedup();
        paths.retain(|path| relative_path(path).is_ok());
        let (secrets, files) = paths.into_iter().partition(|path| is_secret(path));
        Ok(Self { files, secrets, is_surveyed: true, ..Self::environments_of(root) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn has(&self, path: &str) -> bool {
        place_in(&self.files, path).is_ok()
    }

    /// Counts a file that has been written since the survey.
    pub fn add(&mut self, path: String) {
        self.revision = rand::random();
        if let Err(place) = place_in(&self.files, &path) {
            self.files.insert(place, path);
        }
    }

    pub fn hide(&mut self, paths: HashSet<String>) {
        self.files.retain(|path| !paths.contains(path));
        (self.hidden, self.revision) = (paths, rand::random());
    }

    /// Working copies then go without these, and a file that moves keeps its mode and encoding.
    pub fn remove(&mut self, removed: &Removals) {
        self.hide(removed.keys().cloned().collect());
        self.removed = removed.clone();
    }

    pub fn has_removals(&self) -> bool {
        !self.removed.is_empty()
    }

    pub fn read(&self, path: &str) -> Option<String> {
        self.text_of(path).ok()
    }

    /// Like [`Self::read`], with the reason for a failure.
    pub fn text_of(&self, path: &str) -> Result<String> {
        ProjectDir::open(&self.root)?.read(path)
    }

    /// Only the packages that are installed in `root`, for a project whose files are all new.
    pub fn environments_of(root: &Path) -> Self {
        Self { root: root.into(), revision: rand::random(), ..Self::default() }
    }
}

/// A binary search of `paths`, which are in the order of a walk.
fn place_in(paths: &[String], path: &str) -> Result<usize, usize> {
    paths.binary_search_by(|it| it.split('/').cmp(path.split('/')))
}

/// In order and with hidden files, less what git would ignore, in a repository or not.
pub fn walk_as_git(folder: &Path) -> WalkBuilder {
    // In a repository no `.gitignore` above it counts.
    let whole = folder.canonicalize().unwrap_or_default();
    let is_in_repository = whole.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).require_git(is_in_repository).sort_by_file_name(Ord::cmp);
    walk
}

/// Whether a file's name says that it holds passwords, tokens or keys.
pub fn is_secret(path: &str) -> bool {
    let is_template = [".example", ".sample", ".template"].iter().any(|end| path.ends_with(end));
    SECRET_NAME.is_match(path) && !is_template
}

/// Whether its name or its content says so.
pub fn holds_secrets(path: &str, content: &[u8]) -> bool {
    is_secret(path) || PRIVATE_KEY.is_match(content)
}

pub(super) fn holds_key(file: &Path) -> io::Result<bool> {
    let file = fs::File::open(file)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() <= MAX_KEY_BYTES {
        io::Read::read_to_end(&mut &file, &mut bytes)?;
    }
    Ok(PRIVATE_KEY.is_match(&bytes))
}

/// Whether a file lies in a folder that convention keeps for tests and what they read.
pub fn is_test_data(path: &str) -> bool {
    const FOLDERS: [&str; 9] = [
        "test",
        "tests",
        "spec",
        "__tests__",
        "__mocks__",
        "fixtures",
        "__fixtures__",
        "testdata",
        "test_data",
    ];
    path.rsplit('/').skip(1).any(|folder| FOLDERS.contains(&folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_code_about_them() {
        for path in [
            ".env.local",
            "a/prod.env",
            "secrets/db.txt",
            "secrets.prod.yaml",
            "token.json",
            "x.tfstate.backup",
            "ID_RSA",
        ] {
            assert!(is_secret(path), "{path}");
        }
        for path in
            [".env.example", "secrets.py", "credentials/store.go", "tokenizer.json", "src/keys.rs"]
        {
            assert!(!is_secret(path), "{path}");
        }
    }

    #[test]
    fn every_file_is_found_though_a_walk_is_not_in_the_order_of_strings() {
        let root = tempfile::tempdir().unwrap();
        let (workspace, paths) =
            (ProjectDir::open(root.path()).unwrap(), ["a/b", "a/é", "a b", "a-b/c", "a.py", "b"]);
        paths.iter().for_each(|path| workspace.write(path, "").unwrap());
        let mut project = Project::survey(root.path(), &Host::silent()).unwrap();
        ["a/c", "b"].into_iter().for_each(|path| project.add(path.into()));
        assert_eq!(project.files.len(), 7);
        assert!(paths.iter().all(|path| project.has(path)) && project.has("a/c"));
        assert!(!project.has("a"));
    }

    #[test]
    fn what_is_ignored_above_a_repository_is_not_ignored_in_it() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join("app/.git")).unwrap();
        fs::write(home.path().join(".gitignore"), "*").unwrap();
        fs::write(home.path().join("app/a.py"), "").unwrap();
        assert_eq!(
            Project::survey(&home.path().join("app"), &Host::silent()).unwrap().files,
            ["a.py"]
        );
    }
}
