//! A checkpoint's tokenizer and chat template as GGUF metadata.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::text;
use serde::Deserialize;
use serde_json::Value as Json;

use super::gguf::{Metadata, MetadataValue};
use crate::{disk, model_files};

const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

/// Qwen2 and Llama 3 split text alike, but for how many digits stay together.
fn split_pattern(digits: &str) -> String {
    let words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
    let rest = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    format!("{words}|{digits}|{rest}")
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    #[serde(default)]
    special: bool,
}

/// `rows` is the embedding table's height, which may leave some ids without a token.
pub fn read(folder: &Path, rows: usize, config: &Json) -> Result<Metadata> {
    let tokenizer: Json = disk::read_json(&folder.join("tokenizer.json"))?;
    let settings: Json = disk::read_json(&folder.join("tokenizer_config.json"))?;
    let Some(splitting) = splitting(&tokenizer) else {
        bail!(
            "its tokenizer cannot be converted; choose a model with the byte-level BPE of Qwen2, \
             SmolLM, Llama 3 or GPT-2"
        );
    };
    let malformed = "tokenizer.json is malformed; get the model again";
    let bpe = Bpe::deserialize(&tokenizer["model"]).context(malformed)?;
    let added =
        Option::<Vec<AddedToken>>::deserialize(&tokenizer["added_tokens"]).context(malformed)?;

    let added = added.into_iter().flatten().map(|AddedToken { id, content, special }| {
        // Like llama.cpp, since checkpoints leave some control tokens unmarked.
        let control = special || content.starts_with("<|") && content.ends_with("|>");
        (id, content, if control { CONTROL } else { USER_DEFINED })
    });
    let mut tokens: Vec<_> = (0..rows).map(|id| format!("[PAD{id}]")).collect();
    let mut kinds = vec![UNUSED; rows];
    for (id, text, kind) in bpe.vocab.into_iter().map(|(text, id)| (id, text, NORMAL)).chain(added)
    {
        ensure!(id < rows, "tokenizer.json has token {id}, but the model has only {rows} tokens");
        (tokens[id], kinds[id]) = (text, kind);
    }
    let merges = bpe.merges.into_iter().map(|merge| match merge {
        Merge::Joined(joined) => joined,
        Merge::Pair(left, right) => format!("{left} {right}"),
    });

    // The tokenizer's word comes first: a chat model's config often keeps its base model's ids.
    let special = |role: &str| {
        let token = &settings[format!("{role}_token")];
        let text = token.as_str().or(token["content"].as_str());
        let ids = &config[format!("{role}_token_id")];
        (text.and_then(|text| tokens.iter().position(|token| token == text)))
            .or(ids.as_u64().or(ids[0].as_u64()).map(|id| id as usize).filter(|&id| id < rows))
            .map(|id| MetadataValue::Count(id as u32))
    };
    let (bos, eos) = (special("bos"), special("eos").context("it names no end-of-text token")?);
    let adds_bos = bos.is_some() && adds_bos(&tokenizer, &settings);
    let entries = [
        ("ggml.model", Some(MetadataValue::Text("gpt2".into()))),
        ("ggml.pre", Some(MetadataValue::Text(splitting.into()))),
        ("ggml.tokens", Some(MetadataValue::Texts(tokens))),
        ("ggml.token_type", Some(MetadataValue::Integers(kinds))),
        ("ggml.merges", Some(MetadataValue::Texts(merges.collect()))),
        ("ggml.bos_token_id", bos),
        ("ggml.eos_token_id", Some(eos)),
        ("ggml.add_bos_token", Some(MetadataValue::Flag(adds_bos))),
        ("chat_template", template(folder, &settings)?.map(MetadataValue::Text)),
    ];
    let present = |(key, value): (_, Option<_>)| Some((format!("tokenizer.{key}"), value?));
    Ok(entries.into_iter().filter_map(present).collect())
}

/// llama.cpp's name for the way that text is split before merging.
fn splitting(tokenizer: &Json) -> Option<&'static str> {
    let (last, before) = steps(&tokenizer["pre_tokenizer"], "pretokenizers").split_last()?;
    if tokenizer["model"]["merges"].is_null()
        || last["type"] != "ByteLevel"
        || last["add_prefix_space"] == true
    {
        return None;
    }
    let splits_by = |step: &Json, digits| step["pattern"]["Regex"] == split_pattern(digits);
    let name = match (before, last["use_regex"] != false) {
        ([], true) => "gpt-2",
        ([step], true) if step["type"] == "Digits" && step["individual_digits"] == true => "smollm",
        ([step], false) if splits_by(step, r"\p{N}") => "qwen2",
        ([step], false) if splits_by(step, r"\p{N}{1,3}") => "llama-bpe",
        _ => return None,
    };
    let normalisers = steps(&tokenizer["normalizer"], "normalizers");
    normalisers.iter().all(|step| step["type"] == "NFC" && name == "qwen2").then_some(name)
}

fn adds_bos(tokenizer: &Json, settings: &Json) -> bool {
    settings["add_bos_token"].as_bool().unwrap_or_else(|| {
        let processors = steps(&tokenizer["post_processor"], "processors");
        processors.iter().any(|step| !step["single"][0]["SpecialToken"].is_null())
    })
}

/// A stage of `tokenizer.json` is absent, one step, or a sequence of steps under `key`.
fn steps<'a>(stage: &'a Json, key: &str) -> &'a [Json] {
    match stage[key].as_array() {
        Some(steps) => steps,
        None if stage.is_null() => &[],
        None => std::slice::from_ref(stage),
    }
}

fn template(folder: &Path, settings: &Json) -> Result<Option<String>> {
    let file = folder.join(model_files::TEMPLATE);
    if file.exists() {
        return text::read(&file).map(Some);
    }
    let template = match &settings["chat_template"] {
        Json::Array(named) => {
            named.iter().find(|it| it["name"] == "default").map(|it| &it["template"])
        }
        only => Some(only),
    };
    Ok(template.and_then(Json::as_str).map(String::from))
}
