//! The reviewer's words. Values are filled in as plain text.

use anyhow::Result;
use minijinja::{Environment, Value};

pub const PERSONA: &str = include_str!("persona.txt");

/// What comes before a part's code.
pub fn task(values: Value) -> Result<String> {
    fill(include_str!("task.jinja"), values)
}

/// What follows it.
pub fn question(values: Value) -> Result<String> {
    fill(include_str!("question.jinja"), values)
}

pub fn choice(values: Value) -> Result<String> {
    fill(include_str!("choice.jinja"), values)
}

pub fn reproducer(values: Value) -> Result<String> {
    fill(include_str!("reproducer.jinja"), values)
}

fn fill(template: &str, values: Value) -> Result<String> {
    Ok(Environment::new().render_str(template, values)?)
}
