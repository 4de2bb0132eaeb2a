//! Finds, downloads, verifies and converts models. Whatever the user names, the engine is given
//! a GGUF file.

mod cache;
mod catalogue;
mod choice;
mod convert;
mod disk;
mod download;
mod embedder;
mod environment;
mod held;
mod hub;
mod inventory;
mod neighbours;
mod proxy;
mod release;
mod removal;
#[cfg(test)]
mod tests;
mod wanted;
mod weights;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::cache::Cache;
use self::catalogue::Catalogue;
#[cfg(any(test, fuzzing))]
pub use self::convert::Blueprint;
pub use self::disk::{digest, folder_key};
use self::environment::HubSettings;
use self::held::Held;
pub use self::held::Place;
pub(crate) use self::hub::http_config;
pub use self::inventory::Listed;
pub(crate) use self::proxy::{PROXY_VARIABLES, proxy};
use self::wanted::Wanted;
use crate::engine::available_memory;
use crate::event::Host;

const PULL: &str = concat!(env!("CARGO_PKG_NAME"), " pull");
const LIST: &str = concat!(env!("CARGO_PKG_NAME"), " models");

/// A model that is ready to load.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub name: String,
    /// A GGUF file, or the first part of a split one.
    pub path: PathBuf,
    /// The catalogue's name for the small model that drafts for this one.
    pub draft: Option<String>,
    /// It came from the hub just now.
    pub downloaded: bool,
}

pub struct Store {
    catalogue: Catalogue,
    /// Our own folder: conversions, and receipts for downloads.
    home: PathBuf,
    cache: Cache,
    ollama: Vec<PathBuf>,
    lm_studio: Vec<PathBuf>,
    hub: HubSettings,
}

impl Store {
    /// The named model and no other, or with no name the best default. Downloads and converts
    /// only what is not on this machine yet.
    pub fn obtain(&self, name: Option<&str>, host: &Host) -> Result<Model> {
        let Some(name) = name else { return self.choose(available_memory(), host) };
        ensure!(
            !self.is_embedder(name),
            "{name} serves memory, and cannot chat; `{LIST}` lists others"
        );
        let wanted = Wanted::parse(name, &self.catalogue)?;
        match self.locate(&wanted)? {
            Some(held) => self.prepare(&wanted, &held, host),
            None => self.prepare_download(&wanted, &self.pull(name, &wanted, host)?, host),
        }
    }

    /// The small model that the catalogue pairs with `model`. It only adds speed, so nothing but
    /// an interruption is an error.
    pub fn draft_for(
        &self,
        model: &Model,
        may_download: bool,
        host: &Host,
    ) -> Result<Option<Model>> {
        let Some(name) = &model.draft else { return Ok(None) };
        let draft =
            if may_download { self.obtain(Some(name), host).map(Some) } else { self.find(name) };
        host.proceed()?;
        match &draft {
            Ok(Some(_)) => {}
            Ok(None) => host.notice(format!("{} writes faster after `{PULL} {name}`", model.name)),
            Err(error) => host.notice(format!("going on without the draft model: {error:#}")),
        }
        Ok(draft.unwrap_or_default())
    }

    /// The named model, if it can be loaded with no download or conversion.
    pub fn find(&self, name: &str) -> Result<Option<Model>> {
        let wanted = Wanted::parse(name, &self.catalogue)?;
        let Some(held) = self.locate(&wanted)? else { return Ok(None) };
        let path =
            if held.needs_conversion() { self.conversion(&held)? } else { held.path().into() };
        Ok(path.is_file().then(|| self.model(&wanted, &held, path)))
    }

    fn prepare(&self, wanted: &Wanted, held: &Held, host: &Host) -> Result<Model> {
        let path = if held.needs_conversion() {
            self.convert(held, host).with_context(|| format!("cannot convert {}", held.name()))?
        } else {
            held.path().into()
        };
        host.detail(format!("the model is {} ({})", path.display(), held.place));
        Ok(self.model(wanted, held, path))
    }

    fn prepare_download(&self, wanted: &Wanted, held: &Held, host: &Host) -> Result<Model> {
        Ok(Model { downloaded: true, ..self.prepare(wanted, held, host)? })
    }

    fn model(&self, wanted: &Wanted, held: &Held, path: PathBuf) -> Model {
        let name = match wanted {
            Wanted::Catalogued(entry) => entry.name.clone(),
            _ => held.name(),
        };
        let entry = self.catalogue.models.iter().find(|entry| held.stands_for(entry));
        Model { name, path, draft: entry.and_then(|entry| entry.draft.clone()), downloaded: false }
    }
}
