//! An entry of `tasks.yaml`. `docs/crews.md` describes each key.

use anyhow::{Context, Result, bail, ensure};
use devcrew_engine::chat::ToolCall;
use devcrew_sandbox::relative_path;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::mapping::{MappingEntry, is_slip};
use super::options::{AuditOptions, DecompositionOptions, PlanOptions, TextOptions, WriterOptions};
use super::reader::{ConfigReader, TOOLS};
use crate::prompt::PromptTemplate;
use crate::verify::{Language, formats, is_test_file};

/// What a task that runs for each step is told of the step.
const STEP: [&str; 5] = ["number", "step", "why", "file", "stem"];

#[derive(Debug)]
pub struct Task {
    pub name: String,
    /// `file:line`.
    pub place: String,
    /// `None` where the program does the work.
    pub agent: Option<String>,
    pub description: PromptTemplate,
    expected_output: PromptTemplate,
    pub kind: TaskKind,
    /// The earlier tasks whose results it is shown. `None` for all.
    pub context: Option<Vec<String>>,
    /// Calls that the program makes first, and whose results it is shown.
    pub gather: Vec<ToolCall>,
    pub output_file: Option<PromptTemplate>,
    /// Commands that must succeed.
    pub checks: Vec<String>,
    pub is_gate: bool,
    pub is_shown: bool,
    pub pauses: bool,
}

/// What a task must yield.
#[derive(Debug)]
pub enum TaskKind {
    Text(Box<TextOptions>),
    Steps(DecompositionOptions),
    Plan(PlanOptions),
    Files(WriterOptions),
    Findings(AuditOptions),
    /// The project's own checks, run by the program.
    Checks,
    /// The description, filled in by the program.
    Report,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TaskKindName {
    #[default]
    Text,
    Steps,
    Plan,
    Files,
    Findings,
    Checks,
    Report,
}

impl Task {
    /// One of the task's prompts, followed by the form that the answer must take.
    pub fn ask(&self, prompt: &PromptTemplate, values: &[(&str, &str)]) -> Result<String> {
        let (request, form) = (prompt.fill(values)?, self.expected_output.fill(values)?);
        Ok(format!("{}\n{}", request.trim(), form.trim()).trim_end().into())
    }

    /// Whether its `output_file` is asked for in a fence, and has a form to check.
    pub fn writes_code(&self) -> bool {
        let path = self.output_file.as_ref().map(|path| path.fill(&[]));
        // One that ends in a placeholder may turn out to be code.
        let is_prose = |path: String| formats::is_prose(path.trim()) && !path.ends_with('}');
        matches!(self.kind, TaskKind::Text(_)) && path.is_some_and(|it| !it.is_ok_and(is_prose))
    }

    /// Whether checking what it writes may run code: tests, or a compiler's build scripts.
    pub fn may_run_code(&self) -> bool {
        let TaskKind::Text(text_options) = &self.kind else {
            return matches!(self.kind, TaskKind::Checks);
        };
        let runs = |path: &str| {
            is_test_file(path) || Language::for_path(path).is_some_and(|it| it.compile_seconds > 0)
        };
        let own = self.output_file.iter().map(|path| relative_path(path.fill(&[])?.trim()));
        text_options.must_start
            || text_options.meets_examples
            || own
                .chain(text_options.may_repair.iter().cloned().map(Ok))
                .any(|path| !path.is_ok_and(|it| !runs(&it)))
    }

    /// Whether the program computes something of it that can fail.
    fn has_verdict(&self) -> bool {
        match &self.kind {
            TaskKind::Text(it) => it.is_grounded || self.writes_code() || !self.checks.is_empty(),
            TaskKind::Findings(it) => it.fail_on.is_some(),
            TaskKind::Files(_) | TaskKind::Checks => true,
            TaskKind::Steps(_) | TaskKind::Plan(_) | TaskKind::Report => false,
        }
    }

