//! The variables that place the store and other programs' stores, read as their own programs read them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devcrew_common::{PROGRAM, paths};

use super::catalogue::Catalogue;
use super::client::HubSettings;
use super::hub_cache::HubCache;
use super::{ModelStore, external_stores};

impl ModelStore {
    /// `catalogue` is YAML, in the form of the program's `models/catalogue.yaml`.
    pub fn from_env(catalogue: &str, offline: bool) -> Result<Self> {
        let user = env::home_dir();
        let cache = hub_folder("HF_HUB_CACHE")
            .or_else(|| hub_folder("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(hub_folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(hub_folder("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(user.as_ref()?.join(".cache/huggingface/hub")));
        let ollama = text("OLLAMA_MODELS").and_then(|it| folder(it.trim_matches(['"', '\''])));
        let hub_offline = text("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
        Ok(Self {
            catalogue: Catalogue::parse(catalogue)?,
            home: Self::home()?,
            cache: HubCache { root: cache.context("there is no home folder; set HF_HOME")? },
            ollama: ollama
                .map_or_else(|| external_stores::ollama_folders(user.as_deref()), |one| vec![one]),
            lm_studio: user.as_deref().map(external_stores::lm_studio_folders).unwrap_or_default(),
            hub: HubSettings {
                offline: offline.then_some("--offline").or(hub_offline.then_some("HF_HUB_OFFLINE")),
                endpoint: text("HF_ENDPOINT"),
                token: text("HF_TOKEN"),
                patience: text("HF_HUB_DOWNLOAD_TIMEOUT"),
            },
        })
    }

    /// The program's own folder.
    pub fn home() -> Result<PathBuf> {
        (env::var_os("DEVCREW_HOME").and_then(folder))
            .or_else(|| Some(paths::data_folder()?.join(PROGRAM)))
            .context("there is no home folder; set DEVCREW_HOME")
    }
}

/// An empty variable counts as unset.
fn text(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

/// `None` for an empty path.
fn folder(path: impl AsRef<Path>) -> Option<PathBuf> {
    std::path::absolute(paths::expand_home(path)).ok()
}

/// `huggingface_hub` also expands `$NAME`, for a value that no shell has seen.
fn hub_folder(name: &str) -> Option<PathBuf> {
    let path = env::var_os(name)?;
    let Some(text) = path.to_str() else { return folder(path) };
    folder(&*shellexpand::env_with_context_no_errors(text, |name| env::var(name).ok()))
}
