//! The `sh` of Git for Windows. The `bash` on `PATH` is WSL's, which is another machine.

use std::fs;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use devcrew_common::paths::slashed;

use super::super::Invocation;
use super::super::programs::{find_among, users_path};
use super::python;
use crate::git;

/// The folder, in a command's private one, that holds its `python3`.
pub const SHIMS: &str = ".devcrew";
const IN_INSTALLATION: &str = r"usr\bin\sh.exe";

pub fn find() -> Option<&'static Path> {
    static SHELL: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        // Git Bash and MSYS2 put it on `PATH`. Git's installer puts only git there.
        let on_path = find_among("sh", &users_path()).filter(|it| it.ends_with(IN_INSTALLATION));
        on_path.or_else(beside_git)
    });
    SHELL.as_deref()
}

fn beside_git() -> Option<PathBuf> {
    let answer = String::from_utf8(git().arg("--exec-path").output().ok()?.stdout).ok()?;
    // It names mingw64/libexec/git-core, or the like.
    let installation = Path::new(answer.trim()).ancestors().nth(3).filter(|it| it.is_absolute())?;
    std::path::absolute(installation.join(IN_INSTALLATION)).ok().filter(|shell| shell.is_file())
}

/// Why no command can run, if none can.
pub fn lack() -> Option<String> {
    let advice = "commands need the sh.exe of Git for Windows; install that with `winget install \
                  Git.Git`, and open a new terminal";
    find().is_none().then(|| advice.into())
}

/// The line goes in a file: a command line here is short, and this shell splits one by its own rules.
pub fn command(invocation: &Invocation) -> Result<Command> {
    let folder = invocation.scratch.join(SHIMS);
    fs::create_dir(&folder)?;
    // `python` is a virtual environment's if one is on `PATH`, and else the one that was found.
    let python3 = match python::find() {
        Some(_) => r#"exec python "$@""#,
        None => "echo python3: not found >&2; exit 127",
    };
    fs::write(folder.join("python3"), format!("#!/bin/sh\n{python3}\n"))?;

    // Set only now, because the first of Git's shells to start makes its TMP the /tmp of them all.
    let scratch = shlex::try_quote(&slashed(invocation.scratch))?.into_owned();
    let setup = format!("export TMPDIR={scratch} TMP={scratch} TEMP={scratch}");
    let script = folder.join("command");
    fs::write(&script, format!("{setup}; {}\n", invocation.line))?;

    let mut shell = Command::new(find().context("there is no shell")?);
    // Unquoted, a `'` or a `[` in the user's name would be read as syntax. No path holds a `"`.
    shell.raw_arg(format!("\"{}\"", slashed(&script)));
    Ok(shell)
}
