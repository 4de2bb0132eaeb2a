//! Which files of a repository or folder make up a model, told from their names.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

/// What a safetensors model needs beside its tensors.
const DESCRIPTION: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
pub const TEMPLATE: &str = "chat_template.jinja";

/// The quantisations that the engine reads, most wanted first.
const PREFERRED: [&str; 24] = [
    "Q4_K_M", "Q4_K", "Q4_K_L", "Q8_0", "Q6_K", "Q6_K_L", "Q4_K_S", "Q5_K_M", "Q5_K_L", "Q5_K_S",
    "Q5_K", "Q5_0", "Q5_1", "Q4_0", "Q4_1", "Q3_K_L", "Q3_K_M", "Q3_K_S", "Q2_K", "F16", "FP16",
    "BF16", "F32", "FP32",
];

static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.+?)(?:-([0-9]{1,6})-of-([0-9]{1,6}))?\.((?i:gguf)|safetensors)$")
        .expect("the pattern is valid")
});
static QUANTISATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^.*(?:^|[-._])([IT]?Q[0-9](?:_[A-Z0-9]{1,3})*|(?:B?F|FP)(?:16|32))(?:$|[-._])")
        .expect("the pattern is valid")
});

/// The files of one model.
#[derive(Debug, PartialEq)]
pub struct ModelFiles {
    /// A GGUF file's name without folder, part number and extension. `None` for safetensors.
    pub stem: Option<String>,
    /// A split GGUF's parts are in order.
    pub files: Vec<String>,
}

/// Every model that `names` hold completely, most wanted first.
pub fn among(names: &[String]) -> Vec<ModelFiles> {
    // Keyed so that a whole file comes before the same model's parts.
    let mut groups: BTreeMap<(bool, &str, usize), BTreeMap<usize, &String>> = BTreeMap::new();
    for name in names {
        let Some(found) = FILE_NAME.captures(name) else { continue };
        let number = |group| found.get(group).and_then(|n| n.as_str().parse().ok()).unwrap_or(1);
        let prefix = found.get(1).map_or("", |prefix| prefix.as_str());
        let key = (&found[4] == "safetensors", prefix, number(3));
        groups.entry(key).or_default().insert(number(2), name);
    }
    let listed = |name: &str| names.iter().any(|listed| listed == name);
    let mut models = BTreeMap::new();
    for ((safetensors, prefix, count), parts) in groups {
        let stem = prefix.rsplit('/').next().unwrap_or(prefix);
        if !parts.keys().copied().eq(1..=count) || stem.to_lowercase().contains("mmproj") {
            continue;
        }
        let parts = parts.into_values().cloned();
        if !safetensors {
            models.entry(Some(stem)).or_insert_with(|| parts.collect());
        } else if prefix == "model" && DESCRIPTION.into_iter().all(listed) {
            let texts = DESCRIPTION.into_iter().chain([TEMPLATE]).filter(|name| listed(name));
            models.entry(None).or_insert_with(|| texts.map(String::from).chain(parts).collect());
        }
    }
    let mut models: Vec<_> = models
        .into_iter()
        .map(|(stem, files)| ModelFiles { stem: stem.map(String::from), files })
        .collect();
    models.sort_by_key(|model| rank(model.stem.as_deref()).unwrap_or(usize::MAX));
    models
}

/// The one model among `names` that `tag` names, or else the most wanted.
pub fn choose(names: &[String], tag: Option<&str>) -> Result<ModelFiles> {
    let all = among(names);
    if all.is_empty() {
        bail!(
            "it holds no complete model, which is a GGUF file with all its parts, or \
             model.safetensors (or all its shards) with {}",
            DESCRIPTION.join(", ")
        );
    }
    let offered: Vec<_> = all.iter().map(|m| m.stem.as_deref().unwrap_or("safetensors")).collect();
    let offered = offered.join(", ");
    let mut fitting = all.into_iter().filter(|model| answers_to(model.stem.as_deref(), tag));
    match (fitting.next(), fitting.next()) {
        (None, _) => bail!("it has no {}, only {offered}", tag.unwrap_or("supported quantisation")),
        (Some(a), Some(b)) if rank(a.stem.as_deref()) == rank(b.stem.as_deref()) => {
            bail!("it holds several models; name one of {offered}")
        }
        (Some(best), _) => Ok(best),
    }
}

/// Whether a model may stand for `tag`: a quantisation, a file's stem, or none.
pub fn answers_to(stem: Option<&str>, tag: Option<&str>) -> bool {
    let Some(tag) = tag else { return rank(stem).is_some() };
    stem.is_some_and(|stem| {
        stem.eq_ignore_ascii_case(tag)
            || quantisation(stem).is_some_and(|label| label.eq_ignore_ascii_case(tag))
    })
}

/// Lower is better. `None` for a quantisation that the engine cannot read.
pub fn rank(stem: Option<&str>) -> Option<usize> {
    match stem.map(quantisation) {
        Some(Some(label)) => PREFERRED.iter().position(|known| *known == label),
        Some(None) => Some(PREFERRED.len()),
        None => Some(PREFERRED.len() + 1),
    }
}

/// The label in a file's name, such as `Q4_K_M`.
pub fn quantisation(stem: &str) -> Option<String> {
    QUANTISATION.captures(&stem.to_uppercase()).map(|found| found[1].to_owned())
}
