//! `build`, `change` and `resume`: the verbs that set the crew to work.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::SignedDuration;

use super::settings::{Wanted, within};
use super::{Settings, runs};
use crate::chat::ChatModel;
use crate::crew::{Crew, Effort, Folder, Job, Kept, Order, Record, Status, Verb};
use crate::event::Verdict;
use crate::text;
use crate::workspace::{Sandbox, Workspace};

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
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    wish: Wish,
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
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
    #[command(flatten)]
    sitting: Sitting,
}

/// What holds for this time only, and not for a later `resume`.
#[derive(Default, clap::Args)]
struct Sitting {
    /// Stop with the best attempt after this long, such as 90, 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = time)]
    max_time: Option<Duration>,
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
    let order = Order { packages: args.packages, ..args.wish.order(Verb::Build)? };
    work(order, &args.wish.sitting, settings, || {
        Ok((Folder::claim(Path::new(""), args.out.as_deref())?, None))
    })
}

pub fn change(args: Change, settings: &Settings) -> Result<ExitCode> {
    change_in(&args.dir, args.wish.order(Verb::Change)?, &args.wish.sitting, settings)
}

/// As `change` does with no options.
pub fn change_here(requirement: String, settings: &Settings) -> Result<ExitCode> {
    let order = Order { verb: Verb::Change, requirement, ..Order::default() };
    change_in(Path::new("."), order, &Sitting::default(), settings)
}

fn change_in(dir: &Path, order: Order, sitting: &Sitting, settings: &Settings) -> Result<ExitCode> {
    let folder = Workspace::open(dir)?.root().to_owned();
    ensure!(
        !folder.components().any(|step| step.as_os_str().eq_ignore_ascii_case(".git")),
        "{} is in .git, which is off limits; give --dir the project's folder",
        dir.display()
    );
    work(Order { folder, ..order }, sitting, settings, || Ok((Folder::hold(dir)?, None)))
}

pub fn resume(args: Resume, settings: &Settings) -> Result<ExitCode> {
    let run = runs::find(args.id.as_deref(), |run: &Kept| run.status != Status::Undone, settings)?;
    let mut settings = settings.clone();
    if settings.model.as_ref().is_none_or(|model| model.by_project) {
        settings.model = Some(Wanted { name: run.order.model.clone(), by_project: false });
    }
    work(run.order.clone(), &args.sitting, &settings, || {
        run.reopen().map(|(record, folder)| (folder, Some(record)))
    })
}

fn work(
    mut order: Order,
    sitting: &Sitting,
    settings: &Settings,
    claim: impl Fn() -> Result<(Folder, Option<Record>)>,
) -> Result<ExitCode> {
    let host = if sitting.json { settings.json_host() } else { settings.host() };
    let (requirement, runs) = (order.read(&host)?, runs::folder()?);
    // Tried now to fail early, and let go, so that a kill during a download leaves no folder.
    drop(claim()?);
    let mut model = settings.load_model(&host)?;

    let (folder, resumed) = claim()?;
    let named = settings.model.as_ref().map_or(model.name(), |model| &model.name);
    order.model =
        Path::new(named).canonicalize().map_or(named.into(), |path| path.to_string_lossy().into());
    order.language = requirement.language_name().into();
    order.folder = Workspace::open(folder.path())?.root().into();
    order.made_folder = folder.is_new();
    let crew = Crew::builtin(order.verb);
    let job = Job {
        order,
        requirement,
        folder,
        temperature: settings.temperature,
        max_time: sitting.max_time,
        limits: settings.limits(),
        confine: Sandbox::new,
        runs,
    };
    let outcome = crew.run(&mut model, &job, resumed, &host)?;
    let is_done = outcome.verdict == Verdict::Passed && outcome.applied != Some(false);
    Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Wish {
    fn order(&self, verb: Verb) -> Result<Order> {
        let requirement = match (self.requirement.as_deref(), self.file.as_deref()) {
            (Some(requirement), _) if requirement != "-" => text::decode(requirement.as_bytes())?,
            (_, Some(file)) if file != "-" => text::read(file)?,
            (None, None) if io::stdin().is_terminal() => bail!(match verb {
                Verb::Build =>
                    "say what to build, as in: devcrew-local build \"a to-do list in Python\"",
                Verb::Change =>
                    "say what to change, as in: devcrew-local change \"add a --version flag\"",
            }),
            _ => text::read_from(io::stdin()).context("cannot read standard input")?,
        };
        let Self { effort, repairs, .. } = *self;
        Ok(Order {
            verb,
            requirement: requirement.trim().into(),
            checks: self.checks.clone(),
            effort,
            repairs,
            ..Order::default()
        })
    }
}
