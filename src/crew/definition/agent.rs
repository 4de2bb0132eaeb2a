//! An entry of `agents.yaml`.

use anyhow::{Result, ensure};

use super::mapping::MappingEntry;
use super::reader::ConfigReader;
use crate::tools::PermissionMode;

pub const SEND_MESSAGE: &str = "send_message";
const DEFAULT_CALLS: usize = 8;
const DEFAULT_RETRIES: usize = 2;
const MAX_TRIES: usize = 100;

#[derive(Debug)]
pub struct AgentConfig {
    pub role: String,
    goal: String,
    backstory: String,
    pub tools: Vec<String>,
    /// MCP servers: a name or an address, with `#tool` for one tool, or `*` for the user's own.
    pub mcps: Vec<String>,
    /// `None` for the run's.
    pub model: Option<String>,
    pub temperature: Option<f32>,
    pub access: Option<PermissionMode>,
    /// How many tools it may call before it answers.
    pub max_iter: usize,
    /// How often it is asked again after a reply that cannot be used.
    pub max_retry_limit: usize,
    /// `file:line`.
    pub place: String,
}

impl AgentConfig {
    pub(super) fn read(mut entry: MappingEntry, reader: &mut ConfigReader) -> Result<Self> {
        let mut words = |key| {
            let text = reader.needed_prompt(&mut entry, key, &[])?.fill(&[]);
            text.map(|text| text.trim().to_owned())
        };
        let (role, goal, backstory) = (words("role")?, words("goal")?, words("backstory")?);
        let mut tools = reader.tools(&mut entry)?.unwrap_or_default();
        tools.extend(entry.or_default::<bool>("allow_delegation")?.then(|| SEND_MESSAGE.into()));
        let temperature = entry.get("temperature")?;
        let is_valid = temperature.is_none_or(|it| (0.0..=2.0).contains(&it));
        ensure!(is_valid, "{}: give a temperature from 0 to 2", entry.place("temperature"));
        let mut tries = |key, default| {
            let count = entry.get(key)?.unwrap_or(default);
            ensure!(count <= MAX_TRIES, "{}: give a {key} from 0 to {MAX_TRIES}", entry.place(key));
            Ok(count)
        };
        let member = Self {
            role: role.split_whitespace().collect::<Vec<_>>().join(" "),
            max_iter: tries("max_iter", DEFAULT_CALLS)?,
            max_retry_limit: tries("max_retry_limit", DEFAULT_RETRIES)?,
            mcps: entry.list("mcps")?.unwrap_or_default(),
            model: reader.model(&mut entry)?,
            access: entry.get("access")?,
            place: entry.place(""),
            goal,
            backstory,
            tools,
            temperature,
        };
        reader.finish(&entry)?;
        Ok(member)
    }

    pub fn persona(&self) -> String {
        format!("You are the {}. {} {}", self.role, self.goal, self.backstory)
    }
}
