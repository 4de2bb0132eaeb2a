//! `doctor`: what this machine can run, and how fast.

use std::fmt;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use devcrew_common::text::{counted, printable_line};
use devcrew_engine as engine;
use devcrew_engine::bench::HEADLINE_MODEL;
use devcrew_engine::bench::estimate::{
    SpeedEstimate, {self},
};
use devcrew_engine::{Gpu, InstructionSet};
use devcrew_sandbox::{CopyPool, Files, Project, Sandbox, sandbox_backend};
use indexmap::IndexMap;
use indicatif::DecimalBytes;
use rayon::prelude::*;
use serde::Serialize;

use super::Settings;
use crate::event::{Event, Host, Observer, Question, UserAnswer};
use crate::ui;
use crate::verify::{Language, toolchain_fault};

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Leave out the estimate of speed, which takes about a second
    #[arg(long)]
    no_speed: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct DoctorReport {
    version: &'static str,
    system: String,
    instruction_set: &'static str,
    cores: Option<usize>,
    threads: usize,
    memory_bytes: Option<u64>,
    available_bytes: u64,
    gpu: Availability<GpuInfo>,
    models: Vec<String>,
    #[serde(rename = "confinement")]
    backend: Availability<String>,
    toolchains: IndexMap<&'static str, Availability<()>>,
    speed: Option<Availability<SpeedEstimate>>,
}

/// What was found, or else why it was not.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Availability<T> {
    Found(T),
    Lacking(String),
}

impl<T, E: fmt::Display> From<Result<T, E>> for Availability<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Lacking(format!("{error:#}")), Self::Found)
    }
}

#[derive(Serialize)]
struct GpuInfo {
    name: String,
    free_bytes: u64,
}

pub fn run(args: DoctorArgs, settings: &Settings) -> Result<ExitCode> {
    let host = settings.host();
    let gpu = find_gpu(settings, &host);
    let copies = CopyPool::new(Project::default(), settings.limits(), Sandbox::new)?;
    let copy = copies.copy(&Files::new(), Duration::MAX, &host)?;
    let probing = settings.host_with(OurOwnCommands);
    let toolchains = Language::all().par_iter().map(|language| {
        let fault = toolchain_fault(language, &copy.sandbox, &probing)
            .unwrap_or_else(|error| Some(format!("{error:#}")));
        (language.name.as_str(), fault.map_or(Ok(()), Err).into())
    });
    let models = crate::open_store(settings.offline)?.names().into_iter();
    let report = DoctorReport {
        version: env!("CARGO_PKG_VERSION"),
        system: format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH),
        instruction_set: InstructionSet::chosen()?.name(),
        cores: sysinfo::System::physical_core_count().ok(),
        threads: engine::threads(),
        memory_bytes: devcrew_common::memory::total_memory(),
        available_bytes: devcrew_common::memory::available_memory(),
        gpu: gpu.clone().and_then(describe).into(),
        models: models.filter_map(|(name, is_here)| is_here.then_some(name)).collect(),
        backend: sandbox_backend().into(),
        toolchains: toolchains.collect::<Vec<_>>().into_iter().collect(),
        speed: (!args.no_speed)
            .then(|| estimate::of_default_model(settings.context, gpu.ok().as_ref(), &host).into()),
    };
    host.check_cancelled()?;
    ui::print_report(&report, args.json);
    Ok(ExitCode::SUCCESS)
}

/// The one that a model would run on.
fn find_gpu(settings: &Settings, host: &Host) -> Result<Gpu, String> {
    let opened = settings.device.insisting().and_then(|device| settings.gpu(device, host));
    let gpu = opened.map_err(|error| error.root_cause().to_string())?;
    gpu.ok_or_else(|| "--device is cpu".into())
}

fn describe(gpu: Gpu) -> Result<GpuInfo, String> {
    let free_bytes = gpu.free_memory().map_err(|error| error.to_string())?;
    Ok(GpuInfo { name: gpu.name, free_bytes })
}

/// The probes are fixed lines such as `go version`, so they need no approval where nothing sandboxes them.
struct OurOwnCommands;

impl Observer for OurOwnCommands {
    fn observe(&self, _: &Event) {}

    fn ask(&self, _: &Question) -> Option<UserAnswer> {
        Some(UserAnswer::Yes)
    }
}

impl<T> Availability<T> {
    fn tell(&self, lacking: &str, found: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Found(it) => found(it),
            Self::Lacking(why) => format!("{lacking}{why}"),
        }
    }
}

impl fmt::Display for DoctorReport {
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
        let card = |it: &GpuInfo| format!("{}, with {} free", it.name, DecimalBytes(it.free_bytes));
        row("GPU", self.gpu.tell("none: ", card))?;
        let none = || "none; `devcrew-local pull` gets one".into();
        row("models", if self.models.is_empty() { none() } else { self.models.join(", ") })?;
        let unsandboxed = "none, so each command needs your approval: ";
        row("sandbox", self.backend.tell(unsandboxed, String::clone))?;
        for (language, toolchain) in &self.toolchains {
            row(language, toolchain.tell("", |()| "ok".into()))?;
        }
        let SpeedEstimate { prefill, decode, layers, layers_on_gpu } = match &self.speed {
            Some(Availability::Found(estimate)) => *estimate,
            Some(Availability::Lacking(why)) => {
                return row("speed", format!("not measured: {why}"));
            }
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
