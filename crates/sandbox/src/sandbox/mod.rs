//! Shell commands that can reach the project folder and little else. `docs/safety.md` has the rules.

mod capture;
mod environment;
mod git;
mod grants;
mod installer;
mod invocation;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod process_group;
/// The parts that need no Mac are tested on Linux too.
#[cfg(all(test, target_os = "linux"))]
mod macos {
    mod probe;
    mod profile;
}
mod disk_limit;
mod output;
mod programs;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod readable_paths;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod resources;
mod scratch;
#[cfg(unix)]
mod shell;
#[cfg(test)]
mod tests;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;
#[cfg(windows)]
mod windows;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use devcrew_common::{Host, Question};

use self::capture::Capture;
pub use self::environment::system_variables;
use self::git::GitConfigSnapshot;
pub(super) use self::git::changed;
use self::grants::{Grants, Network};
use self::invocation::Invocation;
#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(target_os = "linux")]
use self::linux::Landlock as Backend;
#[cfg(target_os = "macos")]
use self::macos as system;
#[cfg(target_os = "macos")]
use self::macos::Seatbelt as Backend;
pub use self::output::CommandOutput;
#[cfg(unix)]
use self::process_group as unsandboxed;
pub(super) use self::programs::{VENV_PROGRAMS, VERSION_FILES};
pub use self::programs::{find_program, native_line};
pub(super) use self::scratch::ScratchDir;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use self::unsupported as system;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use self::unsupported::NoBackend as Backend;
#[cfg(windows)]
use self::windows::job as unsandboxed;
#[cfg(windows)]
use self::windows::shell;
use super::ProjectDir;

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

impl Limits {
    fn passed_by(&self, processes: usize, memory_bytes: u64) -> Option<Termination> {
        if processes > self.processes {
            return Some(Termination::TooManyProcesses(self.processes));
        }
        (memory_bytes > self.memory_bytes).then_some(Termination::TooMuchMemory(self.memory_bytes))
    }
}

/// How a command ended. It displays as the rest of the sentence "the command ...".
#[derive(Clone, Debug, PartialEq)]
pub enum Termination {
    /// As in a shell, death by a signal gives 128 plus its number.
    Exited(i32),
    TimedOut(Duration),
    TooMuchMemory(u64),
    TooMuchDisk(u64),
    TooManyProcesses(usize),
    /// It could not be sandboxed, and nobody agreed to run it unsandboxed. Holds the reason.
    NotRun(String),
}

impl fmt::Display for Termination {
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

impl From<ExitStatus> for Termination {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Exited(128 + signal);
        }
        Self::Exited(status.code().unwrap_or(1))
    }
}

/// In a short phrase, what sandboxes commands on this system, or why nothing does.
pub fn sandbox_backend() -> Result<String, String> {
    let (backend, network) = system::support();
    let network = if network == Network::Loopback { "a private loopback" } else { "no network" };
    Ok(format!("{}, with {network}", backend?))
}

/// Keeps a running command within bounds.
trait Supervisor {
    /// The process whose output and status are the command's.
    fn child(&mut self) -> &mut Child;

    /// Takes up to a [`TICK`], and names the limit that the command has passed, if any.
    fn watch(&mut self) -> Option<Termination>;

    /// Ends the command and whatever it started.
    fn stop(&mut self);
}

/// Runs commands in one project folder.
#[derive(Clone, Debug)]
pub struct Sandbox {
    project: PathBuf,
    limits: Limits,
    /// Or why commands cannot be sandboxed.
    backend: Result<Backend, String>,
    grants: Grants,
}

impl Sandbox {
    pub fn new(workspace: &ProjectDir, limits: Limits) -> Self {
        let (backend, network) = system::support();
        Self { project: workspace.root().into(), limits, backend, grants: Grants::new(network) }
    }

    /// Opens the network to a package installer that the user has consented to.
    pub fn with_network(mut self) -> Self {
        self.grants.network = Network::Internet;
        self
    }

    /// Lets commands read and run, but not change, a virtual environment or `node_modules` that
    /// lies outside the project. A link is ignored.
    pub fn with_environment(mut self, folder: &Path) -> Self {
        self.grants.add_environment(folder);
        self
    }

    /// Lets commands read and write more than the project. A link among `writable` is ignored.
    pub fn with_access(mut self, readable: &[PathBuf], writable: [&PathBuf; 2]) -> Self {
        self.grants.readable.extend_from_slice(readable);
        self.grants.add_writable(writable.map(PathBuf::clone));
        self
    }

