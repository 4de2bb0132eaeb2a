//! `models`: lists models, or removes one.

use std::process::ExitCode;

use anyhow::Result;
use devcrew_common::text::printable_line;
use devcrew_hub::ListedModel;
use indicatif::DecimalBytes;

use super::Settings;
use crate::event::Host;
use crate::ui;

#[derive(clap::Args)]
pub struct ModelsArgs {
    #[command(subcommand)]
    action: Option<ModelsAction>,
}

#[derive(clap::Subcommand)]
enum ModelsAction {
    /// Remove what this program downloaded or converted of a model
    Rm {
        /// A name from the list
        #[arg(value_name = "MODEL")]
        name: String,
    },
}

pub fn run(args: ModelsArgs, settings: &Settings) -> Result<ExitCode> {
    let store = crate::open_store(settings.offline)?;
    match args.action {
        None => ui::print(&table(store.list(), &settings.host())),
        Some(ModelsAction::Rm { name }) => {
            let freed = DecimalBytes(store.remove(&name, &settings.host())?);
            ui::print(&format!("removed {}, freeing {freed}\n", printable_line(&name)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Paths are too long for a table, so they are details.
fn table(models: Vec<ListedModel>, host: &Host) -> String {
    let mut rows = vec![["NAME", "SIZE", "WHERE"].map(String::from)];
    rows.extend(models.into_iter().map(|ListedModel { name, bytes, location }| {
        let location = match location {
            Some((place, path)) => {
                host.detail(format!("{name} is at {}", path.display()));
                place.to_string()
            }
            None => "not downloaded".into(),
        };
        [name, DecimalBytes(bytes).to_string(), location].map(|cell| printable_line(&cell))
    }));
    let width = rows.iter().map(|[name, ..]| name.chars().count()).max().unwrap_or(0);
    rows.iter().map(|[name, size, place]| format!("{name:width$}  {size:>9}  {place}\n")).collect()
}
