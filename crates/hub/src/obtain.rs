//! From a name to a model that is ready to load.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use devcrew_common::Host;
use devcrew_common::memory::available_memory;

use super::local_model::LocalModel;
use super::model_name::ModelName;
use super::{LIST, ModelStore, PULL, ReadyModel};

impl ModelStore {
    /// The named model and no other, or with no name the best default. Downloads and converts
    /// only what is not on this machine yet.
    pub fn obtain(&self, name: Option<&str>, host: &Host) -> Result<ReadyModel> {
        let Some(name) = name else { return self.choose(available_memory(), host) };
        ensure!(
            !self.is_embedder(name),
            "{name} serves memory, and cannot chat; `{LIST}` lists others"
        );
        let wanted = ModelName::parse(name, &self.catalogue)?;
        match self.locate(&wanted)? {
            Some(local) => self.prepare(&wanted, &local, host),
            None => self.prepare_download(&wanted, &self.pull(name, &wanted, host)?, host),
        }
    }

    /// The small model that the catalogue pairs with `model`. It only adds speed, so nothing but
    /// an interruption is an error.
    pub fn draft_for(
        &self,
        model: &ReadyModel,
        may_download: bool,
        host: &Host,
    ) -> Result<Option<ReadyModel>> {
        let Some(name) = &model.draft else { return Ok(None) };
        let draft =
            if may_download { self.obtain(Some(name), host).map(Some) } else { self.find(name) };
        host.check_cancelled()?;
        match &draft {
            Ok(Some(_)) => {}
            Ok(None) => host.notice(format!("{} writes faster after `{PULL} {name}`", model.name)),
            Err(error) => host.notice(format!("going on without the draft model: {error:#}")),
        }
        Ok(draft.unwrap_or_default())
    }

    /// The named model, if it can be loaded with no download or conversion.
    pub fn find(&self, name: &str) -> Result<Option<ReadyModel>> {
        let wanted = ModelName::parse(name, &self.catalogue)?;
        let Some(local) = self.locate(&wanted)? else { return Ok(None) };
        let path =
            if local.needs_conversion() { self.conversion(&local)? } else { local.path().into() };
        Ok(path.is_file().then(|| self.model(&wanted, &local, path)))
    }

    pub(super) fn prepare(
        &self,
        wanted: &ModelName,
        local: &LocalModel,
        host: &Host,
    ) -> Result<ReadyModel> {
        let path = if local.needs_conversion() {
            self.convert(local, host).with_context(|| format!("cannot convert {}", local.name()))?
        } else {
            local.path().into()
        };
        host.detail(format!("the model is {} ({})", path.display(), local.place));
        Ok(self.model(wanted, local, path))
    }

    pub(super) fn prepare_download(
        &self,
        wanted: &ModelName,
        local: &LocalModel,
        host: &Host,
    ) -> Result<ReadyModel> {
        Ok(ReadyModel { downloaded: true, ..self.prepare(wanted, local, host)? })
    }

    fn model(&self, wanted: &ModelName, local: &LocalModel, path: PathBuf) -> ReadyModel {
        let name = match wanted {
            ModelName::Catalogued(entry) => entry.name.clone(),
            _ => local.name(),
        };
        let entry = self.catalogue.models.iter().find(|entry| local.stands_for(entry));
        ReadyModel {
            name,
            path,
            draft: entry.and_then(|entry| entry.draft.clone()),
            downloaded: false,
        }
    }
}
