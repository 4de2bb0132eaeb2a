//! Where the values of a crew's placeholders come from.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use devcrew_common::text::regex;
use regex::Regex;

use super::{Crew, CrewFiles, CrewInputs};
use crate::crew::detection::language_in;
use crate::crew::requirement::{
    Requirement, {self},
};

/// The inputs that the program knows, unless the user gives them.
const KNOWN: [&str; 5] = ["goal", "current_year", "code_language", "code_file", "result_file"];

static ASKS_FOR_CODE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*(implement|code)\b|\b(write|build|make|create) (an?|the) (\S+ ){0,3}(function|class|module|script|program|library|cli)\b",
    )
});
static ASKS_FOR_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)^\W*(compare|explain|describe|summari[sz]e|research|what|why|how|which|should)\b|\b(report|essay|article|summary|overview|comparison|memo|guide|document) (on|about|of|for)\b",
    )
});

impl Crew {
    /// Ready to run: every placeholder has its value.
    pub fn prepare(crew_files: &CrewFiles, goal: &str, given: &CrewInputs) -> Result<Self> {
        requirement::refuse_oversized(goal)?;
        let draft = Self::read(crew_files, given)?;
        let needs_goal = draft.needs_goal || draft.inputs.contains_key("goal");
        ensure!(
            !goal.is_empty()
                || !needs_goal
                || given.contains_key("goal")
                || draft.defaults.contains_key("goal"),
            "the goal is empty; say what you want done"
        );
        let mut inputs = given.clone();
        for name in draft.inputs.keys().filter(|name| !given.contains_key(*name)) {
            if !draft.defaults.contains_key(name) || (name == "goal" && !goal.is_empty()) {
                inputs.extend(known(name, goal)?.map(|value| (name.clone(), value)));
            }
        }

        let mut is_placed = draft.inputs.contains_key("goal");
        match draft.missing(given)[..] {
            [] => {}
            [only] if !goal.is_empty() && !is_placed && !crew_files.is_built_in() => {
                inputs.insert(only.into(), goal.into());
                is_placed = true;
            }
            ref missing => {
                let flags: Vec<_> =
                    missing.iter().map(|name| format!("--input {name}=...")).collect();
                bail!(
                    "{}: {{{}}} has no value; add {}",
                    draft.inputs[missing[0]],
                    missing[0],
                    flags.join(" ")
                );
            }
        }
        let goal = if is_placed { String::new() } else { goal.into() };
        Ok(Self { goal, ..Self::read(crew_files, &inputs)? })
    }

    /// The inputs that only the user can give, less those that were `given`.
    pub fn missing(&self, given: &CrewInputs) -> Vec<&str> {
        let has_value = |name: &str| {
            KNOWN.contains(&name) || given.contains_key(name) || self.defaults.contains_key(name)
        };
        self.inputs.keys().map(String::as_str).filter(|name| !has_value(name)).collect()
    }
}

fn known(name: &str, goal: &str) -> Result<Option<String>> {
    Ok(Some(match name {
        "goal" => goal.into(),
        "current_year" => jiff::Timestamp::now().strftime("%Y").to_string(),
        "code_language" => Requirement::new(goal)?.language.name.clone(),
        "code_file" => Requirement::new(goal)?.main_file(),
        "result_file" => result_file(goal)?,
        _ => return Ok(None),
    }))
}

/// A file of code if the goal asks for code, and otherwise a document.
fn result_file(goal: &str) -> Result<String> {
    let document = Requirement::in_language(goal, &crate::verify::Language::all()[0])?.document();
    let is_code = !ASKS_FOR_PROSE.is_match(goal)
        && (ASKS_FOR_CODE.is_match(goal) || language_in(goal).is_ok_and(|it| it.is_some()));
    if is_code && document.as_ref().is_none_or(|it| !it.to_lowercase().ends_with(".md")) {
        return Ok(Requirement::new(goal)?.main_file());
    }
    Ok(document.unwrap_or("report.md".into()))
}
