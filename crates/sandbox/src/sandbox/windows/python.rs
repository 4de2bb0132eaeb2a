//! Finds a Python 3 that works. Few installers make a `python3`, and the one that Windows comes with
//! only points to the Store.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::super::programs::{find_among, users_path};

const NAMES: [&str; 3] = ["python", "py", "python3"];
/// Python 2 fails on the `-I` that keeps this from importing anything in the current folder.
const WHERE: &str = "import sys; sys.stdout.buffer.write(sys.executable.encode())";

pub struct Python {
    /// What the user types for it.
    pub name: &'static str,
    pub interpreter: PathBuf,
}

pub fn find() -> Option<&'static Python> {
    static PYTHON: LazyLock<Option<Python>> = LazyLock::new(|| NAMES.into_iter().find_map(ask));
    PYTHON.as_ref()
}

fn ask(name: &'static str) -> Option<Python> {
    let mut python = Command::new(find_among(name, &users_path())?);
    // The install manager would otherwise download a Python.
    python.env("PYTHON_MANAGER_AUTOMATIC_INSTALL", "false");
    let answer = python.args(["-I", "-c", WHERE]).stdin(Stdio::null()).output().ok()?;
    let interpreter = PathBuf::from(String::from_utf8(answer.stdout).ok()?);
    (answer.status.success() && interpreter.is_absolute()).then_some(Python { name, interpreter })
}
