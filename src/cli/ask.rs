//! `ask`: one reply from the model.

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use devcrew_common::{TokenUsage, text};
use devcrew_engine::chat::{ChatModel, Message, Reply, Request, StopReason};
use serde::Serialize;

use super::Settings;
use super::settings::within;
use crate::event::{
    Event, Host, Observer, Question, {self},
};
use crate::ui::{
    ReplyDestination, Terminal, {self},
};

#[derive(clap::Args)]
pub struct AskArgs {
    /// What to ask; `-` reads it from standard input
    prompt: String,
    /// `-` adds standard input to the prompt
    #[arg(value_name = "-", value_parser = only_a_dash)]
    with_input: Option<()>,
    /// Continue the prompt as it is: no chat template, and no stop when the model loops
    #[arg(long)]
    raw: bool,
    /// Stop after this many tokens
    #[arg(long, value_name = "N", value_parser = max_tokens)]
    max_tokens: Option<usize>,
    /// Write this many replies at once; the higher the --temperature, the more they differ
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = candidates)]
    candidates: u64,
    /// Generate one token a pass, whatever --draft says
    #[arg(long)]
    no_speculation: bool,
    /// Print the reply, its tokens and its cost as JSON
    #[arg(long)]
    json: bool,
}

fn only_a_dash(text: &str) -> Result<()> {
    ensure!(text == "-", "put the whole prompt in quotes; only `-` may follow it");
    Ok(())
}

fn max_tokens(text: &str) -> Result<usize> {
    within(text, "a whole number", 1..=u32::MAX as usize)
}

fn candidates(text: &str) -> Result<u64> {
    within(text, "a whole number", 1..=256)
}

pub fn run(args: AskArgs, settings: &Settings) -> Result<ExitCode> {
    let input = || text::read_from(io::stdin()).context("cannot read standard input");
    let prompt = match (args.prompt.as_str(), args.with_input) {
        ("-", _) => input()?,
        (question, Some(())) => format!("{question}\n\n{}", input()?),
        (_, None) => args.prompt,
    };
    ensure!(!prompt.trim().is_empty(), "the prompt is empty; say what you want to ask");

    let host = settings.host_with(WhileRead {
        terminal: settings.terminal(if args.json {
            ReplyDestination::Hidden
        } else {
            ReplyDestination::AsResult
        }),
        brake: settings.host(),
    });
    let mut engine = settings.load_engine(!args.no_speculation, &host)?;
    // It may be meant for the rest of a script, so it is never taken unasked.
    if has_unread_input() {
        host.notice("standard input is not part of the prompt; put `-` after the prompt to add it");
    }
    let max_tokens = args.max_tokens;
    let request =
        Request { messages: vec![Message::user(&prompt)], max_tokens, ..Request::default() };
    let requests = (0..args.candidates).map(|sequence| Request { sequence, ..request.clone() });
    let replies = if args.raw {
        engine.complete(&prompt, requests, &host)
    } else {
        engine.replies(requests, &host)
    };
    if ui::stdout_failed() {
        return Ok(ExitCode::SUCCESS);
    }

    let several = args.candidates > 1;
    for (number, Reply { text, tokens, stop, usage, .. }) in (1..).zip(replies?) {
        let name = if several { format!("candidate {number}") } else { "the reply".to_owned() };
        let cut_off = match stop {
            StopReason::Complete => None,
            StopReason::Length if max_tokens == Some(tokens.len()) => Some("at --max-tokens"),
            StopReason::Length => Some("at the end of the context; raise --context"),
            StopReason::Loop => Some("because the model kept repeating itself"),
        };
        if let Some(cause) = cut_off {
            host.notice(format!("{name} was cut off {cause}"));
        }
        if args.json {
            let (model, seed) = (engine.name(), settings.seed);
            ui::print_json(&JsonReply { text, tokens, usage, stop, model, seed });
        } else if several {
            ui::print(&format!("--- {name} ---\n{}\n", text::printable(text.trim_end())));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn has_unread_input() -> bool {
    cfg_select! {
        unix => {
            !io::IsTerminal::is_terminal(&io::stdin())
                && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
        }
        _ => false,
    }
}

#[derive(Serialize)]
struct JsonReply<'a> {
    text: String,
    tokens: Vec<u32>,
    #[serde(flatten)]
    usage: TokenUsage,
    stop: StopReason,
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

    fn ask(&self, question: &Question) -> Option<event::UserAnswer> {
        self.terminal.ask(question)
    }
}
