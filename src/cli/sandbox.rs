//! `sandbox`: one command, run as the crew's commands run.

use std::io::{
    ErrorKind, IsTerminal, Write, {self},
};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use devcrew_common::text::printable;
use devcrew_sandbox::{CopyPool, Files, Project, ProjectDir, Sandbox, Termination};

use super::Settings;
use crate::ui;

/// As `timeout` exits, and as a shell reports a killed process.
const EXIT_TIMED_OUT: u8 = 124;
const EXIT_KILLED: u8 = 137;

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// The project's folder; the command runs on a working copy of it, as checks do
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// Run in the folder itself, so that what the command writes there stays
    #[arg(long)]
    in_place: bool,
    /// The program and its arguments; for pipes and the like, use `sh -c '...'`
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: SandboxArgs, settings: &Settings) -> Result<ExitCode> {
    let (folder, host) = (ProjectDir::open(&args.dir)?, &settings.host());
    let line = shlex::try_join(args.command.iter().map(String::as_str))?;
    let output = if args.in_place {
        Sandbox::new(&folder, settings.limits()).run(&line, host)?
    } else {
        let copies =
            CopyPool::new(Project::survey(folder.root(), host)?, settings.limits(), Sandbox::new)?;
        let copy = copies.copy(&Files::new(), Duration::MAX, host)?;
        let output = copy.sandbox.run(&line, host)?;
        if copy.is_changed() {
            host.notice("the command ran on a copy, so what it wrote is gone; --in-place keeps it");
        }
        output
    };

    pass_on(&output.stdout, io::stdout()).context("cannot write to standard output")?;
    pass_on(&output.stderr, io::stderr()).context("cannot write to standard error")?;
    let status = match output.ending {
        Termination::Exited(status) => return Ok(u8::try_from(status).unwrap_or(1).into()),
        Termination::NotRun(_) => bail!("the command {}", output.ending),
        Termination::TimedOut(_) => EXIT_TIMED_OUT,
        Termination::TooMuchMemory(_)
        | Termination::TooMuchDisk(_)
        | Termination::TooManyProcesses(_) => EXIT_KILLED,
    };
    ui::eprint(&format!("the command {}\n", output.ending));
    Ok(status.into())
}

/// A pipe or a file gets the very bytes; a terminal gets nothing that it would obey.
fn pass_on(bytes: &[u8], mut stream: impl Write + IsTerminal) -> io::Result<()> {
    let written = if stream.is_terminal() {
        stream.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())
    } else {
        stream.write_all(bytes)
    };
    match written.and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
