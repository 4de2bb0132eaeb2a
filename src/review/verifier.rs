//! Puts each of the model's findings to the test of a blind choice.
//!
//! The model sees the code with the line left out, and not what was said of it. It picks between the
//! line and its fix, once in each order, so that a liking for one letter comes to an even chance.

use anyhow::Result;
use devcrew_common::TokenUsage;
use devcrew_engine::chat::{ChatModel, ContextOverflow, Message, Request, fence, total_usage};
use minijinja::context;

use super::chunks::Chunk;
use super::{Finding, prompts};
use crate::event::{Event, Host};

/// How many lines are shown above the one in question, and below it.
const MARGIN: usize = 25;
const GAP: &str = "<<< the missing line >>>";

/// A finding in the model's words, with the code that it proposed.
pub struct UnverifiedFinding {
    pub finding: Finding,
    pub code: String,
}

/// Sets the confidence of each claim, to the probability that the model prefers its code.
pub fn weigh(
    claims: &mut [(&Chunk, UnverifiedFinding)],
    model: &mut dyn ChatModel,
    host: &Host,
) -> Result<TokenUsage> {
    let mut usage = TokenUsage::default();
    // One at a time, since the two prompts share nearly all and the next two nearly nothing.
    for (part, claim) in claims {
        let requests = [question(part, claim, false)?, question(part, claim, true)?];
        let replies = match model.reply_to_all(&requests, &host.muted()) {
            Err(error) if error.is::<ContextOverflow>() => continue,
            replies => replies?,
        };
        let for_fix = replies.iter().zip(["B", "A"]).map(|(reply, letter)| {
            let chance = reply.chance(0..reply.text.len());
            if reply.text == letter { chance } else { 1.0 - chance }
        });
        claim.finding.confidence = for_fix.sum::<f32>() / 2.0;
        usage += total_usage(&replies);
    }
    if usage.generated_tokens > 0 {
        host.emit(Event::Replied { usage });
    }
    Ok(usage)
}

fn question(
    part: &Chunk,
    claim: &UnverifiedFinding,
    is_fix_first: bool,
) -> Result<Request<'static>> {
    let UnverifiedFinding { finding, code } = claim;
    let (index, mut lines) = (finding.line - 1 - part.offset, part.lines.clone());
    let gap = format!("{}{GAP}", lines[index].chars().take(finding.column - 1).collect::<String>());
    lines[index] = &gap;
    let shown = &lines[index.saturating_sub(MARGIN)..lines.len().min(index + 1 + MARGIN)];
    let mut options = [&*finding.quote, code].map(|code| match code {
        "" => "(nothing)".into(),
        code => fence::wrap("", code),
    });
    options.rotate_left(is_fix_first.into());
    let [a, b] = options;
    let prompt = prompts::choice(context! { code => fence::wrap("", &shown.join("\n")), a, b })?;
    Ok(Request {
        messages: vec![Message::system(prompts::PERSONA.trim_end()), Message::user(prompt)],
        grammar: Some(r#"start: "A" | "B""#.into()),
        temperature: Some(0.0),
        sequence: is_fix_first.into(),
        ..Request::default()
    })
}
