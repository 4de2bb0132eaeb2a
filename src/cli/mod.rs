//! The command line: verbs, settings, wiring and exit statuses.

mod ask;
mod bench;
mod chat;
mod check;
mod crews;
mod doctor;
mod help;
mod interrupt;
mod launch;
mod load;
mod memory;
mod models;
mod page;
mod place;
mod pull;
mod review;
mod runs;
mod sandbox;
mod settings;
mod shelf;
mod sources;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use console::style;

use self::settings::Settings;
use crate::event::Host;
use crate::secrets::Masker;
use crate::text::printable;
use crate::{engine, ui};

/// Bad usage, input or environment. Clap exits with the same.
const EXIT_ERROR: u8 = 2;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
struct CommandLine {
    #[command(subcommand)]
    wish: Wish,
    #[command(flatten)]
    flags: settings::Flags,
}

#[derive(Subcommand)]
enum Wish {
    #[command(flatten)]
    Work(Box<Verb>),
    // A shell runs these as it starts, in any folder, so they read no settings.
    /// Print a script that has a shell complete verbs and options
    Completions(help::Completions),
    /// Write the manual pages into a folder
    Manual(help::Manual),
}

#[derive(Subcommand)]
enum Verb {
    /// Have the crew plan, write, test and review a project
    Build(work::Build),
    /// Have the crew change a project that exists, and show the diff for approval
    Change(work::Change),
    /// Run a project's checks as the crew would, with no model
    Check(check::Args),
    /// Have a mentor build a program in explained steps
    Guide(work::Guide),
    /// Run any crew: a built-in one, your own, or a CrewAI project's
    Run(work::Run),
    /// Talk to the crew about the project in this folder
    Chat(chat::Args),
    /// List the crews, or show, check or copy one
    Crews(crews::Args),
    /// List, add, search or forget the notes that crews keep on a project
    Memory(memory::Args),
    /// List the runs that have been kept, or show the report of one
    Runs(runs::List),
    /// Go on with a run that was stopped
    Resume(work::Resume),
    /// Restore the files that a run wrote
    Undo(runs::Undo),
    /// Serve a local page that starts, shows and approves runs
    Ui(page::Args),
    /// Find bugs, security holes, slow code and poor style in files or folders
    Review(review::Args),
    /// Get one reply from the model
    Ask(ask::Args),
    /// Run a command confined, exactly as the crew's commands run
    Sandbox(sandbox::Args),
    /// Download a model, or convert one, ahead of its first use
    Pull(pull::Args),
    /// List the models on this machine and in the catalogue, or remove one
    Models(models::Args),
    /// Say what this machine can run, and how fast
    Doctor(doctor::Args),
    /// Measure this machine's speed on a model
    Bench(bench::Args),
    /// Check the GPU against the CPU and time it, on random weights
    CheckGpu(bench::CheckGpu),
}

impl Verb {
    fn run(self, settings: &Settings) -> Result<ExitCode> {
        match self {
            Self::Build(args) => work::build(args, settings),
            Self::Change(args) => work::change(args, settings),
            Self::Check(args) => check::run(args, settings),
            Self::Guide(args) => work::guide(args, settings),
            Self::Run(args) => work::run(args, settings),
            Self::Chat(args) => chat::run(args, settings),
            Self::Crews(args) => crews::run(args, settings),
            Self::Memory(args) => memory::run(args, settings),
            Self::Resume(args) => work::resume(args, settings),
            Self::Runs(args) => runs::list(args, settings),
            Self::Undo(args) => runs::undo(args, settings),
            Self::Ui(args) => page::run(args, settings),
            Self::Review(args) => review::run(args, settings),
            Self::Bench(args) => bench::run(args, settings),
            Self::CheckGpu(args) => bench::check_gpu(args, settings),
            Self::Doctor(args) => doctor::run(args, settings),
            Self::Ask(args) => ask::run(args, settings),
            Self::Sandbox(args) => sandbox::run(args, settings),
            Self::Pull(args) => pull::run(args, settings),
            Self::Models(args) => models::run(args, settings),
        }
    }
}

/// Runs the program. This is where an error is printed and becomes an exit status.
pub fn main() -> ExitCode {
    let result = run();
    // Whatever the work made of the signal, such as a killed check, is not its true result.
    if interrupt::was_signalled() {
        ui::eprint("interrupted\n");
        return interrupt::EXIT_STATUS.into();
    }
    result.unwrap_or_else(|error| report(&error))
}

fn report(error: &anyhow::Error) -> ExitCode {
    let label = style("error:").for_stderr().red().bold();
    ui::eprint(&format!("{label} {}\n", printable(&Masker::default().mask(&format!("{error:#}")))));
    EXIT_ERROR.into()
}

fn run() -> Result<ExitCode> {
    let command = || help::with_examples(CommandLine::command());
    let CommandLine { wish, flags } = CommandLine::from_arg_matches(&command().get_matches())?;
    let status = match wish {
        Wish::Work(verb) => verb.run(&prepare(flags)?),
        Wish::Completions(args) => help::completions(args, command()),
        Wish::Manual(args) => help::manual(args, command()),
    }?;
    ui::check_stdout()?;
    Ok(status)
}

/// Resolves the settings, and makes the process ready for work.
fn prepare(flags: settings::Flags) -> Result<Settings> {
    let root = Host::silent();
    let settings = Settings::resolve(flags, root.clone())?;
    if let Some(count) = settings.threads {
        // SAFETY: the signal handler, below, starts the second thread.
        unsafe { engine::use_threads(count) };
    }
    interrupt::on_signal(root)?;
    Ok(settings)
}
