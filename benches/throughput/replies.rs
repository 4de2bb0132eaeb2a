//! Whole replies through `ask`, with speculation and without.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use devcrew_common::Host;
use serde::Deserialize;

use crate::{Args, at_least, at_most};

#[derive(Deserialize)]
struct Prompts {
    replies: BTreeMap<String, Vec<String>>,
    candidates: String,
}

#[derive(Deserialize)]
struct Answer {
    model: String,
    tokens: Vec<u32>,
    passes: usize,
    decode_s: f64,
}

/// The sums over some replies.
#[derive(Default)]
pub struct Tally {
    pub tokens: usize,
    passes: usize,
    seconds: f64,
}

impl Tally {
    /// A reply's first token comes from the prompt's pass, so it does not count.
    pub fn add(&mut self, tokens: usize, passes: usize, seconds: f64) {
        self.tokens += tokens.saturating_sub(1);
        self.passes += passes;
        self.seconds += seconds;
    }

    pub fn speed(&self) -> f64 {
        self.tokens as f64 / self.seconds
    }

    pub fn tokens_a_pass(&self) -> f64 {
        self.tokens as f64 / self.passes as f64
    }
}

fn prompts() -> Result<Prompts> {
    Ok(serde_saphyr::from_str(include_str!("prompts.yaml"))?)
}

fn ask(args: &Args, prompt: &str, more: &[&str]) -> Result<Vec<Answer>> {
    args.run(&[&["ask", prompt, "--seed", "1", "--max-tokens", "200"], more].concat())
}

pub fn has_model(args: &Args) -> bool {
    let found =
        devcrew_local::open_store(true).and_then(|store| store.obtain(None, &Host::silent()));
    args.model.is_some() || found.is_ok()
}

pub fn by_kind(args: &Args) -> Result<()> {
    println!(
        "\n{:<14}{:>8}{:>12}{:>12}{:>15}",
        "tokens/s", "tokens", "plain", "speculating", "tokens a pass"
    );
    let (mut model, mut least_gain) = (String::new(), f64::INFINITY);
    for (kind, prompts) in prompts()?.replies {
        let (mut plain, mut fast) = (Tally::default(), Tally::default());
        for prompt in &prompts {
            let without = ask(args, prompt, &["--no-speculation"])?.remove(0);
            let with = ask(args, prompt, &[])?.remove(0);
            ensure!(with.tokens == without.tokens, "speculation changed the reply to: {prompt}");
            plain.add(without.tokens.len(), without.passes, without.decode_s);
            fast.add(with.tokens.len(), with.passes, with.decode_s);
            model = with.model;
        }
        let (tokens, each) = (fast.tokens, fast.tokens_a_pass());
        println!("{kind:<14}{tokens:>8}{:>12.1}{:>12.1}{each:>15.2}", plain.speed(), fast.speed());
        least_gain = least_gain.min(fast.speed() / plain.speed());
    }
    at_least(&format!("speculation's least gain on {model}"), least_gain, 1.0);
    Ok(())
}

pub fn candidates(args: &Args) -> Result<()> {
    let prompt = prompts()?.candidates;
    let ask = |more: &[&str]| ask(args, &prompt, &[&["--temperature", "0.7"], more].concat());
    let (one, eight) = (ask(&["--no-speculation"])?.remove(0), ask(&["--candidates", "8"])?);
    ensure!(eight[0].tokens == one.tokens, "the batch changed the first candidate");
    let seconds = eight.iter().map(|answer| answer.decode_s).fold(0.0, f64::max);
    let tokens: usize = eight.iter().map(|answer| answer.tokens.len()).sum();
    println!("\none reply of {}: {} tokens in {:.1} s", one.model, one.tokens.len(), one.decode_s);
    println!("eight candidates: {tokens} tokens in {seconds:.1} s");
    at_most("eight, in the time of one without speculation", seconds / one.decode_s, 2.5);
    Ok(())
}
