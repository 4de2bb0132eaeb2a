//! `build`, `change`, `guide`, `run` and `resume`: the verbs that set a crew to work.

use std::io::{
    IsTerminal, {self},
};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use devcrew_common::text;

use super::launch::{CrewChain, LaunchArgs, Launcher};
use super::settings::{ModelSetting, within};
use super::target_folder::{TargetFolder, paths_in_project, project_folder};
use super::{Settings, runs};
use crate::crew::{Effort, RunMode, RunSpec, RunStatus, StoredRun};
use crate::review::FixRequest;
use crate::tools::PermissionMode;

#[derive(clap::Args)]
pub struct BuildArgs {
    #[command(flatten)]
    goal_args: GoalArgs,
    /// A new or empty folder for the project [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    package_args: PackageArgs,
    /// A crew with other prompts, as `crews copy build` makes one
    #[arg(long, value_name = "NAME|DIR", default_value = "build")]
    crew: String,
}

#[derive(clap::Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    goal_args: GoalArgs,
    /// Files or folders that the change is about
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    package_args: PackageArgs,
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// A crew with other prompts, as `crews copy change` makes one
    #[arg(long, value_name = "NAME|DIR", default_value = "change")]
    crew: String,
}

#[derive(clap::Args)]
pub struct GuideArgs {
    #[command(flatten)]
    goal_args: GoalArgs,
    /// A new or empty folder for the program [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(mut_arg("requirement", |it| it.value_name("GOAL").help("What you want, if the crew needs telling; `-` reads it from standard input")))]
pub struct RunArgs {
    /// A name that `crews` lists, or a folder with a crew's files
    #[arg(long, value_name = "NAME|DIR")]
    crew: String,
    #[command(flatten)]
    goal_args: GoalArgs,
    /// A new or empty folder for the result [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A project that exists, to work in [default: this folder, for a crew that needs one]
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// As `runs` lists it [default: the latest in this folder]
    id: Option<String>,
    /// A hint, with which the search starts again
    #[arg(long, value_name = "TEXT", value_parser = note)]
    note: Option<String>,
    #[command(flatten)]
    package_args: PackageArgs,
    #[command(flatten)]
    launch_args: LaunchArgs,
}

#[derive(clap::Args)]
struct PackageArgs {
    /// A package that may be installed into the project without asking; may be repeated
    #[arg(long = "allow-package", value_name = "NAME", value_delimiter = ',')]
    packages: Vec<String>,
}

#[derive(clap::Args)]
struct GoalArgs {
    /// What you want; `-`, or none, reads it from standard input
    requirement: Option<String>,
    /// Read the requirement from a file
    #[arg(long, conflicts_with = "requirement")]
    file: Option<PathBuf>,
    /// A command of yours that must succeed among the project's files; may be repeated
    #[arg(long = "check", value_name = "CMD", value_parser = check)]
    checks: Vec<String>,
    /// How hard to try when checks fail
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    effort: Effort,
    /// How often a failure may go back to the writer [default: 2, 8 or 24, by effort]
    #[arg(long, value_name = "N", value_parser = repairs)]
    repairs: Option<usize>,
    /// The value of a {placeholder} in the crew's files; may be repeated
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = input)]
    inputs: Vec<(String, String)>,
    /// What agents may do unasked, at most [default: ask among your own files]
    #[arg(long, value_enum, ignore_case = true)]
    access: Option<PermissionMode>,
    /// Crews to run on the result, each if the one before succeeds
    #[arg(long, value_name = "CREW", value_delimiter = ',')]
    chain: Vec<String>,
    #[command(flatten)]
    launch_args: LaunchArgs,
}

pub fn check(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "give a command, such as \"python3 main.py --help\"");
    Ok(text.into())
}

pub fn input(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').context("give a name and a value, as in topic=bees")?;
    Ok((name.trim().into(), value.into()))
}

fn note(note: &str) -> Result<String> {
    ensure!(!note.trim().is_empty(), "give a hint, such as \"the fault is in parse()\"");
    text::decode(note.trim().as_bytes())
}

fn repairs(text: &str) -> Result<usize> {
    within(text, "a whole number", 0..=100)
}

pub fn build(args: BuildArgs, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .goal_args
        .goal("say what to build, as in: devcrew-local build \"a to-do list in Python\"")?;
    let spec =
        RunSpec { packages: args.package_args.packages, ..args.goal_args.spec(&args.crew, goal) };
    let launch = Launcher { launch_args: &args.goal_args.launch_args, settings, is_build: true };
    launch.work(CrewChain::read(spec)?, TargetFolder::New(args.out.as_deref()))
}