    /// These replace any that were given before. A `PATH` among them comes before the user's.
    pub fn with_variables(mut self, variables: Vec<(&'static str, OsString)>) -> Self {
        self.grants.variables = variables;
        self
    }

    /// Lets commands keep compilers' caches in `folder`, which is made if it is missing.
    pub fn with_cache(mut self, folder: &Path) -> Self {
        self.grants.set_cache(folder);
        self
    }

    /// Whether a command that runs can talk to a TCP server of its own, as an unsandboxed one can.
    #[cfg(all(test, target_os = "linux"))]
    pub fn has_loopback(&self) -> bool {
        self.backend.is_err() || self.grants.network != Network::Refused
    }

    /// For tests' own commands: where they cannot be sandboxed at all, they run without a question.
    pub fn trusted(workspace: &ProjectDir, limits: Limits) -> Self {
        Self {
            #[cfg(not(any(target_os = "linux", target_os = "macos")))]
            backend: Ok(Backend::Waived),
            ..Self::new(workspace, limits)
        }
    }

    /// For tests: as it is on a system that cannot enforce a sandbox.
    pub fn unenforceable(workspace: &ProjectDir, limits: Limits) -> Self {
        Self { backend: Err("this is a test".into()), ..Self::new(workspace, limits) }
    }

    /// Lowers the time limit to `time`.
    pub fn within(mut self, time: Duration) -> Self {
        self.limits.time = self.limits.time.min(time);
        self
    }

    /// Replaces the limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Whether commands run without the user's approval of each.
    pub fn is_enforced(&self) -> bool {
        self.backend.is_ok()
    }

    /// Runs a line of `sh`. A command that fails or is not run is an [`CommandOutput`], not an error.
    pub fn run(&self, line: &str, host: &Host) -> Result<CommandOutput> {
        self.run_with(line, &[], host)
    }

    /// Like [`Self::run`], with files, as names and contents, put in the command's `$TMPDIR` first.
    pub fn run_with(
        &self,
        line: &str,
        files: &[(&str, &str)],
        host: &Host,
    ) -> Result<CommandOutput> {
        host.check_cancelled()?;
        ensure!(!line.contains('\0'), "the command holds a NUL character");
        ensure!(line.len() <= MAX_COMMAND_BYTES, "the command is over {MAX_COMMAND_BYTES} bytes");
        let refusal = self.refusal(line, host);
        host.check_cancelled()?;

        let scratch = ScratchDir::new(files)?;
        match refusal {
            Some(reason) => {
                Ok(self.output(Termination::NotRun(reason), Default::default(), &scratch))
            }
            None => self.execute(line, &scratch, host),
        }
    }

    fn refusal(&self, line: &str, host: &Host) -> Option<String> {
        if let Some(lack) = shell::lack() {
            return Some(lack);
        }
        let cause = self.backend.as_ref().err()?;
        let answer = match host.ask(&Question::RunUnsandboxed { command: line.into() }) {
            Some(true) => return None,
            Some(false) => "running it unsandboxed was declined",
            None => "there is nobody to ask; use a terminal to approve each command",
        };
        Some(format!("it cannot be sandboxed here ({cause}), and {answer}"))
    }

    fn execute(&self, line: &str, scratch: &ScratchDir, host: &Host) -> Result<CommandOutput> {
        let Self { project, grants, limits, .. } = self;
        let invocation =
            Invocation { line, project, scratch: scratch.path(), grants, limits: *limits };
        let git = GitConfigSnapshot::of(project);
        let mut guard = match self.backend {
            Ok(backend) => system::spawn(&invocation, backend),
            Err(_) => unsandboxed::spawn(&invocation),
        }
        .context("cannot start the command")?;

        let stdout = Capture::start(guard.child().stdout.take(), limits.output_bytes);
        let stderr = Capture::start(guard.child().stderr.take(), limits.output_bytes);
        let ending = self.wait(guard.as_mut(), host);
        guard.stop();
        if git != GitConfigSnapshot::of(project) {
            host.notice(format!(
                "a command changed the settings or hooks in {}, which git obeys outside the \
                 sandbox; read them before you use git there",
                self.project.join(".git").display()
            ));
        }
        Ok(self.output(ending?, [stdout.finish(), stderr.finish()], scratch))
    }

    fn output(
        &self,
        ending: Termination,
        [stdout, stderr]: [Vec<u8>; 2],
        scratch: &ScratchDir,
    ) -> CommandOutput {
        let reports = output::reports_in(scratch.path());
        let (project, scratch) = (self.project.clone(), scratch.path().into());
        CommandOutput { ending, stdout, stderr, project, scratch, reports }
    }

    fn wait(&self, guard: &mut dyn Supervisor, host: &Host) -> Result<Termination> {
        let started = Instant::now();
        loop {
            host.check_cancelled()?;
            if let Some(status) = guard.child().try_wait()? {
                return Ok(status.into());
            }
            if started.elapsed() >= self.limits.time {
                return Ok(Termination::TimedOut(self.limits.time));
            }
            if let Some(ending) = guard.watch() {
                return Ok(ending);
            }
        }
    }
}
