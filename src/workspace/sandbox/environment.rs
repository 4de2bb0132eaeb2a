//! The environment of a command: a short list of ours, and nothing else of the user's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::grants::{Grants, Network};
use super::installer;

/// These choose a toolchain or a time zone, and hold no secrets.
const INHERITED: &[&str] = &[
    "TZ",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "RUSTUP_TOOLCHAIN",
    "GOROOT",
    "JAVA_HOME",
    "SYSTEMROOT",
];

const FIXED: &[(&str, &str)] = &[
    ("LANG", "C.UTF-8"),
    ("LC_ALL", "C.UTF-8"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUTF8", "1"),
    // What a program printed before it was stopped must not be lost in a buffer.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONHASHSEED", "0"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("GOTOOLCHAIN", "local"),
];

const CACHES: [(&str, &str); 2] = [("GOCACHE", "go-build"), ("XDG_CACHE_HOME", "xdg")];

pub fn variables(scratch: &Path, grants: &Grants) -> Vec<(OsString, OsString)> {
    let inherited = INHERITED.iter().filter_map(|&name| Some((name, env::var_os(name)?)));
    let fixed = FIXED.iter().map(|&(name, value)| (name, value.into()));
    let private = ["HOME", "TMPDIR", "TMP", "TEMP"].map(|name| (name, scratch.into()));
    // Toolchains that would look for themselves under the real home folder.
    let located = [
        ("PATH", env::join_paths(program_folders(grants).chain(search_path())).ok()),
        ("RUSTUP_HOME", rustup_home().map(Into::into)),
        ("PYTHONUSERBASE", dirs::home_dir().map(|home| home.join(".local").into())),
    ];
    let located = located.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let caches = grants
        .cache()
        .into_iter()
        .flat_map(|cache| CACHES.map(|(name, folder)| (name, cache.join(folder).into())));
    let ours = inherited.chain(fixed).chain(private).chain(located).chain(caches);
    let mut variables: Vec<_> = ours.map(|(name, value)| (name.into(), value)).collect();
    if grants.network == Network::Internet {
        variables.extend(installer::variables());
    }
    variables
}

/// Where the granted environments keep their programs, if `PATH` can spell that.
fn program_folders(grants: &Grants) -> impl Iterator<Item = PathBuf> {
    let folders = grants.environments().flat_map(|it| [it.join("bin"), it.join(".bin")]);
    folders.filter(|folder| folder.is_dir() && env::join_paths([folder]).is_ok())
}

/// `PATH` without relative entries, by which a project's file could pose as a toolchain.
pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

pub fn rustup_home() -> Option<PathBuf> {
    let named = env::var_os("RUSTUP_HOME").map(PathBuf::from);
    named.or_else(|| Some(dirs::home_dir()?.join(".rustup"))).filter(|home| home.is_dir())
}
