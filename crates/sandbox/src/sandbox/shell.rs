//! The shell of a Unix system.

use std::process::Command;

use anyhow::Result;

use super::Invocation;

pub const SHELL: &str = "/bin/sh";

/// Why no command can run, if none can.
pub fn lack() -> Option<String> {
    None
}

pub fn command(invocation: &Invocation) -> Result<Command> {
    let mut shell = Command::new(SHELL);
    shell.args(["-c", "--", invocation.line]);
    Ok(shell)
}
