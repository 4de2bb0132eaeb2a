//! The model that memory uses. It is read as the hub has it, with no conversion.

use std::path::PathBuf;

use anyhow::Result;
use devcrew_common::Host;

use super::ModelStore;
use super::model_name::ModelName;

impl ModelStore {
    pub fn is_embedder(&self, name: &str) -> bool {
        self.catalogue.embedder.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name.trim()))
    }

    /// Its folder, if it is on this machine.
    pub fn embedder(&self) -> Option<PathBuf> {
        self.snapshot_of(self.catalogue.get(self.catalogue.embedder.as_ref()?)?)
    }

    pub fn obtain_embedder(&self, name: &str, host: &Host) -> Result<PathBuf> {
        match self.embedder() {
            Some(folder) => Ok(folder),
            None => {
                Ok(self.pull(name, &ModelName::parse(name, &self.catalogue)?, host)?.path().into())
            }
        }
    }
}
