//! The settings that every verb shares, resolved and checked once, before any slow work.

use std::cmp::Reverse;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use devcrew_engine as engine;
use devcrew_engine::Device;
use devcrew_sandbox::Limits;

use super::setting_sources::{
    SettingSources, SettingValues, {self},
};
use crate::event::{Host, Observer};
use crate::tools::web::AllowedHost;
use crate::ui::{
    JsonLines, ReplyDestination, Terminal, Verbosity, {self},
};

const TEST_COMMAND: &str = "test_command";
const DEFAULT_TEMPERATURE: f32 = 0.2;
const DEFAULT_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Settings (also from DEVCREW_* variables and devcrew.yaml)")]
pub struct GlobalFlags {
    /// A catalogue name, an Ollama name, a hub id, a GGUF file or a folder [default: the best on disk]
    #[arg(long, global = true, value_parser = model_name)]
    model: Option<String>,
    /// A small model that drafts tokens for the main one, or `none` [default: the catalogue's]
    #[arg(long, global = true, value_name = "MODEL", value_parser = model_name)]
    draft: Option<String>,
    /// Where the model runs: auto, cpu, cuda or metal [default: auto]
    #[arg(long, global = true)]
    device: Option<Device>,
    /// The most layers to put on a GPU [default: as many as fit]
    #[arg(long, global = true, value_name = "N", value_parser = gpu_layers)]
    gpu_layers: Option<usize>,
    /// Threads for the model [default: one for each core that it may use]
    #[arg(long, global = true, value_name = "N", value_parser = threads)]
    threads: Option<usize>,
    /// Tokens that a prompt and its reply may hold [default: 16384, or the model's own if less]
    #[arg(long, global = true, value_name = "TOKENS", value_parser = context)]
    context: Option<usize>,
    /// Randomness, from 0 (always the likeliest token) to 2 [default: 0.2]
    #[arg(long, global = true, value_name = "T", value_parser = temperature)]
    temperature: Option<f32>,
    /// Makes a run repeatable [default: random, shown with --verbose]
    #[arg(long, global = true, value_name = "N", value_parser = seed)]
    seed: Option<u64>,
    /// How long a sandboxed command may run [default: 30]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    command_timeout: Option<Duration>,
    /// The command that runs the project's tests [default: the suites that are found]
    #[arg(long, global = true, value_name = "CMD", value_parser = test_command)]
    test_command: Option<String>,
    /// A host that agents may fetch pages from, such as docs.python.org; may be repeated
    #[arg(long, global = true, value_name = "HOST", value_delimiter = ',')]
    allow_host: Vec<AllowedHost>,
    /// Neither recall nor keep notes on the project
    #[arg(long, global = true)]
    no_memory: bool,
    /// Never use the network
    #[arg(long, global = true)]
    offline: bool,
    /// Accept a model download, a plan, a change that passed and a sandboxed command without asking
    #[arg(long, short, global = true)]
    yes: bool,
    /// Show only results, notices and errors
    #[arg(long, short, global = true)]
    quiet: bool,
    /// Show details, such as the seed and all output of checks
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Clone)]
pub struct Settings {
    pub model: Option<ModelSetting>,
    /// `None` leaves it to the catalogue; the name `none` turns it off.
    pub draft: Option<ModelSetting>,
    pub device: Device,
    pub gpu_layers: Option<usize>,
    pub threads: Option<usize>,
    pub context: Option<usize>,
    pub temperature: f32,
    pub seed: u64,
    /// Whether the user chose the seed.
    pub is_seeded: bool,
    command_timeout: Duration,
    /// From the flag or the variable, and from the user's own file.
    test_commands: (Option<String>, Option<String>),
    pub hosts: Vec<AllowedHost>,
    pub has_memory: bool,
    pub offline: bool,
    yes: bool,
    verbosity: Verbosity,
    /// Every host made here is interrupted with this one.
    root: Host,
}

/// A model that a setting names.
#[derive(Clone)]
pub struct ModelSetting {
    pub name: String,
    /// The project's file chose it, so it is used only if it is on disk already.
    pub by_project: bool,
}

impl Settings {
    pub(super) fn resolve(flags: GlobalFlags, root: Host) -> Result<Self> {
        let mut sources = SettingSources::read()?;
        let verbosity = verbosity(&flags, &mut sources)?;
        let chosen_seed = sources.get("seed", flags.seed, seed)?.strongest();
        let mut hosts =
            sources.get("allow_host", Some(flags.allow_host).filter(|it| !it.is_empty()), hosts)?;
        hosts.project.take().inspect(|_| ignore("allow_host"));
        let test_commands = sources.get(TEST_COMMAND, flags.test_command, test_command)?;
        let mut switch = |name, flag: bool| sources.get(name, flag.then_some(true), boolean);
        let settings = Self {
            offline: guarded("offline", switch("offline", flags.offline)?, false),
            yes: guarded("yes", switch("yes", flags.yes)?, true),
            has_memory: !guarded("no_memory", switch("no_memory", flags.no_memory)?, false),
            hosts: hosts.direct.into_iter().chain(hosts.user).flatten().collect(),
            test_commands: (test_commands.direct, test_commands.user),
            verbosity,
            model: wanted(sources.get("model", flags.model, model_name)?),
            draft: wanted(sources.get("draft", flags.draft, model_name)?),
            device: sources
                .get("device", flags.device, str::parse)?
                .strongest()
                .unwrap_or_default(),
            gpu_layers: sources.get("gpu_layers", flags.gpu_layers, gpu_layers)?.strongest(),
            threads: sources.get("threads", flags.threads, threads)?.strongest(),
            context: sources.get("context", flags.context, context)?.strongest(),
            temperature: (sources.get("temperature", flags.temperature, temperature)?.strongest())
                .unwrap_or(DEFAULT_TEMPERATURE),
            // Short enough to retype.
            seed: chosen_seed.unwrap_or_else(|| rand::random::<u32>().into()),
            is_seeded: chosen_seed.is_some(),
            command_timeout: (sources.get("command_timeout", flags.command_timeout, seconds)?)
                .strongest()
                .unwrap_or(DEFAULT_COMMAND_TIMEOUT),
            root,
        };
        sources.refuse_unknown_names()?;
        Ok(settings)
    }

