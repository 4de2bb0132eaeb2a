//! What the user wants, as the model reads it under a grammar. It may be in any human language.

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::grammars::{any_of, literal};
use super::prompts::Team;
use super::refactoring::Nameable;
use crate::event::Host;
use crate::review::Finding;

#[derive(Clone, Copy)]
pub struct ChangeRequest<'a> {
    pub text: &'a str,
    /// What the user added when an earlier try missed.
    pub hints: &'a [String],
    /// The files and folders that the user pointed at.
    pub paths: &'a [String],
    /// A review's findings, whose fixes are the first candidate.
    pub fixes: &'a [Finding],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    FailingTests,
    Bug,
    Feature,
    NewTests,
    NewFile,
    Rename,
    MoveCode,
    MoveFile,
    Delete,
    #[default]
    Cleanup,
}

use ChangeKind::{
    Bug, Cleanup, Delete, FailingTests, Feature, MoveCode, MoveFile, NewFile, NewTests, Rename,
};

/// The form, as far as it is written for the model.
const FORM_START: &str = r#"{"kind": ""#;

/// Each with the model's word for it, and what that means.
const KINDS: [(ChangeKind, &str, &str); 10] = [
    (
        FailingTests,
        "failing tests",
        "tests or CI fail, and the code must be fixed so that they pass",
    ),
    (Bug, "bug report", "a user saw the program do something wrong"),
    (Feature, "feature", "the program must do something new"),
    (NewTests, "new tests", "only write more tests"),
    (NewFile, "new file", "only write a document or a file of settings"),
    (Rename, "rename", "only give another name to a function, a type or a variable"),
    (MoveCode, "move definitions", "only move some functions, types or constants to another file"),
    (MoveFile, "move file", "only move or rename a whole file"),
    (Delete, "delete file", "only delete a file"),
    (Cleanup, "cleanup", "comments, style or speed, with the same behaviour as before"),
];

/// One step of a refactoring.
#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
pub struct Step {
    /// Names, or one path.
    pub what: Vec<String>,
    #[serde(default)]
    pub to: String,
}

#[derive(Deserialize)]
struct Form {
    kind: String,
    #[serde(default)]
    steps: Vec<Step>,
}

impl ChangeKind {
    /// Whether only a test that failed before can show that it is done.
    pub fn needs_failing_test(self) -> bool {
        matches!(self, Bug | Feature)
    }

    pub fn is_fix(self) -> bool {
        matches!(self, FailingTests | Bug)
    }

    pub fn is_refactoring(self) -> bool {
        matches!(self, Rename | MoveCode | MoveFile | Delete)
    }
}

/// The kind of change, and the steps of a refactoring. Only kinds that the project allows are on
/// offer. `failure` says what fails in it now, if anything does.
pub fn understand(
    team: &mut Team,
    nameable: &Nameable,
    failure: Option<String>,
    host: &Host,
) -> Result<(ChangeKind, Vec<Step>)> {
    let (mut meanings, mut forms) = (String::new(), Vec::new());
    for (kind, word, meaning) in KINDS {
        let steps = match nameable.step_grammar(kind) {
            Some(step) => format!(r#"", \"steps\": [" {step} (", " {step}){{0,7}} "]""#),
            None if kind.is_refactoring() || kind == FailingTests && failure.is_none() => continue,
            None => String::new(),
        };
        meanings += &format!("\n- {word}: {meaning}");
        forms.push(format!(r#"{} {steps} "}}""#, literal(&format!("{word}\""))));
    }
    let failure = failure.map(|it| format!("In the project as it is, {it}.\n")).unwrap_or_default();
    let question = format!("{failure}Which kind of request is that?{meanings}\nReply in JSON.");
    let reply = team.fill_form(
        &question,
        FORM_START,
        format!("start: FORM\nFORM: {}", any_of(forms)),
        host,
    )?;
    let form: Form = serde_json::from_str(&format!("{FORM_START}{reply}"))
        .context("the model's reading of the request was cut off; shorten the request")?;
    let kind = KINDS.iter().find(|(_, word, _)| *word == form.kind).map_or(Cleanup, |it| it.0);
    Ok((kind, IndexSet::<_>::from_iter(form.steps).into_iter().collect()))
}
