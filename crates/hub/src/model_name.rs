//! What the text after `--model` means.

use std::path::Path;

use anyhow::{Result, ensure};

use super::catalogue::{Catalogue, CatalogueEntry};
use super::client::is_plain_name;

#[derive(Debug)]
pub enum ModelName<'a> {
    Catalogued(&'a CatalogueEntry),
    Path(&'a Path),
    /// A hub id or an Ollama name: `owner/model:tag` can be either.
    Named {
        source: &'a str,
        tag: Option<&'a str>,
    },
}

impl<'a> ModelName<'a> {
    pub fn parse(text: &'a str, catalogue: &'a Catalogue) -> Result<Self> {
        // As CrewAI spells it.
        let text =
            text.strip_prefix("ollama/").filter(|_| !Path::new(text).exists()).unwrap_or(text);
        ensure!(!text.trim().is_empty(), "the model's name is empty; `{}` lists some", super::LIST);
        if let Some(entry) = catalogue.get(text.trim()) {
            return Ok(Self::Catalogued(entry));
        }
        let path = Path::new(text);
        // A mistyped path must not be sent to the hub as if it were a name.
        let looks_like_path = path.is_absolute()
            || text.starts_with(['.', '~'])
            || text.ends_with('/')
            || text.contains('\\')
            || path.extension().is_some_and(|extension| {
                ["gguf", "safetensors"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            });
        if looks_like_path || path.exists() {
            return Ok(Self::Path(path));
        }
        // A registry's port is no tag.
        Ok(match text.trim().rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((source, tag)) => Self::Named { source, tag: Some(tag) },
            None => Self::Named { source: text.trim(), tag: None },
        })
    }
}

pub fn is_hub_id(source: &str) -> bool {
    // The cache's folder names part owner from name with `--`, so the hub forbids it.
    let plain = |part: &str| is_plain_name(part) && !part.contains("--");
    source.split_once('/').is_some_and(|(owner, name)| plain(owner) && plain(name))
}
