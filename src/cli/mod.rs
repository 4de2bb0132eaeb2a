//! The command line: verbs, settings, wiring and exit statuses.

mod ask;
mod bench;
mod chat;
mod check;
mod crew_verbs;
mod crews;
mod doctor;
mod help;
mod interrupt;
mod launch;
mod load_model;
mod memory;
mod model_pool;
mod models;
mod page;
mod pull;
mod review;
mod runs;
mod sandbox;
mod setting_sources;
mod settings;
mod target_folder;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use console::style;
use devcrew_common::text::printable;
use devcrew_engine as engine;

use self::settings::Settings;
use crate::event::Host;
use crate::secrets::SecretMasker;
use crate::ui;

/// Bad usage, input or environment. Clap exits with the same.
const EXIT_ERROR: u8 = 2;

#[derive(Parser)]
#[command(version, about, max_term_width = 100)]
struct CommandLine {
    #[command(subcommand)]
    subcommand: TopLevelCommand,
    #[command(flatten)]
    flags: settings::GlobalFlags,
}

#[derive(Subcommand)]
enum TopLevelCommand {
    #[command(flatten)]
    Work(Box<Verb>),
    // A shell runs these as it starts, in any folder, so they read no settings.
    /// Print a script that has a shell complete verbs and options
    Completions(help::CompletionsArgs),
    /// Write the manual pages into a folder
    Manual(help::ManualArgs),
}

#[derive(Subcommand)]
enum Verb {
    /// Have the crew plan, write, test and review a project
    Build(crew_verbs::BuildArgs),
    /// Have the crew change a project that exists, and show the diff for approval
    Change(crew_verbs::ChangeArgs),
    /// Run a project's checks as the crew would, with no model
    Check(check::CheckArgs),
    /// Have a mentor build a program in explained steps
    Guide(crew_verbs::GuideArgs),
    /// Run any crew: a built-in one, your own, or a CrewAI project's
    Run(crew_verbs::RunArgs),
    /// Talk to the crew about the project in this folder
    Chat(chat::ChatArgs),
    /// List the crews, or show, check or copy one
    Crews(crews::CrewsArgs),
    /// List, add, search or forget the notes that crews keep on a project
    Memory(memory::MemoryArgs),
    /// List the runs that have been kept, or show the report of one
    Runs(runs::RunsArgs),
    /// Go on with a run that was stopped
    Resume(crew_verbs::ResumeArgs),
    /// Restore the files that a run wrote
    Undo(runs::UndoArgs),
    /// Serve a local page that starts, shows and approves runs
    Ui(page::UiArgs),
    /// Find bugs, security holes, slow code and poor style in files or folders
    Review(review::ReviewArgs),
    /// Get one reply from the model
    Ask(ask::AskArgs),
    /// Run a command sandboxed, exactly as the crew's commands run
    Sandbox(sandbox::SandboxArgs),
    /// Download a model, or convert one, ahead of its first use
    Pull(pull::PullArgs),
    /// List the models on this machine and in the catalogue, or remove one
    Models(models::ModelsArgs),
    /// Say what this machine can run, and how fast
    Doctor(doctor::DoctorArgs),
    /// Measure this machine's speed on a model
    Bench(bench::BenchArgs),
    /// Check the GPU against the CPU and time it, on random weights
    CheckGpu(bench::CheckGpuArgs),
}

impl Verb {
    fn run(self, settings: &Settings) -> Result<ExitCode> {
        match self {
            Self::Build(args) => crew_verbs::build(args, settings),
            Self::Change(args) => crew_verbs::change(args, settings),
            Self::Check(args) => check::run(args, settings),
            Self::Guide(args) => crew_verbs::guide(args, settings),
            Self::Run(args) => crew_verbs::run(args, settings),
            Self::Chat(args) => chat::run(args, settings),
            Self::Crews(args) => crews::run(args, settings),
            Self::Memory(args) => memory::run(args, settings),
            Self::Resume(args) => crew_verbs::resume(args, settings),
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
    ui::eprint(&format!(
        "{label} {}\n",
        printable(&SecretMasker::default().mask(&format!("{error:#}")))
    ));
    EXIT_ERROR.into()
}

fn run() -> Result<ExitCode> {
    let command = || help::with_examples(CommandLine::command());
    let CommandLine { subcommand, flags } =
        CommandLine::from_arg_matches(&command().get_matches())?;
    let status = match subcommand {
        TopLevelCommand::Work(verb) => verb.run(&prepare(flags)?),
        TopLevelCommand::Completions(args) => help::completions(args, command()),
        TopLevelCommand::Manual(args) => help::manual(args, command()),
    }?;
    ui::check_stdout()?;
    Ok(status)
}

/// Resolves the settings, and makes the process ready for work.
fn prepare(flags: settings::GlobalFlags) -> Result<Settings> {
    let root = Host::silent();
    let settings = Settings::resolve(flags, root.clone())?;
    if let Some(count) = settings.threads {
        // SAFETY: the signal handler, below, starts the second thread.
        unsafe { engine::use_threads(count) };
    }
    interrupt::on_signal(root)?;
    Ok(settings)
}
