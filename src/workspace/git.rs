//! Git, as the program runs it on a user's repository.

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
