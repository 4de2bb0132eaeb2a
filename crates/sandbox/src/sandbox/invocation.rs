//! One command, before any system has a say in how it runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

use super::disk_limit::DiskLimit;
use super::grants::Grants;
use super::{Limits, environment, shell};

pub struct Invocation<'a> {
    pub line: &'a str,
    pub project: &'a Path,
    pub scratch: &'a Path,
    pub grants: &'a Grants,
    pub limits: Limits,
}

impl Invocation<'_> {
    /// The shell that runs the line, ready to start.
    pub fn command(&self) -> Result<Command> {
        Ok(self.equip(shell::command(self)?))
    }

    /// Gives `command` the folder, the variables and the streams.
    pub fn equip(&self, mut command: Command) -> Command {
        command
            .current_dir(self.project)
            .env_clear()
            .envs(environment::variables(self.scratch, self.grants))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        let folders = [self.project, self.scratch].into_iter().chain(self.grants.writable());
        folders.map(PathBuf::from).collect()
    }

    pub fn space(&self) -> DiskLimit {
        DiskLimit::of(self.writable(), self.limits.disk_bytes)
    }
}
