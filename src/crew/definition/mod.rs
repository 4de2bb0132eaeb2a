//! A crew as data: CrewAI's agents and tasks, with a few keys of our own.

mod agent;
mod crew_files;
mod crewai_python;
mod inputs;
mod mapping;
mod options;
mod reader;
mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

pub use self::agent::{AgentConfig, SEND_MESSAGE};
pub use self::crew_files::CrewFiles;
pub use self::options::{
    AuditOptions, DecompositionOptions, PlanOptions, TextOptions, WriterOptions,
};
use self::reader::{ConfigReader, TOOLS};
pub use self::task::{Task, TaskKind};
use crate::tools::{FILE_WRITER, PermissionMode};

/// Of the crew files, as `crew.yaml` may state it.
const VERSION: u32 = 1;

pub const SERVERS: &str = "mcp.json";

/// Opens every conversation, so that all agents share it in the KV cache.
pub const SYSTEM: &str = "You are an expert on a small team. You are brief and exact.";

/// Values for placeholders, by name.
pub type CrewInputs = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Crew {
    pub name: String,
    pub description: String,
    pub folder: Option<PathBuf>,
    pub is_trusted: bool,
    /// Whether it is for a project that exists, and not for a new folder.
    pub works_on_project: bool,
    pub agents: IndexMap<String, AgentConfig>,
    /// In the order in which they run.
    pub tasks: Vec<Task>,
    /// What is done otherwise than the files ask, each with its place.
    pub notes: Vec<String>,
    /// The inputs that it uses, each with the first place, and the values that it gives some.
    pub inputs: IndexMap<String, String>,
    pub defaults: CrewInputs,
    needs_goal: bool,
    /// The goal, unless a placeholder holds it.
    pub(super) goal: String,
}

/// A plan, its files and perhaps their review, which stand together in a crew.
#[derive(Clone, Copy)]
pub struct PlanTasks<'a> {
    pub plan: &'a Task,
    pub planning: &'a PlanOptions,
    pub architect: &'a AgentConfig,
    pub files: &'a Task,
    pub writing: &'a WriterOptions,
    pub writer: &'a AgentConfig,
    pub review: Option<&'a Task>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FolderKind {
    #[default]
    NewFolder,
    Project,
}

impl Crew {
    /// Checks all that can be checked with `inputs`, of which some may be missing.
    pub fn read(crew_files: &CrewFiles, inputs: &CrewInputs) -> Result<Self> {
        let mut about = crew_files.crew.clone();
        let version = about.get("version")?.unwrap_or(VERSION);
        ensure!(
            version <= VERSION,
            "{}: this crew is for a later release; upgrade to run it",
            about.place("version")
        );
        let text = |(name, value): (String, Value)| {
            (name, value.as_str().map_or(value.to_string(), Into::into))
        };
        let defaults: CrewInputs =
            about.or_default::<BTreeMap<_, _>>("inputs")?.into_iter().map(text).collect();
        let values = defaults.clone().into_iter().chain(inputs.clone()).collect();
        let mut reader = ConfigReader::new(&values);

        let mut agents = IndexMap::new();
        for entry in &crew_files.agents {
            agents.insert(entry.name.clone(), AgentConfig::read(entry.clone(), &mut reader)?);
        }
        let (mut tasks, names): (Vec<Task>, Vec<_>) =
            (Vec::new(), agents.keys().map(String::as_str).collect());
        for entry in &crew_files.tasks {
            ensure!(
                tasks.iter().all(|it| it.name != entry.name),
                "{}: two tasks have this name",
                entry.place("")
            );
            tasks.push(Task::read(entry.clone(), &tasks, &names, &mut reader)?);
        }

        let (description, folder_kind) = (
            about.or_default::<String>("description")?,
            about.or_default::<FolderKind>("works_on")?,
        );
        let needs_goal = about.or_default("needs_goal")?;
        if about.clone().get::<String>("process")?.is_some_and(|it| it == "sequential") {
            about.get::<String>("process")?;
        }
        reader.finish(&about)?;
        let mut crew = Self {
            name: crew_files.name.clone(),
            description: description.trim().into(),
            folder: crew_files.folder.clone(),
            is_trusted: crew_files.is_trusted,
            works_on_project: folder_kind == FolderKind::Project,
            notes: reader.notes.iter().map(|(text, place)| format!("{place}: {text}")).collect(),
            inputs: reader.used,
            goal: String::new(),
            agents,
            tasks,
            defaults,
            needs_goal,
        };
        crew.check_build()?;
        crew.check_gathering()?;
        crew.notes.extend(crew_files.notes.clone());
        crew.note_idle_tools();
        let claims_all = crew.agents.values().find(|it| it.access == Some(PermissionMode::Full));
        crew.notes.extend(claims_all.filter(|_| !crew.is_trusted).map(|it| {
            format!(
                "{}: `access: full` counts only in your own crews, or with --access full",
                it.place
            )
        }));
        Ok(crew)
    }

