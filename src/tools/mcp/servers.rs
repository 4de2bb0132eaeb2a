//! Which MCP servers there are: the `mcpServers` of an `mcp.json`, as other clients read it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use devcrew_common::text;
use serde::Deserialize;
use url::Url;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct McpServer {
    pub name: String,
    pub way: TransportConfig,
    /// For starting, and for each call.
    pub timeout: Duration,
    /// The file that names it. A program starts in that file's folder: in a cloned project's, a
    /// launcher such as `npx` would find that project's code.
    pub file: PathBuf,
}

#[derive(Clone, Debug)]
pub enum TransportConfig {
    Program { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: Url, headers: BTreeMap<String, String> },
}

#[derive(Deserialize)]
struct McpFile {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, ServerEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerEntry {
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    url: Option<String>,
    headers: BTreeMap<String, String>,
    timeout: Option<f64>,
    disabled: bool,
}

impl McpServer {
    /// None if there is no such file.
    pub fn all_in(file: &Path) -> Result<Vec<Self>> {
        if !file.is_file() {
            return Ok(Vec::new());
        }
        let read = || {
            // Editors allow comments there.
            let text = text::read(file)?;
            let json = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default())?;
            let McpFile { servers } =
                serde_json::from_value(json.value.context("it is empty")?.into())?;
            let enabled = servers.into_iter().filter(|(_, entry)| !entry.disabled);
            enabled.map(|(name, entry)| Self::new(name, entry, file)).collect::<Result<_>>()
        };
        read().with_context(|| format!("{} is no valid list of MCP servers", file.display()))
    }

    /// One that `file` gives by its address alone.
    pub fn at(address: &str, file: &Path) -> Result<Self> {
        Self::new(
            address.into(),
            ServerEntry { url: Some(address.into()), ..ServerEntry::default() },
            file,
        )
    }

    fn new(name: String, entry: ServerEntry, file: &Path) -> Result<Self> {
        let ServerEntry { command, args, env, url, headers, timeout, .. } = entry;
        let url = url
            .and_then(|it| Url::parse(&it).ok())
            .filter(|it| ["http", "https"].contains(&it.scheme()));
        let way = match (command, url) {
            (Some(command), None) => TransportConfig::Program { command, args, env },
            (None, Some(url)) => TransportConfig::Http { url, headers },
            _ => bail!("give {name} either a `command` or an http(s) `url`"),
        };
        let timeout = timeout.map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64);
        let timeout = timeout.with_context(|| format!("give {name} a `timeout` in seconds"))?;
        Ok(Self { name, way, timeout, file: std::path::absolute(file)? })
    }

    /// All that somebody must know to consent to it.
    pub fn how(&self) -> String {
        match &self.way {
            TransportConfig::Http { url, .. } => format!("connect to {url}"),
            TransportConfig::Program { command, args, env } => {
                let env =
                    env.iter().map(|(name, value)| format!("{name}={}", text::shell_word(value)));
                let words = [command].into_iter().chain(args).map(|word| text::shell_word(word));
                format!(
                    "run `{}` with all your rights",
                    env.chain(words).collect::<Vec<_>>().join(" ")
                )
            }
        }
    }
}
