//! `review`: the reviewer alone.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Settings;
use crate::review::{Inputs, Report, Reviewer};
use crate::ui;

#[derive(clap::Args)]
pub struct Args {
    /// Files, and folders to walk as git would
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Markdown,
    Json,
    Sarif,
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let host = settings.host();
    let Inputs { sources, skipped, .. } = Inputs::read(&args.paths, &host)?;
    let mut report = if sources.iter().all(|source| source.text.trim().is_empty()) {
        Report {
            reviewed: sources.into_iter().map(|source| source.path).collect(),
            ..Report::default()
        }
    } else {
        Reviewer::default().review(&mut settings.load_model(&host)?, &sources, &host)?
    };
    report.skipped.extend(skipped);
    // Gives the last line of the terminal back.
    drop(host);
    match args.format {
        Format::Text => ui::print(&report.text()),
        Format::Markdown => ui::print(&report.markdown()),
        Format::Json => ui::print_json(&report),
        Format::Sarif => ui::print_json(&report.sarif()),
    }
    Ok(if report.is_complete() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
