//! `ask`: one reply from the model.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::Settings;
use super::settings::within;
use crate::chat::{ChatModel, Message, Reply, Request, Stop};
use crate::event::{Event, Host, Observer, Question, Usage};
use crate::text;
use crate::ui::{self, Replies, Terminal};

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

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let prompt = match args.prompt.as_str() {
        "-" => text::read_from(io::stdin()).context("cannot read standard input")?,
        _ => args.prompt,
    };
    ensure!(!prompt.trim().is_empty(), "the prompt is empty; say what you want to ask");

    let host = settings.host_with(WhileRead {
        terminal: settings.terminal(if args.json { Replies::Hidden } else { Replies::AsResult }),
        brake: settings.host(),
    });
    let mut engine = settings.load_engine(!args.no_speculation, &host)?;
    let max_tokens = args.max_tokens;
    let reply = if args.raw {
        engine.complete(&prompt, max_tokens, &host)
    } else {
        let messages = vec![Message::user(prompt)];
        engine.reply(&Request { messages, max_tokens, ..Request::default() }, &host)
    };
    if ui::stdout_failed() {
        return Ok(ExitCode::SUCCESS);
    }

    let Reply { text, tokens, stop, usage } = reply?;
    match stop {
        Stop::Complete => {}
        Stop::Length if max_tokens == Some(tokens.len()) => {
            host.notice("the reply was cut off at --max-tokens");
        }
        Stop::Length => {
            host.notice("the reply was cut off at the end of the context; raise --context")
        }
        Stop::Loop => host.notice("the reply was cut off because the model kept repeating itself"),
    }
    if args.json {
        let (model, seed) = (engine.name(), settings.seed);
        ui::print_json(&Answer { text, tokens, usage, stop, model, seed });
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
struct Answer<'a> {
    text: String,
    tokens: Vec<u32>,
    #[serde(flatten)]
    usage: Usage,
    stop: Stop,
    model: &'a str,
    seed: u64,
}

/// Stops the reply once nobody reads it, as after `ask ... | head`.
struct WhileRead {
    terminal: Terminal,
    brake: Host,
}

impl Observer for WhileRead {
    fn observe(&self, event: &Event) {
        self.terminal.observe(event);
        if ui::stdout_failed() {
            self.brake.interrupt();
        }
    }

    fn ask(&self, question: &Question) -> Option<bool> {
        self.terminal.ask(question)
    }
}
