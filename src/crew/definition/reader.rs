//! What reading agents and tasks have in common: inputs, tool names, and notes on what is not run.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use devcrew_common::text::{MAX_BYTES, regex, shell_word};
use indexmap::IndexMap;
use regex::Regex;
use serde_json::Value;

use super::CrewInputs;
use super::mapping::{MappingEntry, is_slip};
use crate::prompt::PromptTemplate;

/// Every tool that a crew's file can name. The first six are all that a build's writer can use.
pub const TOOLS: [&str; 18] = [
    "file_read",
    "file_writer",
    "command_executor",
    "list_files",
    "glob_files",
    "search_files",
    "project_outline",
    "git_status",
    "git_diff",
    "git_commit",
    "git_push",
    "web_fetch",
    "remember",
    "recall",
    "send_message",
    "run_tests",
    "run_telemetry",
    "vision_statistics",
];
/// CrewAI's tools, in lower case and less `tool`, and ours that do their job.
const COUNTERPARTS: [(&str, &str); 8] = [
    ("fileread", "file_read"),
    ("filereader", "file_read"),
    ("filewriter", "file_writer"),
    ("filewrite", "file_writer"),
    ("directoryread", "list_files"),
    ("directorysearch", "search_files"),
    ("scrapewebsite", "web_fetch"),
    ("codeinterpreter", "command_executor"),
];

/// CrewAI's keys that we do not obey, and what happens in their place.
const INSTEAD: [(&str, &str); 11] = [
    ("async_execution", "tasks run one after another"),
    (
        "process manager_llm manager_agent",
        "tasks run in order, and agents hand work on with send_message",
    ),
    (
        "output_json output_pydantic response_model converter_cls",
        "the answer is text; describe its form in expected_output",
    ),
    (
        "guardrail guardrails guardrail_max_retries",
        "the answer is not held to it; `check` runs a command on it",
    ),
    (
        "allow_code_execution code_execution_mode",
        "code runs only through the tool command_executor, which is sandboxed",
    ),
    (
        "knowledge_sources knowledge_config knowledge input_files",
        "nothing is read in; `gather` puts a file in the prompt",
    ),
    ("memory embedder", "the project's notes are recalled, and the tool remember adds to them"),
    ("function_calling_llm planning_llm chat_llm", "each agent's own model does that work"),
    ("planning reasoning planning_config", "there is no planning but the crew's own tasks"),
    ("max_rpm max_execution_time", "it sets no limit; --max-time bounds a run"),
    ("condition", "the task always runs; a `gate` before it can stop the crew"),
];
/// They change nothing in the work.
const HARMLESS: [&str; 6] =
    ["verbose", "cache", "name", "markdown", "create_directory", "respect_context_window"];

static CLOUD: LazyLock<Regex> = LazyLock::new(|| {
    let providers = "openai|azure(_ai)?|anthropic|gemini|vertex_ai|bedrock|groq|mistral|cohere|deepseek|xai|openrouter|together_ai|fireworks_ai|perplexity|cerebras|sambanova|watsonx|nvidia_nim|huggingface|meta_llama|sagemaker|lm_studio|hosted_vllm";
    let pattern = format!(
        r"(?i)^(({providers})/|(google/)?(gpt-[3-9]|chatgpt|o\d|claude|gemini|grok)|(\w+_)?llm(_\w+)?$)"
    );
    regex(&pattern)
});

pub struct ConfigReader<'a> {
    inputs: &'a CrewInputs,
    /// Of all the values that have been put in.
    filled_bytes: usize,
    /// The inputs that prompts use, each with the first place.
    pub used: IndexMap<String, String>,
    /// Each once, with the first place that it is about.
    pub notes: IndexMap<String, String>,
}

impl<'a> ConfigReader<'a> {
    pub fn new(inputs: &'a CrewInputs) -> Self {
        Self { inputs, filled_bytes: 0, used: IndexMap::new(), notes: IndexMap::new() }
    }

    pub fn note(&mut self, place: String, text: impl Into<String>) {
        self.notes.entry(text.into()).or_insert(place);
    }

    /// `own` are the placeholders that the program fills later. All others are inputs.
    pub fn prompt(
        &mut self,
        entry: &mut MappingEntry,
        key: &'static str,
        own: &[&str],
    ) -> Result<Option<PromptTemplate>> {
        let text = entry.get::<String>(key)?;
        text.map(|text| self.bind(text.into(), entry.place(key), own, str::to_owned)).transpose()
    }

