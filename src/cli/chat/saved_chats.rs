//! The conversations that have been kept, as the user sees them.

use std::path::Path;

use anyhow::{Context, Result};
use devcrew_common::text::{counted, local_time, printable, printable_line};
use devcrew_sandbox::abridge;

use crate::crew::Conversation;
use crate::event::Host;
use crate::secrets::SecretMasker;
use crate::ui;

const NONE_YET: &str = "there are no conversations in this folder; `devcrew-local chat` starts one";
const RECAP_CHARS: usize = 600;

pub fn latest(folder: &Path, host: &Host) -> Result<String> {
    Ok(Conversation::all(folder, host).into_iter().next().context(NONE_YET)?.name)
}

pub fn list(folder: &Path, host: &Host) -> Result<()> {
    let all = Conversation::all(folder, host);
    let Some(width) = all.iter().map(|it| it.name.chars().count().max(4)).max() else {
        host.notice(NONE_YET);
        return Ok(());
    };
    let row = |[name, time, turns, start]: [&str; 4]| {
        ui::print(&(printable_line(&format!("{name:width$}  {time:18}{turns:7}{start}")) + "\n"));
    };
    row(["NAME", "LAST USED", "TURNS", "STARTS WITH"]);
    for it in all {
        row([&it.name, &local_time(it.updated_ms / 1000), &it.turns().to_string(), &it.gist()]);
    }
    Ok(())
}

/// Says which one this is, and where it was left.
pub fn introduce(Conversation { name, turns, .. }: &Conversation) {
    let text = match turns.last() {
        None => format!("Starting the conversation {name}. /help lists the commands.\n"),
        Some(turn) => format!(
            "Going on with {name}, after {}. The last was:\n> {}\n{}\n",
            counted(turns.len(), "turn"),
            turn.gist(),
            abridge(
                &SecretMasker::default()
                    .mask(turn.messages.last().map_or("", |it| it.content.trim())),
                RECAP_CHARS
            ),
        ),
    };
    ui::eprint(&printable(&text));
}