    /// What a sandboxed command may use.
    pub fn limits(&self) -> Limits {
        Limits { time: self.command_timeout, ..Limits::default() }
    }

    /// It belongs to a project, so that one's own file counts, and not the current folder's.
    pub fn test_command(&self, project: &Path) -> Result<Option<String>> {
        let (direct, user) = self.test_commands.clone();
        let project = setting_sources::of_project(project, TEST_COMMAND, test_command)?;
        Ok(SettingValues { direct, project, user }.strongest())
    }

    /// Shows the work to a person.
    pub fn host(&self) -> Host {
        self.host_with(self.terminal(ReplyDestination::AsProgress))
    }

    /// Prints each event as a line of JSON.
    pub fn json_host(&self) -> Host {
        self.host_with(JsonLines::new(self.terminal(ReplyDestination::Hidden)))
    }

    pub fn terminal(&self, replies: ReplyDestination) -> Terminal {
        Terminal::new(self.verbosity, replies, self.yes)
    }

    /// A host that Ctrl-C interrupts.
    pub fn host_with(&self, observer: impl Observer + 'static) -> Host {
        self.root.with_observer(observer)
    }
}

/// A switch that a project's file, which may come from anybody, cannot set to `forbidden`.
fn guarded(name: &str, mut values: SettingValues<bool>, forbidden: bool) -> bool {
    if values.project.take_if(|value| *value == forbidden).is_some() {
        ignore(&format!("{name}: {forbidden}"));
    }
    values.strongest().unwrap_or(false)
}

fn ignore(setting: &str) {
    ui::eprint(&format!(
        "ignoring '{setting}' in ./devcrew.yaml: only you can set that, by a flag, a variable or \
         your own devcrew.yaml\n"
    ));
}

/// The strongest source that asks for either wins, and within it `verbose` does.
fn verbosity(flags: &GlobalFlags, sources: &mut SettingSources) -> Result<Verbosity> {
    let (quiet, verbose) =
        (sources.get("quiet", None, boolean)?, sources.get("verbose", None, boolean)?);
    let rank = |flag: bool, values: SettingValues<bool>| {
        let given = [flag.then_some(true), values.direct, values.project, values.user];
        let strongest = given.iter().position(Option::is_some)?;
        given[strongest]?.then_some(Reverse(strongest))
    };
    Ok(match (rank(flags.quiet, quiet), rank(flags.verbose, verbose)) {
        (None, None) => Verbosity::Normal,
        (quiet, verbose) if quiet > verbose => Verbosity::Quiet,
        _ => Verbosity::Verbose,
    })
}

fn wanted(names: SettingValues<String>) -> Option<ModelSetting> {
    let by_project = names.direct.is_none() && names.project.is_some();
    names.strongest().map(|name| ModelSetting { name, by_project })
}

fn hosts(text: &str) -> Result<Vec<AllowedHost>> {
    text.split(',').filter(|host| !host.trim().is_empty()).map(str::parse).collect()
}

fn test_command(text: &str) -> Result<String> {
    ensure!(
        !text.trim().is_empty() && !text.contains('\0'),
        "give a command, such as \"make test\""
    );
    Ok(text.into())
}

fn model_name(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "name a model; `devcrew-local models` lists some");
    Ok(text.into())
}

fn gpu_layers(text: &str) -> Result<usize> {
    within(text, "a number of layers", 0..=1024)
}

fn threads(text: &str) -> Result<usize> {
    within(text, "a whole number", 1..=1024)
}

fn context(text: &str) -> Result<usize> {
    within(text, "a number of tokens", 16..=engine::MAX_CONTEXT)
}

fn temperature(text: &str) -> Result<f32> {
    within(text, "a number", 0.0..=2.0)
}

fn seed(text: &str) -> Result<u64> {
    within(text, "a whole number", 0..=u64::MAX)
}

fn seconds(text: &str) -> Result<Duration> {
    within(text, "a number of seconds", 0.1..=86400.0).map(Duration::from_secs_f64)
}

fn boolean(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => bail!("use true or false"),
    }
}

pub(super) fn within<T>(text: &str, kind: &str, range: RangeInclusive<T>) -> Result<T>
where
    T: FromStr + PartialOrd + Display,
{
    let value = text.trim().parse().ok().filter(|value| range.contains(value));
    value.with_context(|| format!("give {kind} from {} to {}", range.start(), range.end()))
}
