//! Where commands find programs, and what this system calls them.

use std::env;
use std::path::{Path, PathBuf};

#[cfg(windows)]
use super::windows::python;
#[cfg(windows)]
use super::windows::shell;

/// The folder in which a Python virtual environment keeps its programs.
pub const VENV_PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
/// These choose a toolchain's version, also for the folders below theirs.
pub const VERSION_FILES: &str = ".python-version .node-version rust-toolchain rust-toolchain.toml";

/// The program that a command gets for `name`, outside any project's environment. On Windows the
/// name needs no `.exe` or `.cmd`, `python3` is whichever Python 3 works, and `sh` is Git's.
pub fn find_program(name: &str) -> Option<PathBuf> {
    #[cfg(windows)]
    match name {
        "python3" => return Some(python::find()?.interpreter.clone()),
        "sh" => return shell::find().map(Into::into),
        _ => {}
    }
    find_among(name, &search_path())
}

/// A command line of ours as a person would type it on this system.
pub fn native_line(line: &str) -> String {
    #[cfg(windows)]
    let python = python::find().map_or("python", |python| python.name);
    #[cfg(not(windows))]
    let python = "python3";
    respell(line, python, VENV_PROGRAMS)
}

/// Only programs are respelled, and never their arguments.
fn respell(line: &str, python: &str, venv_programs: &str) -> String {
    let step = |step: &str| match step.strip_prefix("python3 ") {
        Some(rest) => format!("{python} {rest}"),
        None if step.trim_start_matches(". ").starts_with(".venv/bin/") => {
            step.replacen("bin", venv_programs, 1)
        }
        None => step.into(),
    };
    line.split(" && ").map(step).collect::<Vec<_>>().join(" && ")
}

/// The folders on a command's `PATH`.
pub fn search_path() -> Vec<PathBuf> {
    // Git's tools come before the system's, whose `bash`, `find` and `sort` are other programs.
    #[cfg(windows)]
    let first = [shell::find(), python::find().map(|python| &*python.interpreter)];
    #[cfg(not(windows))]
    let first: [Option<&Path>; 0] = [];
    let first = first.into_iter().filter_map(|program| Some(program?.parent()?.into()));
    first.chain(users_path()).collect()
}

/// `PATH` without relative entries, by which a project's file could pose as a toolchain.
pub fn users_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

pub fn find_among(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    which::which_in(name, env::join_paths(folders).ok(), Path::new(".")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_found_by_its_bare_name() {
        assert!(find_program("python3").unwrap().is_absolute());
        assert_eq!(find_program("sh").unwrap().file_stem().unwrap(), "sh");
        assert_eq!(find_program("no-such-program"), None);
    }

    #[test]
    fn programs_are_respelled_and_arguments_are_not() {
        let line =
            "python3 -m venv .venv && . .venv/bin/activate && python3 a.py python3 .venv/bin/";
        assert_eq!(respell(line, "python3", "bin"), line);
        assert_eq!(
            respell(line, "py", "Scripts"),
            "py -m venv .venv && . .venv/Scripts/activate && py a.py python3 .venv/bin/"
        );
    }
}
