//! Shell commands that can reach the project folder and little else. `docs/safety.md` has the rules.

mod capture;
mod environment;
#[cfg(unix)]
mod git;
mod grants;
mod installer;
#[cfg(target_os = "linux")]
mod linux;
mod scratch;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod unconfined;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::capture::Capture;
use self::grants::{Grants, Network};
use self::scratch::Scratch;
use super::Workspace;
use crate::event::{Host, Question};

/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;
/// How long a guard watches before the clock and Ctrl-C get another look.
const TICK: Duration = Duration::from_millis(10);

/// What one command, with everything that it starts, may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: u64,
    /// Of any one file.
    pub file_bytes: u64,
    /// By which a disk's free space may fall, or by half if that is less.
    pub disk_bytes: u64,
    pub processes: usize,
    /// Kept of each stream: half from its start and half from its end.
    pub output_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory_bytes: 4 << 30,
            file_bytes: 1 << 30,
            disk_bytes: 8 << 30,
            processes: 256,
            output_bytes: 1 << 20,
        }
    }
}

/// How a command ended. It displays as the rest of the sentence "the command ...".
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// As in a shell, death by a signal gives 128 plus its number.
    Exited(i32),
    TimedOut(Duration),
    TooMuchMemory(u64),
    TooMuchDisk(u64),
    TooManyProcesses(usize),
    /// It could not be confined, and nobody agreed to run it unconfined. Holds the reason.
    NotRun(String),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::TimedOut(time) => write!(f, "was stopped at its time limit of {time:?}"),
            Self::TooMuchMemory(bytes) => {
                write!(f, "was stopped for using more than {} MiB of memory", bytes >> 20)
            }
            Self::TooMuchDisk(bytes) => {
                write!(f, "was stopped because free disk space fell by over {} MiB", bytes >> 20)
            }
            Self::TooManyProcesses(count) => {
                write!(f, "was stopped for running more than {count} processes at once")
            }
            Self::NotRun(reason) => write!(f, "was not run: {reason}"),
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Exited(128 + signal);
        }
        Self::Exited(status.code().unwrap_or(1))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    project: PathBuf,
    scratch: PathBuf,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// Both streams, with paths made relative so that they read the same wherever the project is.
    pub fn text(&self) -> String {
        let streams = [&self.stdout, &self.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let project = self.project.to_string_lossy();
        streams
            .iter()
            .map(|stream| stream.trim_end())
            .filter(|stream| !stream.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
            .replace(&*self.scratch.to_string_lossy(), "$TMPDIR")
            .replace(&format!("file://{project}/"), "")
            .replace(&format!("{project}/"), "")
    }
}

/// Keeps a running command within bounds.
trait Guard {
    /// Takes up to a [`TICK`], and names the limit that the command has passed, if any.
    fn watch(&mut self) -> Option<Ending>;

    /// Ends the command and whatever it started.
    fn stop(&mut self, child: &mut Child);
}

/// Runs commands in one project folder.
#[derive(Clone, Debug)]
pub struct Sandbox {
    project: PathBuf,
    limits: Limits,
    /// The version of Landlock to use, or why commands cannot be confined.
    confinement: Result<i64, String>,
    grants: Grants,
}

impl Sandbox {
    pub fn new(workspace: &Workspace, limits: Limits) -> Self {
        #[cfg(target_os = "linux")]
        let (confinement, network) = linux::support();
        #[cfg(not(target_os = "linux"))]
        let (confinement, network) = (Err("confinement needs Linux".into()), Network::Refused);
        Self { project: workspace.root().into(), limits, confinement, grants: Grants::new(network) }
    }

    /// Opens the network to a package installer that the user has consented to.
    pub fn with_network(mut self) -> Self {
        self.grants.network = Network::Internet;
        self
    }

    /// Lets commands read and run, but not change, a virtual environment or `node_modules` that
    /// lies outside the project, and puts its programs first on `PATH`. A link is ignored.
    pub fn with_environment(mut self, folder: &Path) -> Self {
        self.grants.add_environment(folder);
        self
    }

    /// Lets commands keep compilers' caches in `folder`, which is made if it is missing.
    pub fn with_cache(mut self, folder: &Path) -> Self {
        self.grants.set_cache(folder);
        self
    }

    /// Whether a command that runs can talk to a TCP server of its own, as an unconfined one can.
    #[cfg(test)]
    pub fn has_loopback(&self) -> bool {
        self.confinement.is_err() || self.grants.network != Network::Refused
    }

    /// A sandbox as it is on a system without confinement.
    #[cfg(test)]
    pub fn unconfinable(workspace: &Workspace, limits: Limits) -> Self {
        Self { confinement: Err("this is a test".into()), ..Self::new(workspace, limits) }
    }

    /// Lowers the time limit to `time`.
    pub fn within(mut self, time: Duration) -> Self {
        self.limits.time = self.limits.time.min(time);
        self
    }

    pub fn confinement(&self) -> Result<String, String> {
        self.confinement.clone().map(|abi| format!("Landlock {abi}"))
    }

    /// Whether commands run without the user's approval of each.
    pub fn is_confined(&self) -> bool {
        self.confinement.is_ok()
    }

    /// Runs a line of `sh`. A command that fails or is not run is an [`Output`], not an error.
    pub fn run(&self, line: &str, host: &Host) -> Result<Output> {
        self.run_with(line, &[], host)
    }

    /// Like [`Self::run`], with files, as names and contents, put in the command's `$TMPDIR` first.
    pub fn run_with(&self, line: &str, files: &[(&str, &str)], host: &Host) -> Result<Output> {
        host.proceed()?;
        ensure!(!line.contains('\0'), "the command holds a NUL character");
        ensure!(line.len() <= MAX_COMMAND_BYTES, "the command is over {MAX_COMMAND_BYTES} bytes");
        let refusal = self.refusal(line, host);
        host.proceed()?;

        let scratch = Scratch::new(files)?;
        let (ending, stdout, stderr) = match refusal {
            Some(reason) => (Ending::NotRun(reason), Vec::new(), Vec::new()),
            None => self.execute(line, &scratch, host)?,
        };
        let (project, scratch) = (self.project.clone(), scratch.path().into());
        Ok(Output { ending, stdout, stderr, project, scratch })
    }

    fn refusal(&self, line: &str, host: &Host) -> Option<String> {
        let cause = self.confinement.as_ref().err()?;
        let answer = match host.ask(&Question::RunUnconfined { command: line.into() }) {
            Some(true) => return None,
            Some(false) => "running it unconfined was declined",
            None => "there is nobody to ask; use a terminal to approve each command",
        };
        Some(format!("it cannot be confined here ({cause}), and {answer}"))
    }

    fn execute(
        &self,
        line: &str,
        scratch: &Scratch,
        host: &Host,
    ) -> Result<(Ending, Vec<u8>, Vec<u8>)> {
        let mut command = Command::new(if cfg!(unix) { "/bin/sh" } else { "sh" });
        command
            .args(["-c", "--", line])
            .current_dir(&self.project)
            .env_clear()
            .envs(environment::variables(scratch.path(), &self.grants))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(unix)]
        let git = git::GitControls::of(&self.project);
        let (mut child, mut guard) = match self.confinement {
            #[cfg(target_os = "linux")]
            Ok(abi) => linux::spawn(
                command,
                abi,
                [&self.project, scratch.path()],
                &self.grants,
                self.limits,
            ),
            _ => unconfined::spawn(command),
        }
        .context("cannot start the command")?;

        let stdout = Capture::start(child.stdout.take(), self.limits.output_bytes);
        let stderr = Capture::start(child.stderr.take(), self.limits.output_bytes);
        let ending = self.wait(&mut child, guard.as_mut(), host);
        guard.stop(&mut child);
        #[cfg(unix)]
        if git != git::GitControls::of(&self.project) {
            host.notice(format!(
                "a command changed the settings or hooks in {}, which git obeys outside the \
                 sandbox; read them before you use git there",
                self.project.join(".git").display()
            ));
        }
        Ok((ending?, stdout.finish(), stderr.finish()))
    }

    fn wait(&self, child: &mut Child, guard: &mut dyn Guard, host: &Host) -> Result<Ending> {
        let started = Instant::now();
        loop {
            host.proceed()?;
            if let Some(status) = child.try_wait()? {
                return Ok(status.into());
            }
            if started.elapsed() >= self.limits.time {
                return Ok(Ending::TimedOut(self.limits.time));
            }
            if let Some(ending) = guard.watch() {
                return Ok(ending);
            }
        }
    }
}
