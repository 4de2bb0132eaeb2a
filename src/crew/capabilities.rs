//! What a run may reach beyond its folder, and the consent that a stranger's crew needs for that.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use devcrew_common::text::shell_word;

use super::definition::Task;
use super::definition::{Crew, SERVERS};
use crate::event::{Host, Question, ToolEffect};
use crate::memory::Memory;
use crate::tools::mcp::{McpServer, TransportConfig};
use crate::tools::web::{WebClient, is_this_machine};

#[derive(Default)]
pub struct Capabilities {
    pub web: WebClient,
    /// Only those that the user has consented to, each with whether it is in their own file.
    pub servers: Vec<(McpServer, bool)>,
    /// `None` if it is turned off.
    pub memory: Option<Memory>,
}

fn split(wanted: &str) -> (&str, Option<&str>) {
    wanted.split_once('#').map_or((wanted, None), |(server, tool)| (server, Some(tool)))
}

impl Capabilities {
    /// Those that an entry of `mcps` means, with the one tool that it picks, if it does.
    pub(super) fn servers_for<'a>(
        &'a self,
        wanted: &'a str,
    ) -> impl Iterator<Item = (&'a McpServer, Option<&'a str>)> {
        let (name, tool) = split(wanted);
        let is_meant = move |(server, is_own): &&(McpServer, bool)| {
            server.name == name || (name == "*" && *is_own)
        };
        self.servers.iter().filter(is_meant).map(move |(server, _)| (server, tool))
    }
}

/// Where servers are named, and what the user has said of them.
pub struct ServerRegistry<'a> {
    pub own_file: Option<&'a Path>,
    pub project: &'a Path,
    pub allowed: &'a [String],
    pub is_offline: bool,
}

impl Crew {
    /// The servers that its agents want, none of which has been started. Fails on one that the user
    /// neither set up for a crew of their own nor consents to.
    pub fn servers(
        &self,
        directory: &ServerRegistry,
        host: &Host,
    ) -> Result<Vec<(McpServer, bool)>> {
        let wanted = self
            .agents
            .values()
            .flat_map(|it| it.mcps.iter().map(|wanted| (split(wanted).0, &it.place)));
        let mut chosen: Vec<(McpServer, bool)> = Vec::new();
        // A program may well use the network, so offline it must be asked for by name.
        for (name, place) in wanted.filter(|(name, _)| *name != "*" || !directory.is_offline) {
            for (server, origin) in self.find_servers(name, directory).context(place.clone())? {
                if chosen.iter().any(|(it, _)| it.name == server.name) {
                    continue;
                }
                if directory.is_offline
                    && matches!(&server.way, TransportConfig::Http { url, .. } if !is_this_machine(url))
                {
                    anyhow::bail!("{place}: --offline forbids the MCP server {name}");
                }
                if !self.is_trusted || origin == ServerOrigin::Project {
                    consent(&server, directory, host)?;
                }
                chosen.push((server, origin == ServerOrigin::User));
            }
        }
        Ok(chosen)
    }

    /// The user's own entry comes first, so that nobody else's can pass for it.
    fn find_servers(
        &self,
        name: &str,
        directory: &ServerRegistry,
    ) -> Result<Vec<(McpServer, ServerOrigin)>> {
        let beside = self.folder.as_ref().map(|folder| folder.join(SERVERS));
        if name.contains("://") {
            return Ok(vec![(
                McpServer::at(name, self.folder.as_deref().unwrap_or(directory.project))?,
                ServerOrigin::Crew,
            )]);
        }
        let files = [
            (directory.own_file.map(Path::to_owned), ServerOrigin::User),
            (beside, ServerOrigin::Crew),
            (Some(directory.project.join(format!(".{SERVERS}"))), ServerOrigin::Project),
        ];
        for (file, origin) in files {
            let servers =
                file.map(|file| McpServer::all_in(&file)).transpose()?.into_iter().flatten();
            let found: Vec<_> = servers
                .filter(|it| name == "*" || it.name == name)
                .map(|it| (it, origin))
                .collect();
            if name == "*" || !found.is_empty() {
                return Ok(found);
            }
        }
        let file = directory.own_file.unwrap_or(Path::new(SERVERS)).display();
        anyhow::bail!("there is no MCP server {name}; add it to {file}")
    }

    /// Fails unless the user lets a stranger's crew run its checks. One who typed `build` or
    /// `change` has asked for the usual ones already.
    pub fn consent_to_checks(&self, asked_for_build: bool, host: &Host) -> Result<()> {
        let mut commands: Vec<_> = self
            .tasks
            .iter()
            .flat_map(|it| &it.checks)
            .map(|it| format!("`{}`", it.trim()))
            .collect();
        let runs_code = self.tasks.iter().any(Task::may_run_code)
            || (self.plan_tasks().is_some() && !asked_for_build);
        commands.extend(runs_code.then(|| "the project's code and its tests".into()));
        if self.is_trusted || commands.is_empty() {
            return Ok(());
        }
        let subject = commands.join(", ");
        let question = Question::Act {
            agent: format!("The crew {}", self.name),
            tool: "checks".into(),
            subject: subject.clone(),
            effect: ToolEffect::Run,
        };
        ensure!(
            host.consult(&question).is_some_and(|it| it.is_consent()),
            "the crew {} is not among your own, and would run {subject}, sandboxed and on a copy; --yes allows that",
            self.name
        );
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ServerOrigin {
    User,
    Crew,
    Project,
}

fn consent(server: &McpServer, directory: &ServerRegistry, host: &Host) -> Result<()> {
    let (name, how, file) = (&server.name, server.how(), server.file.display().to_string());
    let question = Question::Connect { server: name.clone(), how: how.clone(), file: file.clone() };
    ensure!(
        directory.allowed.contains(name) || host.ask(&question) == Some(true),
        "the crew wants the MCP server {name} from {file}, which would {how}; `--allow-server {}` allows that",
        shell_word(name)
    );
    Ok(())
}
