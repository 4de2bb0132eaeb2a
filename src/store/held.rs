//! A model that is on this machine, and the names that it answers to.

use std::fmt;
use std::path::{Path, PathBuf};

use super::catalogue::Entry;
use super::release::Release;
use super::{cache, convert, disk, neighbours, weights};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    HubCache,
    /// A conversion in our own store.
    Converted,
    LmStudio,
    Ollama,
    /// A file or folder that the user named.
    Path,
}

impl fmt::Display for Place {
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
pub struct Id {
    /// A repository, an Ollama name without its tag, or a folder's full path.
    pub source: String,
    /// A GGUF file's stem or an Ollama tag. `None` for safetensors and what is made from them.
    pub variant: Option<String>,
}

impl Id {
    pub fn of(release: &Release) -> Self {
        let variant = weights::among(&release.paths()).pop().and_then(|model| model.stem);
        Self { source: release.repository.clone(), variant }
    }

    /// Whether `source[:tag]` names this model.
    pub fn answers_to(&self, source: &str, tag: Option<&str>) -> bool {
        self.source.eq_ignore_ascii_case(source)
            && weights::answers_to(self.variant.as_deref(), tag)
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.source.eq_ignore_ascii_case(&other.source) && self.variant == other.variant
    }
}

#[derive(Clone, Debug)]
pub struct Held {
    pub id: Id,
    pub place: Place,
    /// Never empty. A split GGUF's parts are in order.
    pub files: Vec<PathBuf>,
}

impl Held {
    /// The models in a copy of `repository`, but for checkpoints of other architectures.
    pub fn all_in(folder: &Path, repository: &str, place: Place) -> Vec<Self> {
        weights::among(&disk::files(folder, cache::DEPTH))
            .into_iter()
            .filter(|model| model.stem.is_some() || convert::knows_architecture(folder))
            .map(|model| Self::new(folder, repository, model, place))
            .collect()
    }

    pub fn new(folder: &Path, source: &str, model: weights::Weights, place: Place) -> Self {
        let files = model.files.iter().map(|name| folder.join(name)).collect();
        Self { id: Id { source: source.into(), variant: model.stem }, place, files }
    }

    pub fn needs_conversion(&self) -> bool {
        self.id.variant.is_none() && self.place != Place::Converted
    }

    /// The GGUF file to load, or the folder of a checkpoint.
    pub fn path(&self) -> &Path {
        let first = &self.files[0];
        first.parent().filter(|_| self.needs_conversion()).unwrap_or(first)
    }

    /// A name that `--model` takes for it.
    pub fn name(&self) -> String {
        let Id { source, variant } = &self.id;
        match (variant, self.place) {
            (None, _) => source.clone(),
            (Some(stem), Place::Path) => stem.clone(),
            (Some(tag), Place::Ollama) => format!("{source}:{tag}"),
            (Some(stem), _) => {
                format!("{source}:{}", weights::quantisation(stem).as_ref().unwrap_or(stem))
            }
        }
    }

    pub fn answers_to(&self, source: &str, tag: Option<&str>) -> bool {
        match self.place {
            Place::Ollama => {
                let (source, tag) = (neighbours::short_for_ollama(source), tag.unwrap_or("latest"));
                self.name().eq_ignore_ascii_case(&format!("{source}:{tag}"))
            }
            _ => self.id.answers_to(source, tag),
        }
    }

    /// Whether this is the catalogue's model, in any publisher's packing that the engine reads.
    pub fn stands_for(&self, entry: &Entry) -> bool {
        let same_model = if self.place == Place::Ollama {
            let name = self.name().to_lowercase();
            name == entry.name
                || entry.ollama.as_ref() == Some(&name)
                || name.starts_with(&format!("{}-instruct", entry.name))
        } else {
            model_name(&self.id.source) == model_name(&entry.repository)
        };
        same_model && weights::rank(self.id.variant.as_deref()).is_some()
    }
}

/// A repository's name without its publisher and the mark of its format. `None` for a folder.
fn model_name(repository: &str) -> Option<String> {
    let (_, name) = repository.split_once('/').filter(|(owner, _)| !owner.is_empty())?;
    Some(name.to_lowercase().trim_end_matches("-gguf").to_owned())
}
