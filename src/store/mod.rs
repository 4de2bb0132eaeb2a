//! Finds, downloads, verifies and converts models. Whatever the user names, the engine is given
//! a GGUF file.

mod cache;
mod catalogue;
mod choice;
mod convert;
mod disk;
mod download;
mod embedder;
mod held;
mod hub;
mod neighbours;
mod removal;
#[cfg(test)]
mod tests;
mod wanted;
mod weights;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::cache::Cache;
use self::catalogue::{Catalogue, Entry};
pub use self::held::Place;
use self::held::{Held, Id};
use self::hub::{Hub, Refused};
use self::wanted::Wanted;
use crate::engine::available_memory;
use crate::event::Host;
use crate::paths;
pub use disk::{digest, folder_key};
pub(crate) use hub::http_config;

const PULL: &str = concat!(env!("CARGO_PKG_NAME"), " pull");
const LIST: &str = concat!(env!("CARGO_PKG_NAME"), " models");
const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_PATIENCE_S: u32 = 30;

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

/// A row of [`Store::list`].
#[derive(Debug)]
pub struct Listed {
    /// What `--model` takes for it.
    pub name: String,
    /// On disk, or to download.
    pub bytes: u64,
    /// `None` for a model of the catalogue that is not on this machine.
    pub location: Option<(Place, PathBuf)>,
}

pub struct Store {
    catalogue: Catalogue,
    /// Our own folder: conversions, and receipts for downloads.
    home: PathBuf,
    cache: Cache,
    ollama: Vec<PathBuf>,
    lm_studio: Vec<PathBuf>,
    /// The setting that forbids the network, if one does.
    offline: Option<&'static str>,
    endpoint: String,
    token: Option<String>,
    patience: Option<String>,
}

impl Store {
    pub fn from_env(offline: bool) -> Result<Self> {
        let user = std::env::home_dir();
        let home = Self::home()?;
        let cache = folder("HF_HUB_CACHE")
            .or_else(|| folder("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(folder("HF_HOME")?.join("hub")))
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("huggingface/hub")))
            .or_else(|| Some(user.as_ref()?.join(".cache/huggingface/hub")))
            .context("there is no home folder; set HF_HOME")?;
        let hub_offline = text("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()));
        Ok(Self {
            catalogue: Catalogue::built_in()?,
            home,
            cache: Cache { root: cache },
            ollama: folder("OLLAMA_MODELS")
                .map_or_else(|| neighbours::ollama_folders(user.as_deref()), |one| vec![one]),
            lm_studio: user.as_deref().map(neighbours::lm_studio_folders).unwrap_or_default(),
            offline: offline.then_some("--offline").or(hub_offline.then_some("HF_HUB_OFFLINE")),
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into()),
            token: text("HF_TOKEN"),
            patience: text("HF_HUB_DOWNLOAD_TIMEOUT"),
        })
    }

    /// The program's own folder.
    pub fn home() -> Result<PathBuf> {
        folder("DEVCREW_HOME")
            .or_else(|| Some(paths::data_folder()?.join(env!("CARGO_PKG_NAME"))))
            .context("there is no home folder; set DEVCREW_HOME")
    }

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

    /// Whether the named model is on this machine, though it may need converting.
    pub fn holds(&self, name: &str) -> bool {
        let wanted = Wanted::parse(name, &self.catalogue);
        wanted.and_then(|wanted| self.locate(&wanted)).is_ok_and(|held| held.is_some())
    }

    /// Every model on this machine, then the rest of the catalogue.
    pub fn list(&self) -> Vec<Listed> {
        let held = self.held();
        let entries = self.catalogue.models.iter();
        let resolved: Vec<_> = entries.map(|entry| (entry, self.best_for(entry, &held))).collect();
        let present = held.iter().map(|model| {
            let short = resolved.iter().find(|(_, best)| best.is_some_and(|it| it.id == model.id));
            Listed {
                name: short.map_or_else(|| model.name(), |(entry, _)| entry.name.clone()),
                bytes: model.files.iter().map(|file| disk::size(file)).sum(),
                location: Some((model.place, model.path().into())),
            }
        });
        let mut rows: Vec<_> = present.collect();
        rows.sort_by_key(|row| row.name.to_lowercase());
        rows.extend(resolved.iter().filter(|(_, best)| best.is_none()).map(|(entry, _)| Listed {
            name: entry.name.clone(),
            bytes: entry.release().size(),
            location: self.snapshot_of(entry).map(|path| (Place::HubCache, path)),
        }));
        rows
    }

    /// A checkpoint comes before its conversion, which may be of an earlier state of it.
    fn held(&self) -> Vec<Held> {
        let mut held = self.cache.models();
        held.extend(self.conversions());
        held.extend(self.ollama.iter().flat_map(|folder| neighbours::ollama_models(folder)));
        held.extend(self.lm_studio.iter().flat_map(|folder| neighbours::lm_studio_models(folder)));
        let mut seen = std::collections::HashSet::new();
        held.retain(|model| seen.insert((model.id.clone(), model.place)));
        held
    }

