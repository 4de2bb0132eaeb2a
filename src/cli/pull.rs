//! `pull`: gets a model ready, so that later runs need no network.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use devcrew_common::text::printable_line;

use super::Settings;
use crate::ui;

#[derive(clap::Args)]
pub struct PullArgs {
    /// A catalogue name, a hub id or a safetensors folder [default: the model that would run]
    #[arg(value_name = "MODEL")]
    name: Option<String>,
}

pub fn run(args: PullArgs, settings: &Settings) -> Result<ExitCode> {
    let configured = settings.model.as_ref().filter(|model| !model.by_project);
    let name = args.name.as_deref().or(configured.map(|model| model.name.as_str()));
    let (store, host) = (crate::open_store(settings.offline)?, settings.host());
    if let Some(name) = name.filter(|name| store.is_embedder(name)) {
        return Ok(report(name, &store.obtain_embedder(name, &host)?));
    }
    let model = store.obtain(name, &host)?;
    if settings.draft.is_none() {
        store.draft_for(&model, name.is_some() || model.downloaded, &host)?;
    }
    Ok(report(&model.name, &model.path))
}

fn report(name: &str, path: &Path) -> ExitCode {
    ui::print(&(printable_line(&format!("{name} is at {}", path.display())) + "\n"));
    ExitCode::SUCCESS
}