    pub fn needed_prompt(
        &mut self,
        entry: &mut MappingEntry,
        key: &'static str,
        own: &[&str],
    ) -> Result<PromptTemplate> {
        let text = entry.need::<String>(key)?;
        self.bind(text.into(), entry.place(key), own, str::to_owned)
    }

    /// In these, an input is one word, whatever it holds.
    pub fn commands(&mut self, entry: &mut MappingEntry, key: &'static str) -> Result<Vec<String>> {
        let lines = entry.list::<String>(key)?.unwrap_or_default();
        let bind = |line: &String| {
            self.bind(PromptTemplate::parse(line, true), entry.place(key), &[], shell_word)?
                .fill(&[])
        };
        lines.iter().map(bind).collect()
    }

    /// An input that is missing is left as it is written, for `crews check` to go on.
    pub fn bind(
        &mut self,
        prompt: PromptTemplate,
        place: String,
        own: &[&str],
        quote: fn(&str) -> String,
    ) -> Result<PromptTemplate> {
        let bound = prompt.bind(|name| {
            (!own.contains(&name) && self.filled_bytes <= MAX_BYTES).then(|| {
                self.used.entry(name.into()).or_insert_with(|| place.clone());
                let value = self.inputs.get(name).map(|value| quote(value));
                self.filled_bytes += value.as_ref().map_or(0, String::len);
                value.unwrap_or_else(|| format!("{{{name}}}"))
            })
        });
        ensure!(
            self.filled_bytes <= MAX_BYTES,
            "{place}: the crew's placeholders fill over {} MiB; shorten the inputs",
            MAX_BYTES >> 20
        );
        Ok(bound)
    }

    /// By our names.
    pub fn tools(&mut self, entry: &mut MappingEntry) -> Result<Option<Vec<String>>> {
        let Some(listed) = entry.list::<Value>("tools")? else { return Ok(None) };
        let (mut tools, place) = (Vec::new(), entry.place("tools"));
        for value in listed {
            let name = value.as_str().map_or(value.to_string(), str::to_lowercase);
            let bare = name.replace(['_', '-'], "");
            let counterpart =
                COUNTERPARTS.iter().find(|(theirs, _)| bare.trim_end_matches("tool") == *theirs);
            match (counterpart, TOOLS.iter().find(|ours| is_slip(&name, ours))) {
                _ if TOOLS.contains(&&*name) => tools.push(name),
                (Some((_, ours)), _) => tools.push(ours.to_string()),
                (_, Some(meant)) => bail!("{place}: there is no tool {name}; did you mean {meant}?"),
                _ => self.note(place.clone(), format!("there is no tool {value} here, so agents go without it; an MCP server can bring one")),
            }
        }
        Ok(Some(tools))
    }

    /// The local model that `llm` names, if it names one.
    pub fn model(&mut self, entry: &mut MappingEntry) -> Result<Option<String>> {
        let name = match entry.get::<Value>("llm")? {
            None => return Ok(None),
            Some(Value::String(name)) => name.trim().to_owned(),
            Some(object) => {
                let parts =
                    ["provider", "model", "deployment_name"].map(|key| object[key].as_str());
                parts.into_iter().flatten().collect::<Vec<_>>().join("/")
            }
        };
        if let Some((provider, local)) = name.split_once('/')
            && matches!(&*provider.to_lowercase(), "ollama" | "ollama_chat")
        {
            return Ok(Some(local.trim_start_matches("ollama/").into()));
        }
        if name.is_empty() || CLOUD.is_match(&name) {
            self.note(entry.place("llm"), format!("{name:?} is no model on this machine, and nothing is sent to it; the default model runs in its place"));
            return Ok(None);
        }
        Ok(Some(name))
    }

    /// Notes the keys that were not read.
    pub fn finish(&mut self, entry: &MappingEntry) -> Result<()> {
        for key in entry.strays()?.into_iter().filter(|key| !HARMLESS.contains(key)) {
            let instead = INSTEAD.iter().find(|(keys, _)| keys.split(' ').any(|it| it == key));
            let instead =
                instead.map_or("it is ignored, and no Python is run", |(_, instead)| instead);
            self.note(entry.place(key), format!("`{key}` has no meaning here: {instead}"));
        }
        Ok(())
    }
}
