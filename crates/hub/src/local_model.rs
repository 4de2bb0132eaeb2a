//! A model that is on this machine, and the names that it answers to.

use std::fmt;
use std::path::{Path, PathBuf};

use super::catalogue::CatalogueEntry;
use super::remote_model::RemoteModel;
use super::{architecture, disk, model_files};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ModelLocation {
    HubCache,
    /// A conversion in our own store.
    Converted,
    LmStudio,
    Ollama,
    /// A file or folder that the user named.
    Path,
}

impl fmt::Display for ModelLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::HubCache => "Hugging Face cache",
            Self::Converted => "converted",
            Self::LmStudio => "LM Studio",
            Self::Ollama => "Ollama",
            Self::Path => "your files",
        })
    }
}

/// Which model some files are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModelId {
    /// A repository, an Ollama name without its tag, or a folder's full path.
    pub source: String,
    /// A GGUF file's stem or an Ollama tag. `None` for safetensors and what is made from them.
    pub variant: Option<String>,
}

impl ModelId {
    pub fn of(release: &RemoteModel) -> Self {
        let variant = model_files::among(&release.paths()).pop().and_then(|model| model.stem);
        Self { source: release.repository.clone(), variant }
    }

    /// Whether `source[:tag]` names this model.
    pub fn answers_to(&self, source: &str, tag: Option<&str>) -> bool {
        self.source.eq_ignore_ascii_case(source)
            && model_files::answers_to(self.variant.as_deref(), tag)
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.source.eq_ignore_ascii_case(&other.source) && self.variant == other.variant
    }
}

#[derive(Clone, Debug)]
pub struct LocalModel {
    pub id: ModelId,
    pub place: ModelLocation,
    /// Never empty. A split GGUF's parts are in order.
    pub files: Vec<PathBuf>,
}

impl LocalModel {
    /// The models in a copy of `repository`, but for checkpoints of other architectures.
    pub fn all_in(folder: &Path, repository: &str, place: ModelLocation) -> Vec<Self> {
        model_files::among(&disk::files(folder, disk::MODEL_DEPTH))
            .into_iter()
            .filter(|model| model.stem.is_some() || architecture::is_supported(folder))
            .map(|model| Self::new(folder, repository, model, place))
            .collect()
    }

    pub fn new(
        folder: &Path,
        source: &str,
        model: model_files::ModelFiles,
        place: ModelLocation,
    ) -> Self {
        let files = model.files.iter().map(|name| folder.join(name)).collect();
        Self { id: ModelId { source: source.into(), variant: model.stem }, place, files }
    }

    pub fn needs_conversion(&self) -> bool {
        self.id.variant.is_none() && self.place != ModelLocation::Converted
    }

    /// The GGUF file to load, or the folder of a checkpoint.
    pub fn path(&self) -> &Path {
        let first = &self.files[0];
        first.parent().filter(|_| self.needs_conversion()).unwrap_or(first)
    }

    /// A name that `--model` takes for it.
    pub fn name(&self) -> String {
        let ModelId { source, variant } = &self.id;
        match (variant, self.place) {
            (None, _) => source.clone(),
            (Some(stem), ModelLocation::Path) => stem.clone(),
            (Some(tag), ModelLocation::Ollama) => format!("{source}:{tag}"),
            (Some(stem), _) => {
                format!("{source}:{}", model_files::quantisation(stem).as_ref().unwrap_or(stem))
            }
        }
    }

    pub fn answers_to(&self, source: &str, tag: Option<&str>) -> bool {
        match self.place {
            ModelLocation::Ollama => {
                let (source, tag) = (short_for_ollama(source), tag.unwrap_or("latest"));
                self.name().eq_ignore_ascii_case(&format!("{source}:{tag}"))
            }
            _ => self.id.answers_to(source, tag),
        }
    }

    /// Whether this is the catalogue's model, in any publisher's packing that the engine reads.
    pub fn stands_for(&self, entry: &CatalogueEntry) -> bool {
        let same_model = if self.place == ModelLocation::Ollama {
            let name = self.name().to_lowercase();
            name == entry.name
                || entry.ollama.as_ref() == Some(&name)
                || name.starts_with(&format!("{}-instruct", entry.name))
        } else {
            model_name(&self.id.source) == model_name(&entry.repository)
        };
        same_model && model_files::rank(self.id.variant.as_deref()).is_some()
    }
}

/// A repository's name without its publisher and the mark of its format. `None` for a folder.
fn model_name(repository: &str) -> Option<String> {
    let (_, name) = repository.split_once('/').filter(|(owner, _)| !owner.is_empty())?;
    Some(name.to_lowercase().trim_end_matches("-gguf").to_owned())
}

/// `name` without the registry and the namespace that Ollama assumes.
pub fn short_for_ollama(name: &str) -> &str {
    let name = name.strip_prefix("registry.ollama.ai/").unwrap_or(name);
    name.strip_prefix("library/").unwrap_or(name)
}