pub fn change(args: ChangeArgs, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .goal_args
        .goal("say what to change, as in: devcrew-local change \"add a --version flag\"")?;
    let launch = Launcher { launch_args: &args.goal_args.launch_args, settings, is_build: true };
    let paths = paths_in_project(&args.paths, &project_folder(&args.dir)?)?;
    let spec = RunSpec {
        paths,
        packages: args.package_args.packages,
        ..args.goal_args.spec(&args.crew, goal)
    };
    launch.work(CrewChain::read(spec)?, TargetFolder::Project(&args.dir))
}

/// As `change` does with no options.
pub fn change_here(
    FixRequest { text, fixes }: FixRequest,
    settings: &Settings,
) -> Result<ExitCode> {
    let spec = RunSpec { verb: RunMode::Change, requirement: text, fixes, ..RunSpec::default() };
    let launch = Launcher { launch_args: &LaunchArgs::default(), settings, is_build: true };
    launch.work(CrewChain::read(spec)?, TargetFolder::Project(Path::new(".")))
}

pub fn guide(args: GuideArgs, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .goal_args
        .goal("say what to learn to build, as in: devcrew-local guide \"a word counter\"")?;
    let launch = Launcher { launch_args: &args.goal_args.launch_args, settings, is_build: false };
    launch.work(
        CrewChain::read(args.goal_args.spec("guide", goal))?,
        TargetFolder::New(args.out.as_deref()),
    )
}

pub fn run(
    RunArgs { crew, goal_args, out, dir }: RunArgs,
    settings: &Settings,
) -> Result<ExitCode> {
    let has_goal = goal_args.requirement.is_some() || goal_args.file.is_some();
    let goal = if has_goal { goal_args.goal("")? } else { String::new() };
    let mut chain = CrewChain::read(goal_args.spec(&crew, goal))?;
    let dir = dir.or_else(|| (chain.works_on_project() && out.is_none()).then(|| ".".into()));
    chain.spec.is_crews_folder =
        dir.as_ref().is_some_and(|dir| dir.read_dir().is_ok_and(|mut it| it.next().is_none()));
    let place = dir.as_deref().map_or(TargetFolder::New(out.as_deref()), TargetFolder::Project);
    Launcher { launch_args: &goal_args.launch_args, settings, is_build: false }.work(chain, place)
}

pub fn resume(mut args: ResumeArgs, settings: &Settings) -> Result<ExitCode> {
    let is_wanted = |run: &StoredRun| run.status != RunStatus::Undone && run.can_be_resumed();
    let run = runs::find(args.id.as_deref(), "resume", is_wanted, settings)?;
    ensure!(
        run.can_be_resumed(),
        "run {} is a turn of a conversation; ask again in `devcrew-local chat --continue`",
        run.id
    );
    let mut settings = settings.clone();
    if settings.model.as_ref().is_none_or(|model| model.by_project) && !run.spec.model.is_empty() {
        settings.model = Some(ModelSetting { name: run.spec.model.clone(), by_project: false });
    }
    let mut spec = run.spec.clone();
    spec.hints.extend(args.note);
    args.launch_args.allows_more_packages = !args.package_args.packages.is_empty();
    spec.packages.extend(args.package_args.packages);
    // Its tests have been consented to, if it has come so far as to be resumed.
    let launch = Launcher { launch_args: &args.launch_args, settings: &settings, is_build: true };
    // A folder that was empty may hold the user's files by now.
    let chain = CrewChain::read(RunSpec { is_crews_folder: false, ..spec })?;
    launch.work(chain, TargetFolder::Kept(&run))
}

/// With `-`, or with neither, it comes from standard input.
pub fn read_requirement(text: Option<&str>, file: Option<&Path>) -> Result<String> {
    let requirement = match (text, file) {
        (Some(text), _) if text != "-" => text::decode(text.as_bytes())?,
        (_, Some(file)) if file != "-" => text::read(file)?,
        _ => text::read_from(io::stdin()).context("cannot read standard input")?,
    };
    Ok(requirement.trim().into())
}

impl GoalArgs {
    /// `advice` is for somebody at a terminal who gave none.
    fn goal(&self, advice: &str) -> Result<String> {
        let (text, file) = (self.requirement.as_deref(), self.file.as_deref());
        ensure!(text.is_some() || file.is_some() || !io::stdin().is_terminal(), "{advice}");
        read_requirement(text, file)
    }

    fn spec(&self, crew: &str, requirement: String) -> RunSpec {
        let Self { effort, repairs, access, .. } = *self;
        RunSpec {
            crew: Some(crew.into()),
            requirement,
            inputs: self.inputs.iter().cloned().collect(),
            chain: self.chain.iter().map(|name| name.trim().into()).collect(),
            checks: self.checks.clone(),
            access,
            effort,
            repairs,
            ..RunSpec::default()
        }
    }
}
