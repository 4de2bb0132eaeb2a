//! `build`: a project from a requirement.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::Settings;
use super::settings::within;
use crate::crew::{Crew, Job, OutputFolder, Requirement};
use crate::event::Verdict;
use crate::store::Store;
use crate::text;
use crate::workspace::Sandbox;

#[derive(clap::Args)]
pub struct Args {
    /// What to build; `-`, or none, reads it from standard input
    requirement: Option<String>,
    /// Read the requirement from a file
    #[arg(long, conflicts_with = "requirement")]
    file: Option<PathBuf>,
    /// A new or empty folder for the project [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A command of yours that must succeed among the project's files; may be repeated
    #[arg(long = "check", value_name = "CMD", value_parser = check)]
    checks: Vec<String>,
    /// How often a failure may go back to the writer [default: the crew's own limit]
    #[arg(long, value_name = "N", value_parser = repairs)]
    repairs: Option<usize>,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
}

fn check(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "give a command, such as \"python3 main.py --help\"");
    Ok(text.into())
}

fn repairs(text: &str) -> Result<usize> {
    within(text, "a whole number", 0..=100)
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let requirement = Requirement::new(&args.requirement_text()?)?;
    let runs = Store::home()?.join("runs");
    let claim_folder = || OutputFolder::claim(Path::new(""), args.out.as_deref());
    // Tried now to fail early, and let go, so that a kill during a download leaves no folder.
    drop(claim_folder()?);

    let host = if args.json { settings.json_host() } else { settings.host() };
    let mut model = settings.load_model(&host)?;
    let job = Job {
        requirement,
        folder: claim_folder()?,
        checks: args.checks,
        repairs: args.repairs,
        temperature: settings.temperature,
        limits: settings.limits(),
        sandbox: Sandbox::new,
        runs,
    };
    let outcome = Crew::builtin().build(&mut model, &job, &host)?;
    Ok(if outcome.verdict == Verdict::Passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Args {
    fn requirement_text(&self) -> Result<String> {
        match (self.requirement.as_deref(), self.file.as_deref()) {
            (Some(requirement), _) if requirement != "-" => Ok(requirement.into()),
            (_, Some(file)) if file != "-" => text::read(file),
            (None, None) if io::stdin().is_terminal() => {
                bail!("say what to build, as in: devcrew-local build \"a to-do list in Python\"")
            }
            _ => text::read_from(io::stdin()).context("cannot read standard input"),
        }
    }
}
