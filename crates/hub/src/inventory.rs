//! Which models are on this machine, wherever they are kept.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;

use super::catalogue::CatalogueEntry;
use super::local_model::{LocalModel, ModelId, ModelLocation};
use super::model_name::ModelName;
use super::{ModelStore, disk, external_stores, model_files};

/// A row of [`ModelStore::list`].
#[derive(Debug)]
pub struct ListedModel {
    /// What `--model` takes for it.
    pub name: String,
    /// On disk, or to download.
    pub bytes: u64,
    /// `None` for a model of the catalogue that is not on this machine.
    pub location: Option<(ModelLocation, PathBuf)>,
}

impl ModelStore {
    /// Whether the named model is on this machine, though it may need converting.
    pub fn holds(&self, name: &str) -> bool {
        let wanted = ModelName::parse(name, &self.catalogue);
        wanted.and_then(|wanted| self.locate(&wanted)).is_ok_and(|local| local.is_some())
    }

    /// Every model on this machine, then the rest of the catalogue.
    pub fn list(&self) -> Vec<ListedModel> {
        let local = self.local();
        let entries = self.catalogue.models.iter();
        let resolved: Vec<_> = entries.map(|entry| (entry, self.best_for(entry, &local))).collect();
        let present = local.iter().map(|model| {
            let short = resolved.iter().find(|(_, best)| best.is_some_and(|it| it.id == model.id));
            ListedModel {
                name: short.map_or_else(|| model.name(), |(entry, _)| entry.name.clone()),
                bytes: model.files.iter().map(|file| disk::size(file)).sum(),
                location: Some((model.place, model.path().into())),
            }
        });
        let mut rows: Vec<_> = present.collect();
        rows.sort_by_key(|row| row.name.to_lowercase());
        rows.extend(resolved.iter().filter(|(_, best)| best.is_none()).map(|(entry, _)| {
            ListedModel {
                name: entry.name.clone(),
                bytes: entry.release().size(),
                location: self.snapshot_of(entry).map(|path| (ModelLocation::HubCache, path)),
            }
        }));
        rows
    }

    /// Each name of [`Self::list`] once, with whether it is on this machine. A checkpoint and its
    /// conversion have one name.
    pub fn names(&self) -> IndexMap<String, bool> {
        self.list().into_iter().map(|row| (row.name, row.location.is_some())).collect()
    }

    /// A checkpoint comes before its conversion, which may be of an earlier state of it.
    fn local(&self) -> Vec<LocalModel> {
        let mut local = self.cache.models();
        local.extend(self.conversions());
        local.extend(self.ollama.iter().flat_map(|folder| external_stores::ollama_models(folder)));
        local.extend(
            self.lm_studio.iter().flat_map(|folder| external_stores::lm_studio_models(folder)),
        );
        let mut seen = HashSet::new();
        local.retain(|model| seen.insert((model.id.clone(), model.place)));
        local
    }

    /// Looks on this machine only.
    pub(super) fn locate(&self, wanted: &ModelName) -> Result<Option<LocalModel>> {
        Ok(match *wanted {
            ModelName::Catalogued(entry) => self.best_for(entry, &self.local()).cloned(),
            ModelName::Named { source, tag } => (self.local().into_iter())
                .filter(|local| local.answers_to(source, tag))
                .min_by_key(|local| model_files::rank(local.id.variant.as_deref())),
            ModelName::Path(path) => Some(
                at_path(path)
                    .with_context(|| format!("cannot use {} as a model", path.display()))?,
            ),
        })
    }

    fn best_for<'a>(
        &self,
        entry: &CatalogueEntry,
        local: &'a [LocalModel],
    ) -> Option<&'a LocalModel> {
        let release = entry.release();
        let pinned = ModelId::of(&release);
        let is_damaged = |model: &LocalModel| {
            release.files.iter().any(|file| {
                let path = self.cache.slot(&release, file).link;
                model.files.contains(&path) && disk::size(&path) != file.size
            })
        };
        local.iter().filter(|model| model.stands_for(entry) && !is_damaged(model)).min_by_key(
            |model| (!model.id.same_as(&pinned), model_files::rank(model.id.variant.as_deref())),
        )
    }

    /// The folder in the cache that holds every file of `entry`, if one does.
    pub(super) fn snapshot_of(&self, entry: &CatalogueEntry) -> Option<PathBuf> {
        let release = entry.release();
        let folder = self.cache.snapshot(&release);
        release
            .files
            .iter()
            .all(|it| disk::size(&folder.join(&it.path)) == it.size)
            .then_some(folder)
    }
}

/// The model in a file or folder that the user named.
fn at_path(path: &Path) -> Result<LocalModel> {
    let metadata = path.metadata().map_err(|error| anyhow!("{error}; check the path"))?;
    let is_checkpoint = path.extension().is_some_and(|extension| extension == "safetensors");
    if !metadata.is_dir() && !is_checkpoint {
        ensure!(metadata.is_file(), "it is not a regular file");
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let id = ModelId { source: path.to_string_lossy().into_owned(), variant: Some(stem) };
        return Ok(LocalModel { id, place: ModelLocation::Path, files: vec![path.into()] });
    }
    let path = std::path::absolute(path)?;
    let folder =
        dunce::canonicalize(path.parent().filter(|_| !metadata.is_dir()).unwrap_or(&path))?;
    folder.read_dir()?;
    let mut names = disk::files(&folder, 0);
    names.retain(|name| metadata.is_dir() || !name.to_lowercase().ends_with(".gguf"));
    let model = model_files::choose(&names, None)?;
    ensure!(
        metadata.is_dir() || model.files.iter().any(|name| path.ends_with(name)),
        "it is not one of its folder's model*.safetensors files"
    );
    Ok(LocalModel::new(&folder, &folder.to_string_lossy(), model, ModelLocation::Path))
}
