//! Splitting a file into parts that a model can read with care.

use std::cmp::Reverse;

use anyhow::Result;

use crate::chat::ChatModel;
use crate::event::Host;

#[derive(Debug, Default)]
pub struct Part<'a> {
    /// How many of the file's lines come before it.
    pub offset: usize,
    pub lines: Vec<&'a str>,
    /// It is all of the file.
    pub is_whole: bool,
}

impl Part<'_> {
    pub fn span(&self) -> String {
        match self.lines.len() {
            1 => format!("line {}", self.offset + 1),
            count => format!("lines {}-{}", self.offset + 1, self.offset + count),
        }
    }
}

/// Splits `text` between lines into parts of at most `budget` tokens. A longer line is a part of
/// its own, and a blank part is left out.
pub fn split<'a>(
    text: &'a str,
    budget: usize,
    model: &dyn ChatModel,
    host: &Host,
) -> Result<Vec<Part<'a>>> {
    let lines: Vec<&str> = text.lines().collect();
    // The tokens that come before each line, and before the end.
    let mut before = vec![0];
    for (index, line) in lines.iter().enumerate() {
        host.proceed()?;
        before.push(before[index] + model.count_tokens(line)? + 1);
    }
    let reach = |start: usize, tokens: usize| {
        (before.partition_point(|&sum| sum <= before[start] + tokens) - 1).max(start + 1)
    };

    let mut parts = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let mut end = reach(start, budget);
        if end < lines.len() {
            let cuts = reach(start, budget / 2)..=end;
            end = cuts.max_by_key(|&cut| merit(lines[cut - 1], lines[cut])).unwrap_or(end);
        }
        if !lines[start..end].iter().all(|line| is_blank(line)) {
            let is_whole = end - start == lines.len();
            parts.push(Part { offset: start, lines: lines[start..end].into(), is_whole });
        }
        start = end;
    }
    Ok(parts)
}

/// How good a cut between two lines is. In most languages a definition begins after a blank line,
/// and is indented less than its body.
fn merit(above: &str, below: &str) -> impl Ord + use<> {
    let code = below.trim_start();
    let begins_something = !code.is_empty() && !code.starts_with(['}', ')', ']']);
    (begins_something, is_blank(above), Reverse(below.len() - code.len()))
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}
