//! The models that have a short name, from `models/catalogue.yaml`.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::remote_model::{RemoteFile, RemoteModel};

const VERSION: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    version: u32,
    defaults: Vec<String>,
    pub models: Vec<CatalogueEntry>,
    /// The name of the one that turns notes into vectors, and cannot chat.
    pub embedder: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CatalogueEntry {
    pub name: String,
    /// Another name that Ollama has for it.
    pub ollama: Option<String>,
    pub draft: Option<String>,
    /// Bytes that it needs to run with 4K tokens in context.
    pub memory: u64,
    pub repository: String,
    revision: String,
    files: Vec<RemoteFile>,
}

impl Catalogue {
    pub fn parse(yaml: &str) -> Result<Self> {
        let catalogue: Self = serde_saphyr::from_str(yaml).context("the catalogue is malformed")?;
        ensure!(catalogue.version == VERSION, "the catalogue is not of version {VERSION}");
        let drafts = catalogue.models.iter().filter_map(|entry| entry.draft.as_ref());
        for name in drafts.chain(&catalogue.defaults).chain(&catalogue.embedder) {
            ensure!(catalogue.get(name).is_some(), "the catalogue has no entry for {name}");
        }
        Ok(catalogue)
    }

    pub fn get(&self, name: &str) -> Option<&CatalogueEntry> {
        self.models.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// The models that may run when none is named, best first.
    pub fn defaults(&self) -> Vec<&CatalogueEntry> {
        self.defaults.iter().filter_map(|name| self.get(name)).collect()
    }
}

impl CatalogueEntry {
    pub fn release(&self) -> RemoteModel {
        RemoteModel {
            repository: self.repository.clone(),
            revision: self.revision.clone(),
            files: self.files.clone(),
        }
    }
}
