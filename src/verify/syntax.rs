//! Finds a file's syntax error without running any of it.
//!
//! Our grammars stumble over macros and new syntax, and a compiler over a dialect or a missing
//! header. Neither is wrong where the other is, so an error is one that both see.

use std::time::Duration;

use anyhow::Result;
use devcrew_code::FileSymbols;
use devcrew_sandbox::{CopyPool, Files};
use serde::{Deserialize, Serialize};

use super::language::HELPERS;
use super::{Language, LazyRegex};
use crate::event::Host;

/// How a language's own tools parse one file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SyntaxChecker {
    pub command: String,
    /// Captures the `line` and the `reason` of an error.
    error: LazyRegex,
    /// Matches a failure of another kind, which shows that the file was parsed.
    other: Option<LazyRegex>,
    /// Matches reasons that hold although our grammar has no objection.
    overlooked: Option<LazyRegex>,
    /// Whether our grammar rejects so much that is right that its word alone is worth nothing.
    #[serde(default)]
    is_needed: bool,
}

/// Lines are counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SyntaxResult {
    /// Or in a language that we cannot parse.
    Sound,
    Broken {
        line: usize,
        reason: String,
    },
    /// The language's own tools could not say. Holds where our grammar objects, if that counts.
    Unconfirmed(Option<usize>),
}

pub fn check_syntax(
    path: &str,
    text: &str,
    copies: &CopyPool,
    host: &Host,
) -> Result<SyntaxResult> {
    let Some((language, survey)) = Language::for_path(path).zip(FileSymbols::of(path, text)) else {
        return Ok(SyntaxResult::Sound);
    };
    let (parser, suspect) = (&language.parser, survey.errors.first().copied());
    // Other rules hold in a file of declarations.
    let ending = if path.ends_with(".d.ts") { Some("d.ts") } else { path.rsplit('.').next() };
    let name = format!("source.{}", ending.unwrap_or_default().to_lowercase());
    // A header may be C++, and Flow's types are no JavaScript.
    let is_dialect = name == "source.h" || (name == "source.js" && text.contains("@flow"));
    if is_dialect || (suspect.is_none() && parser.overlooked.is_none()) {
        return Ok(SyntaxResult::Sound);
    }
    let copy = copies.copy(&Files::from([(name.clone(), text.into())]), Duration::MAX, host)?;
    let ran = copy.sandbox.run_with(&language.parse_command(&name), &HELPERS, &host.muted())?;
    let output = ran.text();
    let Some(error) = parser.error.captures(&output) else {
        let is_sound =
            ran.succeeded() || parser.other.as_ref().is_some_and(|it| it.is_match(&output));
        let suspect = suspect.filter(|_| !parser.is_needed);
        return Ok(if is_sound { SyntaxResult::Sound } else { SyntaxResult::Unconfirmed(suspect) });
    };
    let (line, reason) = (error["line"].parse::<usize>()?, error["reason"].trim().to_owned());
    if suspect.is_none() && !parser.overlooked.as_ref().is_some_and(|it| it.is_match(&reason)) {
        return Ok(SyntaxResult::Sound);
    }
    Ok(SyntaxResult::Broken { line: line.min(text.lines().count()).saturating_sub(1), reason })
}
