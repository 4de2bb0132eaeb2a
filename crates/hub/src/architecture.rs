//! The architectures that the engine runs, told from a name before any weights are read.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value as Json;

use super::disk;

const ARCHITECTURES: [&str; 4] = ["qwen3", "qwen2", "llama", "smollm3"];

pub fn is_supported(folder: &Path) -> bool {
    of(folder).is_ok_and(|name| check(&name).is_ok())
}

pub fn check(name: &str) -> Result<()> {
    let [others @ .., last] = ARCHITECTURES;
    let known = format!("{} or {last}", others.join(", "));
    ensure!(ARCHITECTURES.contains(&name), "its architecture is {name:?}; choose a {known} model");
    Ok(())
}

pub fn of(folder: &Path) -> Result<String> {
    let config: Json = disk::read_json(&folder.join("config.json"))?;
    Ok(config["model_type"].as_str().unwrap_or("unknown").to_owned())
}
