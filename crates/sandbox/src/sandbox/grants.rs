//! What a sandbox lets its commands reach beyond the project and the system.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Network {
    /// No sockets, because the system gives us no namespace to keep them in.
    Refused,
    /// TCP and UDP among the command's own processes.
    Loopback,
    /// TCP and UDP to wherever the user can reach.
    Internet,
}

#[derive(Clone, Debug)]
pub struct Grants {
    pub network: Network,
    /// Links are resolved in all but the last name of each.
    environments: Vec<PathBuf>,
    cache: Option<PathBuf>,
    pub readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Grants {
    pub fn new(network: Network) -> Self {
        let [environments, readable, writable] = Default::default();
        Self { network, environments, cache: None, readable, writable, variables: Vec::new() }
    }

    pub fn add_writable(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.writable.extend(folders);
    }

    pub fn writable(&self) -> impl Iterator<Item = &Path> {
        let folders = self.writable.iter().chain(&self.cache).map(PathBuf::as_path);
        folders.filter(|folder| is_real_folder(folder))
    }

    pub fn add_environment(&mut self, folder: &Path) {
        let locate = || {
            let folder = std::path::absolute(folder).ok()?;
            Some(dunce::canonicalize(folder.parent()?).ok()?.join(folder.file_name()?))
        };
        self.environments.extend(locate());
    }

    /// A cache only saves time, so commands do without one that cannot be made.
    pub fn set_cache(&mut self, folder: &Path) {
        self.cache =
            std::fs::create_dir_all(folder).and_then(|()| dunce::canonicalize(folder)).ok();
    }

    /// Every environment that was named, whether or not it can be used.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn named_environments(&self) -> &[PathBuf] {
        &self.environments
    }

    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn environments(&self) -> impl Iterator<Item = &Path> {
        self.environments.iter().map(PathBuf::as_path).filter(|folder| is_real_folder(folder))
    }

    pub fn cache(&self) -> Option<&Path> {
        self.cache.as_deref().filter(|folder| is_real_folder(folder))
    }
}

/// Asked anew for each command: a link, cloned or planted since, would pass the grant to its target.
fn is_real_folder(folder: &Path) -> bool {
    folder.is_dir() && dunce::canonicalize(folder).is_ok_and(|real| real == folder)
}
