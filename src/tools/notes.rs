//! The tools that reach a project's [`Memory`].

use super::Tool;
use crate::event::ToolEffect;
use crate::memory::{Memory, Note};

pub const REMEMBER: &str = "remember";
pub const RECALLED: usize = 5;

pub fn tools<'a>(memory: &'a Memory, author: &'a str) -> Vec<Tool<'a>> {
    let about = "Keep one fact about this project for later runs.";
    let remember = Tool::new(REMEMBER, about, &["note"], ToolEffect::Write, move |it, host| {
        Ok(format!("kept as note {}", memory.remember(it.text("note")?, author, host)?))
    });
    let about = "Look up what earlier runs noted about this project.";
    let recall = Tool::new("recall", about, &["query"], ToolEffect::Read, |it, host| {
        let notes = memory.recall(it.text("query")?, RECALLED, host)?;
        Ok(if notes.is_empty() { "no note bears on that".into() } else { list(&notes) })
    });
    vec![remember, recall]
}

pub fn list(notes: &[Note]) -> String {
    notes.iter().map(|note| format!("- {}", note.text)).collect::<Vec<_>>().join("\n")
}
