//! No agent replaces a file that it has not seen whole. What it has seen is read off its messages,
//! so a read that was abridged, withheld or dropped from the context does not count.

use anyhow::Result;
use devcrew_engine::chat::{Message, ToolCall};

use super::{Agent, OUTPUT_SHARE};
use crate::tools::{FILE_READ, MAX_FILE_CHARS};

/// What does work on a file that cannot be replaced.
pub const CHANGE_ADVICE: &str =
    "`devcrew-local change`, or `/change` in a chat, edits a part of a file";

impl Agent<'_> {
    /// What the model is told, if `call` would replace a file whose present text it does not see.
    pub(super) fn refuse_blind_write(
        &self,
        call: &ToolCall,
        messages: &[Message],
    ) -> Result<Option<String>> {
        let Some(old) = self.toolbox.replaced_by(call, self.host) else { return Ok(None) };
        let history = self.model.history();
        if messages.iter().chain(&history).any(|it| holds_whole(&it.content, &old)) {
            return Ok(None);
        }
        let is_too_long = old.chars().count() > MAX_FILE_CHARS
            || self.model.count_tokens(&old)? > self.model.context() / OUTPUT_SHARE;
        let can_read = self.toolbox.specs().iter().any(|tool| tool.name == FILE_READ);
        let why = match (is_too_long, can_read) {
            (true, _) => format!("it is too long for the agent to see whole; {CHANGE_ADVICE}"),
            (_, false) => format!("the agent has not seen it; give the agent {FILE_READ}"),
            (_, true) => {
                format!("the agent has not seen it as it is now; read it with {FILE_READ} first")
            }
        };
        let refusal = self.toolbox.refuse(call, &why, self.host);
        if is_too_long || !can_read {
            self.toolbox.deny_refused();
        }
        Ok(Some(refusal))
    }
}

/// Whether `prompt` has all the text of `file`, on lines of its own.
pub fn holds_whole(prompt: &str, file: &str) -> bool {
    let file = file.trim_end().trim_start_matches('\n');
    file.is_empty()
        || prompt.match_indices(file).any(|(at, _)| {
            let rest_of_line = prompt[at + file.len()..].lines().next().unwrap_or_default();
            (at == 0 || prompt[..at].ends_with('\n')) && rest_of_line.trim().is_empty()
        })
}
