//! Which models are on this machine, wherever they are kept.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;

use super::catalogue::Entry;
use super::held::{Held, Id, Place};
use super::wanted::Wanted;
use super::{Store, disk, neighbours, weights};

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

impl Store {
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

    /// Each name of [`Self::list`] once, with whether it is on this machine. A checkpoint and its
    /// conversion have one name.
    pub fn names(&self) -> IndexMap<String, bool> {
        self.list().into_iter().map(|row| (row.name, row.location.is_some())).collect()
    }

    /// A checkpoint comes before its conversion, which may be of an earlier state of it.
    fn held(&self) -> Vec<Held> {
        let mut held = self.cache.models();
        held.extend(self.conversions());
        held.extend(self.ollama.iter().flat_map(|folder| neighbours::ollama_models(folder)));
        held.extend(self.lm_studio.iter().flat_map(|folder| neighbours::lm_studio_models(folder)));
        let mut seen = HashSet::new();
        held.retain(|model| seen.insert((model.id.clone(), model.place)));
        held
    }

    /// Looks on this machine only.
    pub(super) fn locate(&self, wanted: &Wanted) -> Result<Option<Held>> {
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

    /// The folder in the cache that holds every file of `entry`, if one does.
    pub(super) fn snapshot_of(&self, entry: &Entry) -> Option<PathBuf> {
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