    /// Looks on this machine only.
    fn locate(&self, wanted: &Wanted) -> Result<Option<Held>> {
        Ok(match *wanted {
            Wanted::Catalogued(entry) => self.best_for(entry, &self.held()).cloned(),
            Wanted::Named { source, tag } => (self.held().into_iter())
                .filter(|held| held.answers_to(source, tag))
                .min_by_key(|held| weights::rank(held.id.variant.as_deref())),
            Wanted::Path(path) => Some(
                at_path(path)
                    .with_context(|| format!("cannot use {} as a model", path.display()))?,
            ),
        })
    }

    fn best_for<'a>(&self, entry: &Entry, held: &'a [Held]) -> Option<&'a Held> {
        let release = entry.release();
        let pinned = Id::of(&release);
        let is_damaged = |model: &Held| {
            release.files.iter().any(|file| {
                let path = self.cache.slot(&release, file).link;
                model.files.contains(&path) && disk::size(&path) != file.size
            })
        };
        held.iter().filter(|model| model.stands_for(entry) && !is_damaged(model)).min_by_key(
            |model| (!model.id.same_as(&pinned), weights::rank(model.id.variant.as_deref())),
        )
    }

    fn pull(&self, name: &str, wanted: &Wanted, host: &Host) -> Result<Held> {
        let hub = || self.hub().context("it is not on this machine");
        let pulled = match *wanted {
            Wanted::Catalogued(entry) => {
                hub().and_then(|hub| self.download(&hub, &entry.name, &entry.release(), host))
            }
            Wanted::Named { source, tag } if wanted::is_hub_id(source) => hub().and_then(|hub| {
                let release = hub.release(source, tag, host)?;
                let held = self.download(&hub, name, &release, host)?;
                self.cache.mark_main(&release)?;
                Ok(held)
            }),
            _ => bail!(
                "there is no model {name:?}: it is not in the catalogue or Ollama's store, nor a \
                 file, a folder or a hub id (owner/repository); `{LIST}` lists the names"
            ),
        };
        let advise = |error: anyhow::Error| match error.downcast_ref::<Refused>() {
            Some(refused) if matches!(wanted, Wanted::Catalogued(_)) => {
                anyhow!("{refused}; {}", refused.advice_for_catalogue())
            }
            // The hub refuses a repository that does not exist in the same ways.
            Some(refused) => anyhow!(
                "{refused}; check the name and HF_ENDPOINT, and set HF_TOKEN to a valid token if \
                 the model is private or gated"
            ),
            None => error,
        };
        pulled.map_err(advise).with_context(|| format!("cannot get {name}"))
    }

    fn hub(&self) -> Result<Hub> {
        if let Some(setting) = self.offline {
            bail!(
                "{setting} forbids a download; run `{PULL}` without it, or name a file with --model"
            );
        }
        let seconds = match &self.patience {
            Some(text) => text.parse().ok().filter(|&seconds| seconds > 0),
            None => Some(DEFAULT_PATIENCE_S),
        };
        let seconds = seconds.context("HF_HUB_DOWNLOAD_TIMEOUT is not a number of seconds")?;
        Hub::new(&self.endpoint, self.token.clone(), Duration::from_secs(seconds.into()))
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

/// The model in a file or folder that the user named.
fn at_path(path: &Path) -> Result<Held> {
    let metadata = path.metadata().map_err(|error| anyhow!("{error}; check the path"))?;
    let is_checkpoint = path.extension().is_some_and(|extension| extension == "safetensors");
    if !metadata.is_dir() && !is_checkpoint {
        ensure!(metadata.is_file(), "it is not a regular file");
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let id = Id { source: path.to_string_lossy().into_owned(), variant: Some(stem) };
        return Ok(Held { id, place: Place::Path, files: vec![path.into()] });
    }
    let path = std::path::absolute(path)?;
    let folder =
        dunce::canonicalize(path.parent().filter(|_| !metadata.is_dir()).unwrap_or(&path))?;
    folder.read_dir()?;
    let mut names = disk::files(&folder, 0);
    names.retain(|name| metadata.is_dir() || !name.to_lowercase().ends_with(".gguf"));
    let model = weights::choose(&names, None)?;
    ensure!(
        metadata.is_dir() || model.files.iter().any(|name| path.ends_with(name)),
        "it is not one of its folder's model*.safetensors files"
    );
    Ok(Held::new(&folder, &folder.to_string_lossy(), model, Place::Path))
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn text(name: &str) -> Option<String> {
    Some(variable(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

/// Expands `~` as `huggingface_hub` does, for variables that no shell has seen.
fn folder(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => std::path::absolute(path).ok(),
    }
}
