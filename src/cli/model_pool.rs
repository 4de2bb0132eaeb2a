//! The models of a crew's agents: all found before any work, and loaded as memory allows.

use std::collections::HashMap;

use anyhow::{Context, Result};
use devcrew_common::memory::available_memory;
use devcrew_engine::chat::ChatModel;
use devcrew_engine::{Engine, Gpu};

use super::Settings;
use super::load_model::ModelToLoad;
use crate::crew::{Crew, ModelProvider};
use crate::event::Host;

/// For a model's own cache, its draft and the work around it.
const HEADROOM_BYTES: u64 = 3_500_000_000;

pub struct ModelPool<'a> {
    settings: &'a Settings,
    found: Vec<ModelToLoad>,
    /// Which of those each `llm` means.
    index: HashMap<Option<String>, usize>,
    /// The last used last.
    loaded: Vec<(usize, Engine)>,
}

impl<'a> ModelPool<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, found: Vec::new(), index: HashMap::new(), loaded: Vec::new() }
    }

    /// Finds or downloads what the agents of `crew` need.
    pub fn resolve(&mut self, crew: &Crew, host: &Host) -> Result<()> {
        for member in crew.agents.values() {
            if self.index.contains_key(&member.model) {
                continue;
            }
            let named =
                member.model.as_ref().map(|name| self.settings.find_for_agent(name, crew, host));
            let found = match named
                .transpose()
                .with_context(|| format!("{}: cannot use its llm", member.place))?
                .flatten()
            {
                Some(found) => found,
                None => self.settings.find_models(true, host)?,
            };
            let known = self.found.iter().position(|it| it.model.path == found.model.path);
            self.index.insert(member.model.clone(), known.unwrap_or(self.found.len()));
            self.found.extend(known.is_none().then_some(found));
        }
        Ok(())
    }

    /// Keeps what is loaded for another run. Its crew may mean another file by the same `llm`, and
    /// trying a goal again must not give the same replies, unless the user chose the seed.
    pub fn start_over(&mut self, host: &Host) {
        self.index.retain(|name, _| name.is_none());
        if !self.settings.is_seeded && !self.loaded.is_empty() {
            let seed = rand::random::<u32>().into();
            host.detail(format!("seed {seed}"));
            self.loaded.iter_mut().for_each(|(_, engine)| engine.reseed(seed));
        }
    }

    /// Of the model that agents with no `llm` have, if there are any.
    pub fn default_name(&self) -> Option<&str> {
        Some(&self.found[*self.index.get(&None)?].model.name)
    }

    fn make_room(&mut self, wanted: usize, host: &Host) -> Result<()> {
        let ModelToLoad { model, gpu, .. } = &self.found[wanted];
        let needed = model.path.metadata().map_or(0, |file| file.len()) + HEADROOM_BYTES;
        let promised =
            |loaded: &[(usize, Engine)]| loaded.iter().map(|(_, it)| it.cache_bytes()).sum::<u64>();
        while !self.loaded.is_empty() {
            let on_gpu = gpu.as_ref().map_or(Ok(u64::MAX), Gpu::free_memory)?;
            if available_memory().saturating_sub(promised(&self.loaded)).min(on_gpu) >= needed {
                break;
            }
            let (_, engine) = self.loaded.remove(0);
            host.notice(format!("putting {} away, to make room for {}", engine.name(), model.name));
        }
        Ok(())
    }
}

impl ModelProvider for ModelPool<'_> {
    fn get(&mut self, name: Option<&str>, host: &Host) -> Result<&mut dyn ChatModel> {
        let wanted = *self.index.get(&name.map(String::from)).context("no agent has that model")?;
        let entry = match self.loaded.iter().position(|(index, _)| *index == wanted) {
            Some(place) => self.loaded.remove(place),
            None => {
                self.make_room(wanted, host)?;
                (wanted, self.settings.load_found(&self.found[wanted], host)?)
            }
        };
        Ok(&mut self.loaded.push_mut(entry).1)
    }
}
