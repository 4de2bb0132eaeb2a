//! `bench` and `check-gpu`: this machine's speed on a model, and whether its GPU is right.

use std::process::ExitCode;

use anyhow::{Context, Result};
use devcrew_engine::{MAX_CONTEXT, bench};

use super::Settings;
use super::settings::within;
use crate::ui;

#[derive(clap::Args)]
pub struct BenchArgs {
    /// The length of the timed prompt; passes are timed after it
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = prompt_tokens)]
    prompt_tokens: usize,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CheckGpuArgs {
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

fn prompt_tokens(text: &str) -> Result<usize> {
    within(text, "a whole number", 1..=MAX_CONTEXT)
}

pub fn run(args: BenchArgs, settings: &Settings) -> Result<ExitCode> {
    let (store, host) = (crate::open_store(settings.offline)?, settings.host());
    let gpu = settings.gpu(settings.device, &host)?;
    let model = match &settings.model {
        Some(wanted) => Some(wanted.obtain(&store, &host)?),
        None => store.find(bench::HEADLINE_MODEL)?,
    };
    let report = match model {
        Some(model) => {
            bench::of_file(&model.name, &model.path, args.prompt_tokens, gpu.as_ref(), &host)?
        }
        None => bench::of_random_weights(args.prompt_tokens, gpu.as_ref(), &host)?,
    };
    ui::print_report(&report, args.json);
    Ok(ExitCode::SUCCESS)
}

pub fn check_gpu(args: CheckGpuArgs, settings: &Settings) -> Result<ExitCode> {
    let host = settings.host();
    let gpu = settings
        .gpu(settings.device.insisting()?, &host)?
        .context("the CPU is no GPU; pass --device auto")?;
    let check = bench::gpu_check::of(&gpu, &host)?;
    ui::print_report(&check, args.json);
    Ok(if check.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
