//! `build`, `change`, `guide`, `run` and `resume`: the verbs that set a crew to work.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;

use super::launch::Launch;
use super::place::Place;
use super::settings::{Wanted, within};
use super::{Settings, crews, runs};
use crate::crew::{Crew, Effort, Inputs, Kept, Order, Status, Verb};
use crate::text;
use crate::tools::Access;

#[derive(clap::Args)]
pub struct Build {
    #[command(flatten)]
    wish: Wish,
    /// A new or empty folder for the project [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A package that may be installed into the project without asking; may be repeated
    #[arg(long = "allow-package", value_name = "NAME", value_delimiter = ',')]
    packages: Vec<String>,
    /// A crew with other prompts, as `crews copy build` makes one
    #[arg(long, value_name = "NAME|DIR", default_value = "build")]
    crew: String,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    wish: Wish,
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// A crew with other prompts, as `crews copy change` makes one
    #[arg(long, value_name = "NAME|DIR", default_value = "change")]
    crew: String,
}

#[derive(clap::Args)]
pub struct Guide {
    #[command(flatten)]
    wish: Wish,
    /// A new or empty folder for the program [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(mut_arg("requirement", |it| it.value_name("GOAL").help("What you want, if the crew needs telling; `-` reads it from standard input")))]
pub struct Run {
    /// A name that `crews` lists, or a folder with a crew's files
    #[arg(long, value_name = "NAME|DIR")]
    crew: String,
    #[command(flatten)]
    wish: Wish,
    /// A new or empty folder for the result [default: output, or the next free output-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A project that exists, to work in [default: this folder, for a crew that needs one]
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Resume {
    /// As `runs` lists it [default: the latest in this folder]
    id: Option<String>,
    #[command(flatten)]
    sitting: Sitting,
}

#[derive(clap::Args)]
struct Wish {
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
    access: Option<Access>,
    /// Crews to run on the result, each if the one before succeeds
    #[arg(long, value_name = "CREW", value_delimiter = ',')]
    chain: Vec<String>,
    #[command(flatten)]
    sitting: Sitting,
}

/// What holds for this time only, and not for a later `resume`.
#[derive(Default, clap::Args)]
pub struct Sitting {
    /// Stop with the best attempt after this long, such as 90, 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub max_time: Option<Duration>,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub json: bool,
    /// An MCP server that somebody else's crew or project may start; may be repeated
    #[arg(long = "allow-server", value_name = "NAME")]
    pub servers: Vec<String>,
}

fn check(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "give a command, such as \"python3 main.py --help\"");
    Ok(text.into())
}

pub fn input(text: &str) -> Result<(String, String)> {
    let (name, value) =
        text.split_once('=').context("give a name and a value, as in topic=bees")?;
    Ok((name.trim().into(), value.into()))
}

fn repairs(text: &str) -> Result<usize> {
    within(text, "a whole number", 0..=100)
}

fn time(text: &str) -> Result<Duration> {
    let seconds = text
        .parse()
        .or_else(|_| text.to_lowercase().parse().map(|it: SignedDuration| it.as_secs_f64()));
    let seconds = seconds.ok().filter(|seconds| (0.001..=604_800.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .context("give a time of up to a week, such as 90s, 10m or 1h")
}

pub fn build(args: Build, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .wish
        .goal("say what to build, as in: devcrew-local build \"a to-do list in Python\"")?;
    let order = Order { packages: args.packages, ..args.wish.order(&args.crew, goal)? };
    let launch = Launch { sitting: &args.wish.sitting, settings, is_build: true };
    work_in(Place::New(args.out.as_deref()), order, &launch)
}

pub fn change(args: Change, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .wish
        .goal("say what to change, as in: devcrew-local change \"add a --version flag\"")?;
    let launch = Launch { sitting: &args.wish.sitting, settings, is_build: true };
    work_in(Place::Project(&args.dir), args.wish.order(&args.crew, goal)?, &launch)
}

/// As `change` does with no options.
pub fn change_here(requirement: String, settings: &Settings) -> Result<ExitCode> {
    let order = Order { verb: Verb::Change, requirement, ..Order::default() };
    work_in(
        Place::Project(Path::new(".")),
        order,
        &Launch { sitting: &Sitting::default(), settings, is_build: true },
    )
}

pub fn guide(args: Guide, settings: &Settings) -> Result<ExitCode> {
    let goal = args
        .wish
        .goal("say what to learn to build, as in: devcrew-local guide \"a word counter\"")?;
    let launch = Launch { sitting: &args.wish.sitting, settings, is_build: false };
    work_in(Place::New(args.out.as_deref()), args.wish.order("guide", goal)?, &launch)
}

pub fn run(Run { crew, wish, out, dir }: Run, settings: &Settings) -> Result<ExitCode> {
    let has_goal = wish.requirement.is_some() || wish.file.is_some();
    let order = wish.order(&crew, if has_goal { wish.goal("")? } else { String::new() })?;
    let launch = Launch { sitting: &wish.sitting, settings, is_build: false };
    match dir.or_else(|| (order.verb == Verb::Change && out.is_none()).then(|| ".".into())) {
        Some(dir) => {
            let is_crews_folder = dir.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            work_in(Place::Project(&dir), Order { is_crews_folder, ..order }, &launch)
        }
        None => work_in(Place::New(out.as_deref()), order, &launch),
    }
}

fn work_in(place: Place, order: Order, launch: &Launch) -> Result<ExitCode> {
    launch.work(place.admit(order)?, &|| place.claim())
}

pub fn resume(args: Resume, settings: &Settings) -> Result<ExitCode> {
    let is_wanted = |run: &Kept| run.status != Status::Undone && !run.order.is_turn;
    let run = runs::find(args.id.as_deref(), is_wanted, settings)?;
    ensure!(
        !run.order.is_turn,
        "run {} is a turn of a conversation; ask again in `devcrew-local chat --continue`",
        run.id
    );
    let mut settings = settings.clone();
    if settings.model.as_ref().is_none_or(|model| model.by_project) && !run.order.model.is_empty() {
        settings.model = Some(Wanted { name: run.order.model.clone(), by_project: false });
    }
    // Its tests have been consented to, if it has come so far as to be resumed.
    let launch = Launch { sitting: &args.sitting, settings: &settings, is_build: true };
    // A folder that was empty may hold the user's files by now.
    launch.work(Order { is_crews_folder: false, ..run.order.clone() }, &|| {
        run.reopen().map(|(record, folder)| (folder, Some(record)))
    })
}

/// A crew as it is before its inputs are known, and what finds it again.
pub fn read(wanted: &str) -> Result<(String, Crew)> {
    let sheets = crews::find(wanted)?;
    Ok((sheets.address(), Crew::read(&sheets, &Inputs::new())?))
}

impl Wish {
    /// `advice` is for somebody at a terminal who gave none.
    fn goal(&self, advice: &str) -> Result<String> {
        let goal = match (self.requirement.as_deref(), self.file.as_deref()) {
            (Some(requirement), _) if requirement != "-" => text::decode(requirement.as_bytes())?,
            (_, Some(file)) if file != "-" => text::read(file)?,
            (None, None) if io::stdin().is_terminal() => bail!("{advice}"),
            _ => text::read_from(io::stdin()).context("cannot read standard input")?,
        };
        Ok(goal.trim().into())
    }

    /// Its verb says where the crew is meant to work.
    fn order(&self, crew: &str, requirement: String) -> Result<Order> {
        let (address, crew) = read(crew)?;
        let Self { effort, repairs, access, .. } = *self;
        Ok(Order {
            verb: if crew.works_on_project { Verb::Change } else { Verb::Build },
            crew: Some(address),
            requirement,
            inputs: self.inputs.iter().cloned().collect(),
            chain: self.chain.iter().map(|name| Ok(read(name.trim())?.0)).collect::<Result<_>>()?,
            checks: self.checks.clone(),
            access,
            effort,
            repairs,
            ..Order::default()
        })
    }
}
