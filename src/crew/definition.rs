//! A crew as data: CrewAI's `agents.yaml` and `tasks.yaml`, with a few keys of our own.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::Verb;
use super::prompt::Prompt;

/// The tool through which every file is saved.
pub const FILE_WRITER: &str = "file_writer";

#[derive(Debug)]
pub struct Crew {
    agents: HashMap<String, Member>,
    /// In the order in which they run.
    pub(super) tasks: Vec<Task>,
}

/// An entry of `agents.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Member {
    pub role: String,
    goal: String,
    backstory: String,
    #[serde(default)]
    pub tools: Vec<String>,
    /// How many tools it may call before it answers.
    #[serde(default)]
    pub max_iter: usize,
    /// How often it is asked again after a reply that cannot be used.
    #[serde(default)]
    pub max_retry_limit: usize,
}

impl Member {
    pub fn persona(&self) -> String {
        let [role, goal, backstory] = [&self.role, &self.goal, &self.backstory].map(|it| it.trim());
        format!("You are the {role}. {goal} {backstory}")
    }
}

/// An entry of `tasks.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    agent: String,
    pub description: Prompt,
    #[serde(default)]
    expected_output: Prompt,
    pub kind: Kind,
}

impl Task {
    /// One of the task's prompts, followed by the form that the answer must take.
    pub fn ask(&self, prompt: &Prompt, values: &[(&str, &str)]) -> Result<String> {
        let (request, form) = (prompt.fill(values)?, self.expected_output.fill(values)?);
        Ok(format!("{}\n{}", request.trim(), form.trim()).trim_end().into())
    }
}

/// What a task must yield.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Plan(Planning),
    Files(Writing),
    Findings,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Planning {
    /// These two open the conversation that all agents share.
    pub system: String,
    pub briefing: Prompt,
    /// Asks for another plan after the user's notes.
    pub notes: Prompt,
    /// Source files, unless the requirement names more.
    pub max_files: usize,
    /// Of one file.
    #[serde(default)]
    pub max_signatures: usize,
    /// In characters.
    pub max_line: usize,
}

/// The task's `description` asks for a source file, and these prompts for the rest.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Writing {
    #[serde(default)]
    pub tests: Prompt,
    pub repair_code: Prompt,
    pub repair_tests: Prompt,
    pub revise: Prompt,
    /// Stands before the signatures of a file whose text does not fit in the context.
    pub outline: Prompt,
    /// Of one source file, and of one test file.
    pub max_tokens: usize,
    pub max_test_tokens: usize,
}

impl Crew {
    /// The architect, the writer and the reviewer.
    pub fn builtin(verb: Verb) -> Self {
        let tasks = match verb {
            Verb::Build => include_str!("builtin/tasks.yaml"),
            Verb::Change => include_str!("builtin/change.yaml"),
        };
        Self::load(include_str!("builtin/agents.yaml"), tasks).expect("the built-in crew is valid")
    }

    pub fn load(agents: &str, tasks: &str) -> Result<Self> {
        let agents: HashMap<String, Member> =
            serde_saphyr::from_str(agents).context("agents.yaml is not valid")?;
        let Tasks(tasks) = serde_saphyr::from_str(tasks).context("tasks.yaml is not valid")?;
        for (index, (name, task)) in tasks.iter().enumerate() {
            let agent = agents.get(&task.agent).with_context(|| {
                format!("the task {name} is for {}, who is not in agents.yaml", task.agent)
            })?;
            ensure!(
                matches!(task.kind, Kind::Plan(_)) == (index == 0),
                "the task {name} is out of place: the first task yields a plan, and no other does"
            );
            ensure!(
                !matches!(task.kind, Kind::Files(_))
                    || agent.tools.iter().any(|t| t == FILE_WRITER),
                "the task {name} yields files, so {} needs the tool {FILE_WRITER}",
                task.agent
            );
        }
        Ok(Self { agents, tasks: tasks.into_iter().map(|(_, task)| task).collect() })
    }

    pub(super) fn member_for(&self, task: &Task) -> &Member {
        &self.agents[&task.agent]
    }
}

/// A mapping whose order matters.
struct Tasks(Vec<(String, Task)>);

impl<'de> Deserialize<'de> for Tasks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Tasks {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("tasks by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGENTS: &str = include_str!("builtin/agents.yaml");
    const TASKS: &str = include_str!("builtin/tasks.yaml");

    #[test]
    fn tasks_keep_their_order() {
        let crew = Crew::builtin(Verb::Build);
        let roles: Vec<_> = crew.tasks.iter().map(|task| &crew.member_for(task).role).collect();
        assert_eq!(roles, ["Architect", "Writer", "Reviewer"]);
    }

    #[test]
    fn mistakes_are_named() {
        let review_first = "a: {agent: reviewer, description: x, kind: findings}";
        for (agents, tasks, expected) in [
            (AGENTS.replace("goal:", "gaol:"), TASKS.into(), "gaol"),
            (AGENTS.replace("writer:", "coder:"), TASKS.into(), "writer, who is not in"),
            (AGENTS.replace("file_writer, ", ""), TASKS.into(), "needs the tool file_writer"),
            (AGENTS.into(), TASKS.replace("kind: findings", "kind: poem"), "poem"),
            (AGENTS.into(), review_first.into(), "the first task yields a plan"),
        ] {
            let error = format!("{:#}", Crew::load(&agents, &tasks).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
