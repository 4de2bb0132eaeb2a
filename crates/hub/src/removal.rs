//! Removes what we made. The cache is shared, so each download leaves a receipt in our store.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use devcrew_common::Host;
use serde::{Deserialize, Serialize};

use super::convert::remove_conversion;
use super::hub_cache::HubCache;
use super::local_model::{ModelId, ModelLocation};
use super::model_name::ModelName;
use super::remote_model::{RemoteFile, RemoteModel};
use super::{LIST, ModelStore, disk};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Receipt {
    version: u32,
    cache: PathBuf,
    release: RemoteModel,
    file: RemoteFile,
    /// When the file was complete. One that has another time is somebody else's by now.
    modified: Option<SystemTime>,
}

impl ModelStore {
    /// Removes our downloads and conversion of a model, and gives the bytes that this frees.
    pub fn remove(&self, name: &str, host: &Host) -> Result<u64> {
        let wanted = ModelName::parse(name, &self.catalogue)?;
        let found = self.locate(&wanted).ok().flatten();
        let is_meant = |id: &ModelId| {
            found.as_ref().is_some_and(|found| found.id.same_as(id))
                || match wanted {
                    ModelName::Catalogued(entry) => ModelId::of(&entry.release()).same_as(id),
                    ModelName::Named { source, tag } => id.answers_to(source, tag),
                    // The folder itself may be gone, while its conversion is not.
                    ModelName::Path(path) => {
                        std::path::absolute(path).is_ok_and(|path| path == *id.source)
                    }
                }
        };
        let mut freed = None;
        for (_, folder) in self.conversion_folders().filter(|(id, _)| is_meant(id)) {
            *freed.get_or_insert(0) += remove_conversion(&folder, host)?;
        }
        for (_, path) in disk::entries(&self.receipts()) {
            let Ok(receipt) = disk::read_json::<Receipt>(&path) else { continue };
            let is_here = receipt.version == VERSION && receipt.cache == self.cache.root;
            if is_here && is_meant(&ModelId::of(&receipt.release)) {
                if let Some(bytes) = receipt.undo(host)? {
                    *freed.get_or_insert(0) += bytes;
                }
                disk::remove(&path)?;
            }
        }
        let remains =
            self.locate(&wanted).ok().flatten().filter(|it| it.place != ModelLocation::Converted);
        let remains = remains.map(|local| {
            let path = local.path().display();
            format!("{path} ({}) was not downloaded by this program and stays", local.place)
        });
        match (freed, remains) {
            (None, None) => bail!("{name} is not on this machine; `{LIST}` lists what is"),
            (None, Some(remains)) => bail!("{remains}; remove it with the program that made it"),
            (Some(bytes), remains) => {
                remains.into_iter().for_each(|remains| host.notice(remains));
                Ok(bytes)
            }
        }
    }

    pub(super) fn write_receipt(
        &self,
        release: &RemoteModel,
        file: &RemoteFile,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let key = disk::key(&self.cache.slot(release, file).link.to_string_lossy());
        let (cache, release, file) = (self.cache.root.clone(), release.clone(), file.clone());
        let receipt = Receipt { version: VERSION, cache, release, file, modified };
        disk::write(&self.receipts().join(key + ".json"), &serde_json::to_vec(&receipt)?)
    }

    fn receipts(&self) -> PathBuf {
        self.home.join("downloads")
    }
}

impl Receipt {
    /// The bytes freed, or `None` if nothing of the download is left.
    fn undo(self, host: &Host) -> Result<Option<u64>> {
        let slot = HubCache { root: self.cache }.slot(&self.release, &self.file);
        let _lock = disk::lock(&slot.lock, host)?;
        let is_ours = |path: &Path| {
            let modified = fs::metadata(path).and_then(|it| it.modified());
            modified.is_ok_and(|modified| Some(modified) == self.modified)
        };
        let mut freed = None;
        let mut remove = |path| disk::remove(path).map(|bytes| *freed.get_or_insert(0) += bytes);
        if is_ours(&slot.partial) || (self.modified.is_none() && slot.partial.exists()) {
            remove(&slot.partial)?;
        }
        if is_ours(&slot.link) {
            remove(&slot.link)?;
        }
        if is_ours(&slot.blob) && !slot.is_linked() {
            remove(&slot.blob)?;
        }
        Ok(freed)
    }
}
