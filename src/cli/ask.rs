//! `ask`: one reply from the model.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::Settings;
use super::settings::within;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// What to ask; `-` reads it from standard input
    prompt: String,
    /// Continue the prompt as it is: no chat template, and no stop when the model loops
    #[arg(long)]
    raw: bool,
    /// Stop after this many tokens
    #[arg(long, value_name = "N", value_parser = max_tokens)]
    max_tokens: Option<usize>,
    /// Generate one token a pass, whatever --draft says
    #[arg(long)]
    no_speculation: bool,
    /// Print the reply, its tokens and its cost as JSON
    #[arg(long)]
    json: bool,
}

fn max_tokens(text: &str) -> Result<usize> {
    within(text, "a whole number", 1..=u32::MAX as usize)
}

pub fn run(args: Args, _settings: &Settings) -> Result<ExitCode> {
    let prompt = match args.prompt.as_str() {
        "-" => text::read_from(io::stdin()).context("cannot read standard input")?,
        _ => args.prompt,
    };
    ensure!(!prompt.trim().is_empty(), "the prompt is empty; say what you want to ask");
    bail!("this build has no engine")
}
