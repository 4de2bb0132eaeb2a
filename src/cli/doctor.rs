//! `doctor`: what this machine can run, and how fast.

use std::fmt;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use indicatif::DecimalBytes;
use rayon::prelude::*;
use serde::Serialize;

use super::Settings;
use crate::engine::bench::HEADLINE_MODEL;
use crate::engine::bench::estimate::{self, Estimate};
use crate::engine::{self, Gpu, InstructionSet};
use crate::event::{Answer, Event, Host, Observer, Question};
use crate::store::Store;
use crate::text::{counted, printable_line};
use crate::ui;
use crate::verify::{Language, toolchain_fault};
use crate::workspace::{Files, Project, Sandbox, Stage, confinement};

#[derive(clap::Args)]
pub struct Args {
    /// Leave out the estimate of speed, which takes about a second
    #[arg(long)]
    no_speed: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    system: String,
    instruction_set: &'static str,
    cores: Option<usize>,
    threads: usize,
    memory_bytes: Option<u64>,
    available_bytes: u64,
    gpu: Finding<Card>,
    models: Vec<String>,
    confinement: Finding<String>,
    toolchains: IndexMap<&'static str, Finding<()>>,
    speed: Option<Finding<Estimate>>,
}

/// What was found, or else why it was not.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Finding<T> {
    Found(T),
    Lacking(String),
}

impl<T, E: fmt::Display> From<Result<T, E>> for Finding<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Lacking(format!("{error:#}")), Self::Found)
    }
}

#[derive(Serialize)]
struct Card {
    name: String,
    free_bytes: u64,
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let host = settings.host();
    let gpu = find_gpu(settings, &host);
    let stage = Stage::new(Project::default(), settings.limits(), Sandbox::new)?;
    let copy = stage.copy(&Files::new(), Duration::MAX, &host)?;
    let probing = settings.host_with(OurOwnCommands);
    let toolchains = Language::all().par_iter().map(|language| {
        let fault = toolchain_fault(language, &copy.sandbox, &probing)
            .unwrap_or_else(|error| Some(format!("{error:#}")));
        (language.name.as_str(), fault.map_or(Ok(()), Err).into())
    });
    let models = Store::from_env(settings.offline)?.names().into_iter();
    let report = Report {
        version: env!("CARGO_PKG_VERSION"),
        system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
        instruction_set: InstructionSet::chosen()?.name(),
        cores: sysinfo::System::physical_core_count().ok(),
        threads: engine::threads(),
        memory_bytes: engine::total_memory(),
        available_bytes: engine::available_memory(),
        gpu: gpu.clone().and_then(describe).into(),
        models: models.filter_map(|(name, is_here)| is_here.then_some(name)).collect(),
        confinement: confinement().into(),
        toolchains: toolchains.collect::<Vec<_>>().into_iter().collect(),
        speed: (!args.no_speed)
            .then(|| estimate::of_default_model(settings.context, gpu.ok().as_ref(), &host).into()),
    };
    host.proceed()?;
    ui::print_report(&report, args.json);
    Ok(ExitCode::SUCCESS)
}

/// The one that a model would run on.
fn find_gpu(settings: &Settings, host: &Host) -> Result<Gpu, String> {
    let opened = settings.device.insisting().and_then(|device| settings.gpu(device, host));
    let gpu = opened.map_err(|error| error.root_cause().to_string())?;
    gpu.ok_or_else(|| "--device is cpu".into())
}

fn describe(gpu: Gpu) -> Result<Card, String> {
    let free_bytes = gpu.free_memory().map_err(|error| error.to_string())?;
    Ok(Card { name: gpu.name, free_bytes })
}

/// The probes are fixed lines such as `go version`, so they need no approval where nothing confines them.
struct OurOwnCommands;

impl Observer for OurOwnCommands {
    fn observe(&self, _: &Event) {}

    fn ask(&self, _: &Question) -> Option<Answer> {
        Some(Answer::Yes)
    }
}

impl<T> Finding<T> {
    fn tell(&self, lacking: &str, found: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Found(it) => found(it),
            Self::Lacking(why) => format!("{lacking}{why}"),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut row =
            |label: &str, value: String| writeln!(f, "{label:<13}{}", printable_line(&value));
        row("version", format!("{}, for {}", self.version, self.system))?;
        let cores = self.cores.map_or(String::new(), |it| format!(" of {}", counted(it, "core")));
        let threads = counted(self.threads, "thread");
        row("CPU", format!("{} kernels, {threads}{cores}", self.instruction_set))?;
        let total =
            self.memory_bytes.map_or(String::new(), |it| format!(" of {}", DecimalBytes(it)));
        row("memory", format!("{} available{total}", DecimalBytes(self.available_bytes)))?;
        let card = |it: &Card| format!("{}, with {} free", it.name, DecimalBytes(it.free_bytes));
        row("GPU", self.gpu.tell("none: ", card))?;
        let none = || "none; `devcrew-local pull` gets one".into();
        row("models", if self.models.is_empty() { none() } else { self.models.join(", ") })?;
        let unconfined = "none, so each command needs your approval: ";
        row("confinement", self.confinement.tell(unconfined, String::clone))?;
        for (language, toolchain) in &self.toolchains {
            row(language, toolchain.tell("", |()| "ok".into()))?;
        }
        let Estimate { prefill, decode, layers, layers_on_gpu } = match &self.speed {
            Some(Finding::Found(estimate)) => *estimate,
            Some(Finding::Lacking(why)) => return row("speed", format!("not measured: {why}")),
            None => return Ok(()),
        };
        row(
            "speed",
            format!(
                "{HEADLINE_MODEL} should read about {prefill:.0} tokens/s and write {decode:.1},"
            ),
        )?;
        if layers_on_gpu > 0 {
            row("", format!("with {layers_on_gpu} of its {layers} layers on the GPU,"))?;
        }
        row("", "before speculation. That is scaled from four layers of random weights;".into())?;
        row("", "`devcrew-local bench` times all of them".into())
    }
}
