//! From settings to a loaded model and its draft.

use anyhow::{Context, Result};

use super::settings::{Settings, Wanted};
use crate::engine::{Engine, Options};
use crate::event::Host;
use crate::store::{Model, Store};
use crate::text::shell_word;

impl Settings {
    /// Finds or downloads the model and its draft, and loads them.
    pub fn load_model(&self, host: &Host) -> Result<Engine> {
        self.load_engine(true, host)
    }

    pub(super) fn load_engine(&self, speculate: bool, host: &Host) -> Result<Engine> {
        let store = Store::from_env(self.offline)?;
        // The draft first, so that a mistake in its name shows before the large download.
        let named = self.named_draft().filter(|_| speculate);
        let named = named.map(|draft| draft.obtain(&store, host)).transpose()?;
        let model = match &self.model {
            Some(model) => model.obtain(&store, host)?,
            None => store.obtain(None, host)?,
        };
        let Self { context, temperature, seed, .. } = *self;
        host.detail(format!("seed {seed}, temperature {temperature}"));
        let options = Options { context, temperature, seed, speculate };
        let load = |draft: Option<Model>| {
            let draft = draft.as_ref().map(|draft| draft.path.as_path());
            Engine::load(&model.name, &model.path, draft, &options, host)
        };
        if !speculate || self.draft.is_some() {
            return load(named);
        }

        // A draft that nobody asked for must not be what stops a run.
        let Some(paired) = store.draft_for(&model, model.downloaded, host)? else {
            return load(None);
        };
        load(Some(paired)).or_else(|error| {
            host.proceed()?;
            let engine = load(None)?;
            host.notice(format!(
                "running without a draft model, and so more slowly: {}",
                error.root_cause()
            ));
            Ok(engine)
        })
    }

    fn named_draft(&self) -> Option<&Wanted> {
        self.draft.as_ref().filter(|draft| !draft.name.eq_ignore_ascii_case("none"))
    }
}

impl Wanted {
    pub fn obtain(&self, store: &Store, host: &Host) -> Result<Model> {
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
