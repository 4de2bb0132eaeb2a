//! Finds, downloads, verifies and converts models. Whatever the user names, the engine is given
//! a GGUF file.

mod architecture;
mod catalogue;
mod client;
mod convert;
mod default_model;
mod disk;
mod download;
mod embedder;
mod environment;
mod external_stores;
mod hub_cache;
mod inventory;
mod local_model;
mod model_files;
mod model_name;
mod obtain;
mod proxy;
mod remote_model;
mod removal;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use self::catalogue::Catalogue;
use self::client::HubSettings;
pub use self::client::http_config;
pub use self::convert::ConversionPlan;
use self::hub_cache::HubCache;
pub use self::inventory::ListedModel;
pub use self::local_model::ModelLocation;
pub use self::proxy::{PROXY_VARIABLES, proxy};

const PULL: &str = "devcrew-local pull";
const LIST: &str = "devcrew-local models";

/// A model that is ready to load.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadyModel {
    pub name: String,
    /// A GGUF file, or the first part of a split one.
    pub path: PathBuf,
    /// The catalogue's name for the small model that drafts for this one.
    pub draft: Option<String>,
    /// It came from the hub just now.
    pub downloaded: bool,
}

pub struct ModelStore {
    catalogue: Catalogue,
    /// Our own folder: conversions, and receipts for downloads.
    home: PathBuf,
    cache: HubCache,
    ollama: Vec<PathBuf>,
    lm_studio: Vec<PathBuf>,
    hub: HubSettings,
}