    pub(super) fn read(
        mut entry: MappingEntry,
        earlier: &[Self],
        agents: &[&str],
        reader: &mut ConfigReader,
    ) -> Result<Self> {
        let entry = &mut entry;
        let kind: TaskKindName = entry.or_default("kind")?;
        let results = earlier
            .iter()
            .flat_map(|it| ["", "-verdict", "-diff"].map(|end| it.name.clone() + end));
        let results: Vec<_> = results.collect();
        let (own, everywhere): (Vec<&str>, &[&str]) = match kind {
            TaskKindName::Text if entry.get::<String>("for_each")?.is_some() => {
                (STEP.into(), &STEP)
            }
            TaskKindName::Plan => {
                (vec!["language", "ending", "project"], &["language", "ending", "project"])
            }
            TaskKindName::Files => (vec!["path", "advice", "requirement"], &["path"]),
            TaskKindName::Report => (results.iter().map(String::as_str).collect(), &[]),
            _ => (Vec::new(), &[]),
        };
        let is_build = matches!(kind, TaskKindName::Plan | TaskKindName::Files);
        let description = match kind {
            TaskKindName::Checks | TaskKindName::Report | TaskKindName::Findings => {
                reader.prompt(entry, "description", &own)?.unwrap_or_default()
            }
            _ => reader.needed_prompt(entry, "description", &own)?,
        };
        let wants_feedback = entry.or_default("human_input")?;
        if wants_feedback {
            reader.note(entry.place("human_input"), "`human_input` takes no feedback here: the run pauses, and you can edit its files or stop it");
        }
        let task = Self {
            name: entry.name.clone(),
            place: entry.place(""),
            agent: agent(entry, kind, earlier.len(), agents, reader)?,
            description,
            expected_output: reader
                .prompt(entry, "expected_output", everywhere)?
                .unwrap_or_default(),
            context: entry.list("context")?,
            gather: if is_build || matches!(kind, TaskKindName::Checks | TaskKindName::Findings) {
                Vec::new()
            } else {
                gather(entry, reader)?
            },
            output_file: if is_build { None } else { output_file(entry, everywhere, reader)? },
            checks: match kind {
                TaskKindName::Text | TaskKindName::Checks | TaskKindName::Files => {
                    reader.commands(entry, "check")?
                }
                _ => Vec::new(),
            },
            is_gate: entry.or_default("gate")?,
            is_shown: entry.or_default("show")?,
            pauses: entry.or_default::<bool>("pause")? || wants_feedback,
            kind: match kind {
                TaskKindName::Text => {
                    TaskKind::Text(TextOptions::read(entry, earlier, &own, reader)?.into())
                }
                TaskKindName::Steps => TaskKind::Steps(DecompositionOptions::read(entry)?),
                TaskKindName::Plan => TaskKind::Plan(PlanOptions::read(entry, reader)?),
                TaskKindName::Files => TaskKind::Files(WriterOptions::read(entry, reader)?),
                TaskKindName::Findings => TaskKind::Findings(AuditOptions::read(entry)?),
                TaskKindName::Checks => TaskKind::Checks,
                TaskKindName::Report => TaskKind::Report,
            },
        };
        if let Some(name) =
            task.context.iter().flatten().find(|name| earlier.iter().all(|it| it.name != **name))
        {
            bail!("{}: no task before this one is named {name}", entry.place("context"));
        }
        ensure!(
            !task.is_gate || task.has_verdict(),
            "{}: a gate needs a verdict that the program computes; give this task a `check`, or use the kind checks",
            entry.place("gate")
        );
        reader.finish(entry)?;
        Ok(task)
    }
}

fn agent(
    entry: &mut MappingEntry,
    kind: TaskKindName,
    index: usize,
    agents: &[&str],
    reader: &mut ConfigReader,
) -> Result<Option<String>> {
    if matches!(kind, TaskKindName::Checks | TaskKindName::Report) {
        return Ok(None);
    }
    let (named, place) = (entry.get::<String>("agent")?, entry.place("agent"));
    let Some(named) = named.as_deref().map(str::trim) else {
        if kind == TaskKindName::Findings {
            return Ok(None);
        }
        // CrewAI projects often pair them up in Python, and mostly in this order.
        let agent = agents
            .get(index)
            .or(agents.last())
            .with_context(|| format!("{place}: there are no agents; write agents.yaml"))?;
        reader.note(
            place,
            format!(
                "{} names no agent, so it goes to {agent}; `agent:` chooses another",
                entry.name
            ),
        );
        return Ok(Some(agent.to_string()));
    };
    let agent = agents
        .iter()
        .find(|it| **it == named)
        .or_else(|| agents.iter().find(|it| it.eq_ignore_ascii_case(named)));
    let agent = agent.with_context(|| {
        let known = if agents.is_empty() { "none".into() } else { agents.join(", ") };
        format!("{place}: there is no agent {named}; there are: {known}")
    })?;
    Ok(Some(agent.to_string()))
}

fn output_file(
    entry: &mut MappingEntry,
    own: &[&str],
    reader: &mut ConfigReader,
) -> Result<Option<PromptTemplate>> {
    let path = reader.prompt(entry, "output_file", own)?;
    if let Some(Ok(path)) = path.as_ref().map(|path| path.fill(&[])) {
        relative_path(path.trim()).with_context(|| entry.place("output_file"))?;
    }
    Ok(path)
}

fn gather(entry: &mut MappingEntry, reader: &mut ConfigReader) -> Result<Vec<ToolCall>> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a tool's name, or `name: {argument: value}`")]
    enum Calls {
        Bare(String),
        WithArguments(IndexMap<String, Map<String, Value>>),
    }
    let (listed, place) = (entry.list("gather")?.unwrap_or_default(), entry.place("gather"));
    let named = listed.into_iter().flat_map(|calls| match calls {
        Calls::Bare(name) => IndexMap::from([(name, Map::new())]),
        Calls::WithArguments(calls) => calls,
    });
    let mut calls = Vec::new();
    for (name, mut arguments) in named {
        if let Some(meant) = TOOLS.iter().find(|it| **it != name && is_slip(&name, it)) {
            bail!("{place}: there is no tool {name}; did you mean {meant}?");
        }
        for (key, value) in &mut arguments {
            let Value::String(text) = value else { continue };
            let is_command = key == "command";
            let quote = if is_command { devcrew_common::text::shell_word } else { str::to_owned };
            *text = reader
                .bind(PromptTemplate::parse(text, is_command), place.clone(), &[], quote)?
                .fill(&[])?;
        }
        calls.push(ToolCall { name, arguments });
    }
    Ok(calls)
}
