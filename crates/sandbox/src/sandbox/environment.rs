//! The environment of a command: a short list of ours, and nothing else of the user's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::grants::{Grants, Network};
use super::installer;
use super::programs::search_path;

/// These choose a toolchain, its options, a terminal or a time zone, and hold no secrets.
const INHERITED: &[&str] = &[
    "TZ",
    "TERM",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "RUSTUP_TOOLCHAIN",
    "GOROOT",
    "JAVA_HOME",
    "DEVELOPER_DIR",
    "CC",
    "CXX",
    "CFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "PKG_CONFIG_PATH",
    "RUSTFLAGS",
    "RUSTDOCFLAGS",
    "CARGO_BUILD_JOBS",
];

/// Windows programs need these to find the system, each other and their settings.
const WINDOWS: &str = "APPDATA COMSPEC LOCALAPPDATA NUMBER_OF_PROCESSORS OS PATHEXT \
    PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE \
    SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";

/// Older versions of macOS have no `C.UTF-8`.
const LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// These name the private folder. On Windows the shell sets the rest once it has started.
const PRIVATE: &[&str] =
    if cfg!(windows) { &["HOME", "USERPROFILE"] } else { &["HOME", "TMPDIR", "TMP", "TEMP"] };

const FIXED: &[(&str, &str)] = &[
    ("LANG", LOCALE),
    ("LC_ALL", LOCALE),
    ("PYTHONUTF8", "1"),
    // What a program printed before it was stopped must not be lost in a buffer.
    ("PYTHONUNBUFFERED", "1"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONHASHSEED", "0"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("CARGO_NET_OFFLINE", "true"),
    // sccache needs a server, and a cache that commands cannot reach.
    ("RUSTC_WRAPPER", ""),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("GOTOOLCHAIN", "local"),
    ("GOPROXY", "off"),
    // These would install packages before they run anything.
    ("UV_NO_SYNC", "1"),
    ("UV_OFFLINE", "1"),
    ("pnpm_config_verify_deps_before_run", "false"),
    ("npm_config_update_notifier", "false"),
];

const CACHES: [(&str, &str); 2] = [("GOCACHE", "go-build"), ("XDG_CACHE_HOME", "xdg")];

/// The user's variables without which programs on this system do not work.
pub fn system_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    WINDOWS.split_whitespace().filter(|_| cfg!(windows)).filter_map(with_value)
}

fn with_value(name: &str) -> Option<(&str, OsString)> {
    Some((name, env::var_os(name)?))
}

pub fn variables(scratch: &Path, grants: &Grants) -> Vec<(OsString, OsString)> {
    let inherited = INHERITED.iter().copied().filter_map(with_value).chain(system_variables());
    let fixed = FIXED.iter().map(|&(name, value)| (name, value.into()));
    let private = PRIVATE.iter().map(|&name| (name, scratch.into()));
    let (paths, granted): (Vec<_>, Vec<_>) =
        grants.variables.iter().cloned().partition(|(name, _)| *name == "PATH");
    let own_path = paths.iter().flat_map(|(_, path)| env::split_paths(path));
    let path = own_path.filter(|folder| folder.is_absolute()).chain(search_path());
    #[cfg(windows)]
    let path = [scratch.join(super::shell::SHIMS)].into_iter().chain(path);
    // Toolchains that would look for themselves under the real home folder.
    let located = [
        ("PATH", env::join_paths(path).ok()),
        ("RUSTUP_HOME", rustup_home().map(Into::into)),
        #[cfg(unix)]
        ("PYTHONUSERBASE", env::home_dir().map(|home| home.join(".local").into())),
        // Apple's `python3`, `cc` and `git` note here where the real ones are. The user's own notes
        // are obeyed outside the sandbox.
        #[cfg(target_os = "macos")]
        ("xcrun_db", Some(grants.cache().unwrap_or(scratch).join("xcrun_db").into())),
    ];
    let located = located.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let caches = grants
        .cache()
        .into_iter()
        .flat_map(|cache| CACHES.map(|(name, folder)| (name, cache.join(folder).into())));
    let ours = inherited.chain(fixed).chain(private).chain(located).chain(caches).chain(granted);
    let mut variables: Vec<_> = ours.map(|(name, value)| (name.into(), value)).collect();
    if grants.network == Network::Internet {
        variables.extend(installer::variables());
    } else {
        // Or npm would try the network for a minute.
        variables.push(("npm_config_offline".into(), "true".into()));
    }
    variables
}

pub fn rustup_home() -> Option<PathBuf> {
    let named = env::var_os("RUSTUP_HOME").map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(".rustup"))).filter(|home| home.is_dir())
}