    /// The tasks that work as `build` or `change` does.
    pub fn plan_tasks(&self) -> Option<PlanTasks<'_>> {
        let mut tasks =
            self.tasks.iter().skip_while(|task| !matches!(task.kind, TaskKind::Plan(_)));
        let (plan, files) = (tasks.next()?, tasks.next()?);
        let (TaskKind::Plan(planning), TaskKind::Files(writing)) = (&plan.kind, &files.kind) else {
            return None;
        };
        let is_review = |task: &&Task| {
            task.agent.is_some()
                && matches!(&task.kind, TaskKind::Findings(it) if it.is_plain())
                && task.output_file.is_none()
        };
        let (architect, writer) = (self.member_for(plan)?, self.member_for(files)?);
        Some(PlanTasks {
            plan,
            planning,
            architect,
            files,
            writing,
            writer,
            review: tasks.next().filter(is_review),
        })
    }

    pub fn only_builds(&self) -> bool {
        self.plan_tasks().is_some_and(|it| self.tasks.len() == 2 + usize::from(it.review.is_some()))
    }

    pub fn member_for(&self, task: &Task) -> Option<&AgentConfig> {
        Some(&self.agents[task.agent.as_ref()?])
    }

    /// The task that the user's own `--check` commands are for.
    pub fn last_checked(&self) -> Option<&Task> {
        self.tasks.iter().rfind(|task| match task.kind {
            TaskKind::Files(_) | TaskKind::Checks => true,
            TaskKind::Text(_) => task.output_file.is_some() || !task.checks.is_empty(),
            _ => false,
        })
    }

    fn check_build(&self) -> Result<()> {
        let first = self.tasks.iter().position(|task| matches!(task.kind, TaskKind::Plan(_)));
        for (index, task) in self.tasks.iter().enumerate() {
            let place = &task.place;
            let is_followed =
                self.tasks.get(index + 1).is_some_and(|it| matches!(it.kind, TaskKind::Files(_)));
            match task.kind {
                TaskKind::Plan(_) if Some(index) != first => {
                    bail!("{place}: a crew has one plan; use --chain for another")
                }
                TaskKind::Plan(_) if !is_followed => {
                    bail!("{place}: a plan needs a task of the kind files after it")
                }
                TaskKind::Files(_) if first.is_none_or(|it| it + 1 != index) => {
                    bail!("{place}: a task of the kind files must follow a plan")
                }
                TaskKind::Files(_) => ensure!(
                    self.member_for(task).is_some_and(|it| it
                        .tools
                        .iter()
                        .any(|it| it == FILE_WRITER)
                        && it.access != Some(PermissionMode::ReadOnly)),
                    "{place}: this task yields files, so its agent needs the tool {FILE_WRITER}, and access to use it"
                ),
                _ => {}
            }
        }
        Ok(())
    }

    /// Only a text is free to use any tool, and the writer of a build those on its copy of the project.
    fn note_idle_tools(&mut self) {
        const ON_A_COPY: usize = 6;
        let can_hand_on =
            self.agents.values().any(|it| it.tools.iter().any(|it| it == SEND_MESSAGE));
        for (name, member) in self.agents.iter().filter(|_| !can_hand_on) {
            let kinds: Vec<_> = self
                .tasks
                .iter()
                .filter(|it| it.agent.as_ref() == Some(name))
                .map(|it| &it.kind)
                .collect();
            let usable = &TOOLS[..if kinds.iter().any(|it| matches!(it, TaskKind::Files(_))) {
                ON_A_COPY
            } else {
                0
            }];
            let idle = member
                .tools
                .iter()
                .filter(|it| !usable.contains(&it.as_str()))
                .chain(&member.mcps)
                .cloned();
            let idle = idle.collect::<Vec<_>>().join(", ");
            if !idle.is_empty() && !kinds.iter().any(|it| matches!(it, TaskKind::Text(_))) {
                self.notes.push(format!(
                    "{}: {name} has no task of the kind text, so cannot use {idle}",
                    member.place
                ));
            }
        }
    }

    /// A server's tools are known only once it runs.
    fn check_gathering(&self) -> Result<()> {
        for task in self
            .tasks
            .iter()
            .filter(|task| self.member_for(task).is_none_or(|it| it.mcps.is_empty()))
        {
            if let Some(call) = task.gather.iter().find(|call| !TOOLS.contains(&&*call.name)) {
                bail!(
                    "{}: there is no tool {} to gather from; there are: {}",
                    task.place,
                    call.name,
                    TOOLS.join(", ")
                );
            }
        }
        Ok(())
    }
}
