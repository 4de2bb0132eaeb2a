//! Git, as the program runs it on a user's repository.

use std::path::Path;
use std::process::{Command, Stdio};

/// It runs no hook or monitor, fetches nothing unasked, and does not take a folder that came with a
/// clone for a repository, whose settings could name any program.
pub fn git() -> Command {
    let mut git = Command::new("git");
    for setting in
        ["core.fsmonitor=false", "core.hooksPath=/dev/null", "safe.bareRepository=explicit"]
    {
        git.args(["-c", setting]);
    }
    git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
    git
}

/// The files beneath `folder` that git tracks, relative to it. None outside a repository.
pub fn tracked_files(folder: &Path) -> Vec<String> {
    let listing =
        git().args(["ls-files", "-z", "--recurse-submodules"]).current_dir(folder).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let paths = listing.split(|&byte| byte == 0).filter_map(|path| str::from_utf8(path).ok());
    paths.filter(|path| !path.is_empty()).map(Into::into).collect()
}
