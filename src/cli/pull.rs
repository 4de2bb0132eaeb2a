//! `pull`: gets a model ready, so that later runs need no network.

use std::process::ExitCode;

use anyhow::Result;

use super::Settings;
use crate::store::Store;
use crate::text::printable_line;
use crate::ui;

#[derive(clap::Args)]
pub struct Args {
    /// A catalogue name, a hub id or a safetensors folder [default: the model that would run]
    #[arg(value_name = "MODEL")]
    name: Option<String>,
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let configured = settings.model.as_ref().filter(|model| !model.by_project);
    let name = args.name.as_deref().or(configured.map(|model| model.name.as_str()));
    let (store, host) = (Store::from_env(settings.offline)?, settings.host());
    let model = store.obtain(name, &host)?;
    if settings.draft.is_none() {
        store.draft_for(&model, name.is_some() || model.downloaded, &host)?;
    }
    ui::print(&(printable_line(&format!("{} is at {}", model.name, model.path.display())) + "\n"));
    Ok(ExitCode::SUCCESS)
}
