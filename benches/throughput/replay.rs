//! Recorded replies through real passes of a model that did not write them.
//!
//! Draft tokens come from the context only: a draft's random weights would draft nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use devcrew_common::Host;
use devcrew_engine::{Engine, EngineOptions};
use serde::Deserialize;

use crate::replies::Tally;

/// One line of the file.
#[derive(Deserialize)]
struct Record {
    #[serde(default = "code")]
    kind: String,
    prompt: String,
    reply: Option<String>,
    /// Several replies to the prompt, of which the first is replayed.
    #[serde(default)]
    samples: Vec<String>,
}

fn code() -> String {
    "code".into()
}

pub fn run(model: &str, recorded: &Path) -> Result<()> {
    let text = fs::read(recorded).with_context(|| format!("cannot read {}", recorded.display()))?;
    let records = serde_json::Deserializer::from_slice(&text).into_iter();
    let records: Vec<Record> = records.collect::<Result<_, _>>().context("a record is invalid")?;

    let host = Host::silent();
    let options = EngineOptions { seed: 1, speculate: true, ..EngineOptions::default() };
    let mut engine = Engine::load(model, Path::new(model), None, &options, &host)?;
    let mut kinds = BTreeMap::<_, (usize, Tally)>::new();
    for record in &records {
        let reply = record.reply.iter().chain(&record.samples).find(|reply| !reply.is_empty());
        let reply = reply.context("a record has no reply")?;
        let usage = engine.replay(&record.prompt, reply, &host)?.usage;
        let (count, tally) = kinds.entry(&record.kind).or_default();
        *count += 1;
        tally.add(usage.generated_tokens, usage.passes, usage.decode_s);
    }

    println!("A replay on {model}, with no draft model");
    println!(
        "{:<14}{:>8}{:>8}{:>12}{:>15}",
        "kind", "replies", "tokens", "tokens/s", "tokens a pass"
    );
    for (kind, (count, tally)) in kinds {
        let (tokens, speed, each) = (tally.tokens, tally.speed(), tally.tokens_a_pass());
        println!("{kind:<14}{count:>8}{tokens:>8}{speed:>12.1}{each:>15.2}");
    }
    Ok(())
}
