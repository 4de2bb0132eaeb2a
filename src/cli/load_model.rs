//! From settings to a loaded model and its draft.

use anyhow::{Context, Result, ensure};
use devcrew_common::text::shell_word;
use devcrew_engine::{Device, Engine, EngineOptions, Gpu};
use devcrew_hub::{ModelStore, ReadyModel};

use super::settings::{ModelSetting, Settings};
use crate::crew::Crew;
use crate::event::Host;

/// What is to be loaded, and is on disk.
pub(super) struct ModelToLoad {
    store: ModelStore,
    pub model: ReadyModel,
    /// The draft, if the user named one.
    named: Option<ReadyModel>,
    speculate: bool,
    pub gpu: Option<Gpu>,
}

impl Settings {
    /// The GPU that `device` means, if any.
    pub(super) fn gpu(&self, device: Device, host: &Host) -> Result<Option<Gpu>> {
        let most_layers = self.gpu_layers.unwrap_or(usize::MAX);
        Ok(device.open(host)?.map(|gpu| gpu.with_most_layers(most_layers)))
    }

    /// Finds or downloads the model and its draft, and loads them.
    pub(super) fn load_engine(&self, speculate: bool, host: &Host) -> Result<Engine> {
        self.load_found(&self.find_models(speculate, host)?, host)
    }

    pub(super) fn find_models(&self, speculate: bool, host: &Host) -> Result<ModelToLoad> {
        let (store, gpu) = (crate::open_store(self.offline)?, self.gpu(self.device, host)?);
        // The GPU and the draft first, so that a mistake in either shows before the large download.
        let named = self.named_draft().filter(|_| speculate);
        let named = named.map(|draft| draft.obtain(&store, host)).transpose()?;
        let model = match &self.model {
            Some(model) => model.obtain(&store, host)?,
            None => store.obtain(None, host)?,
        };
        Ok(ModelToLoad { store, model, named, speculate, gpu })
    }

    /// The model that an agent of `crew` names. `None` if it is not here, and the user has named one
    /// to run in its place. A stranger's crew cannot start a download.
    pub(super) fn find_for_agent(
        &self,
        name: &str,
        crew: &Crew,
        host: &Host,
    ) -> Result<Option<ModelToLoad>> {
        let store = crate::open_store(self.offline)?;
        let beside =
            crew.folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists());
        let name = &beside.map_or(name.into(), |path| path.to_string_lossy().into_owned());
        if !store.holds(name) {
            if let Some(other) = self.model.as_ref().filter(|model| !model.by_project) {
                host.notice(format!(
                    "{name} is not on this machine, so {} runs in its place",
                    other.name
                ));
                return Ok(None);
            }
            ensure!(
                crew.is_trusted,
                "{name} is not on this machine, and a crew that is not among your own cannot start a \
                 download; run `devcrew-local pull {}`, or name another with --model",
                shell_word(name)
            );
        }
        let (gpu, model) = (self.gpu(self.device, host)?, store.obtain(Some(name), host)?);
        Ok(Some(ModelToLoad { store, model, named: None, speculate: true, gpu }))
    }

    /// Differs whenever the replies could, but for a seed that nobody chose.
    pub(super) fn identify(&self, ModelToLoad { model, gpu, .. }: &ModelToLoad) -> Result<String> {
        let (path, file) = (model.path.canonicalize()?, model.path.metadata()?);
        let settings = (self.context, self.temperature, self.is_seeded.then_some(self.seed));
        let device = gpu.as_ref().map_or("", |gpu| &gpu.name);
        Ok(format!("{:?}{device}", (path, file.len(), file.modified().ok(), settings)))
    }

    pub(super) fn load_found(&self, found: &ModelToLoad, host: &Host) -> Result<Engine> {
        let &ModelToLoad { ref store, ref model, ref named, speculate, ref gpu } = found;
        let Self { context, temperature, seed, .. } = *self;
        host.detail(format!("seed {seed}, temperature {temperature}"));
        let options = EngineOptions { context, temperature, seed, speculate, gpu: gpu.clone() };
        let load = |draft: Option<ReadyModel>| {
            let draft = draft.as_ref().map(|draft| draft.path.as_path());
            Engine::load(&model.name, &model.path, draft, &options, host)
        };
        if !speculate || self.draft.is_some() {
            return load(named.clone());
        }

        // A draft that nobody asked for must not be what stops a run.
        let Some(paired) = store.draft_for(model, model.downloaded, host)? else {
            return load(None);
        };
        load(Some(paired)).or_else(|error| {
            host.check_cancelled()?;
            let engine = load(None)?;
            host.notice(format!(
                "running without a draft model, and so more slowly: {}",
                error.root_cause()
            ));
            Ok(engine)
        })
    }

    fn named_draft(&self) -> Option<&ModelSetting> {
        self.draft.as_ref().filter(|draft| !draft.name.eq_ignore_ascii_case("none"))
    }
}

impl ModelSetting {
    pub fn obtain(&self, store: &ModelStore, host: &Host) -> Result<ReadyModel> {
        let name = &self.name;
        if !self.by_project {
            return store.obtain(Some(name), host);
        }
        let found = store.find(name).context("cannot use the model that ./devcrew.yaml names")?;
        let model = found.with_context(|| {
            format!(
                "./devcrew.yaml names {name}, which is not ready on this machine, and a project \
                 cannot start a download; if you want it, run `devcrew-local pull {}`",
                shell_word(name)
            )
        })?;
        host.notice(format!("using {}, as ./devcrew.yaml asks", model.name));
        Ok(model)
    }
}
