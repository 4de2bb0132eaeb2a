//! The models that Ollama and LM Studio hold. We only ever read them.

use std::fs::File;
use std::path::{Path, PathBuf};

use devcrew_common::text;
use serde::Deserialize;

use super::client::is_plain_name;
use super::disk;
use super::local_model::{LocalModel, ModelId, ModelLocation, short_for_ollama};

const OLLAMA_WEIGHTS: &str = "application/vnd.ollama.image.model";
const OLLAMA_ADAPTER: &str = "application/vnd.ollama.image.adapter";

#[derive(Deserialize)]
struct Manifest {
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
    size: u64,
}

/// Where Ollama keeps models by default: a user's own, and the Linux service's.
pub fn ollama_folders(home: Option<&Path>) -> Vec<PathBuf> {
    let service = cfg!(target_os = "linux").then(|| Path::new("/usr/share/ollama"));
    home.into_iter().chain(service).map(|home| home.join(".ollama/models")).collect()
}

pub fn ollama_models(folder: &Path) -> Vec<LocalModel> {
    let manifests = folder.join("manifests");
    let read = |name: &String| {
        let manifest: Manifest = disk::read_json(&manifests.join(name)).ok()?;
        // Of several, Ollama takes the last.
        let layer = |kind| manifest.layers.iter().rfind(|layer| layer.media_type == kind);
        // Without its adapter, the weights would be another model than the name says.
        let weights = layer(OLLAMA_WEIGHTS).filter(|_| layer(OLLAMA_ADAPTER).is_none())?;
        let blob = Some(weights.digest.replace(':', "-")).filter(|name| is_plain_name(name))?;
        let blob = folder.join("blobs").join(blob);
        let complete = File::open(&blob).ok()?.metadata().ok()?.len() == weights.size;
        let (source, tag) = short_for_ollama(name).rsplit_once('/')?;
        let id = ModelId { source: source.into(), variant: Some(tag.into()) };
        complete.then(|| LocalModel { id, place: ModelLocation::Ollama, files: vec![blob] })
    };
    // A manifest lies at registry/namespace/model/tag.
    disk::files(&manifests, 3).iter().filter_map(read).collect()
}

pub fn lm_studio_folders(home: &Path) -> Vec<PathBuf> {
    let moved = text::read(&home.join(".lmstudio-home-pointer")).ok();
    let homes = [home.join(".lmstudio"), home.join(".cache/lm-studio")];
    let homes = moved.map(|path| PathBuf::from(path.trim())).into_iter().chain(homes);
    homes.map(|home| home.join("models")).collect()
}

/// GGUF only: LM Studio's safetensors are in MLX's own quantisation.
pub fn lm_studio_models(folder: &Path) -> Vec<LocalModel> {
    let mut models = Vec::new();
    for (publisher, path) in disk::entries(folder) {
        for (name, path) in disk::entries(&path) {
            models.extend(LocalModel::all_in(
                &path,
                &format!("{publisher}/{name}"),
                ModelLocation::LmStudio,
            ));
        }
    }
    models.retain(|model| !model.needs_conversion());
    models
}
