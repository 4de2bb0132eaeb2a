//! What a run may reach beyond its folder, and the consent that a stranger's crew needs for that.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Crew;
use super::definition::Task;
use crate::event::{Effect, Host, Question};
use crate::memory::Memory;
use crate::text::shell_word;
use crate::tools::mcp::{Server, Way};
use crate::tools::web::{Web, is_this_machine};

pub const SERVERS: &str = "mcp.json";

#[derive(Default)]
pub struct Means {
    pub web: Web,
    /// Only those that the user has consented to, each with whether it is in their own file.
    pub servers: Vec<(Server, bool)>,
    /// `None` if it is turned off.
    pub memory: Option<Memory>,
}

fn split(wanted: &str) -> (&str, Option<&str>) {
    wanted.split_once('#').map_or((wanted, None), |(server, tool)| (server, Some(tool)))
}

impl Means {
    /// Those that an entry of `mcps` means, with the one tool that it picks, if it does.
    pub(super) fn servers_for<'a>(
        &'a self,
        wanted: &'a str,
    ) -> impl Iterator<Item = (&'a Server, Option<&'a str>)> {
        let (name, tool) = split(wanted);
        let is_meant = move |(server, is_own): &&(Server, bool)| {
            server.name == name || (name == "*" && *is_own)
        };
        self.servers.iter().filter(is_meant).map(move |(server, _)| (server, tool))
    }
}

/// Where servers are named, and what the user has said of them.
pub struct Directory<'a> {
    pub own_file: Option<&'a Path>,
    pub project: &'a Path,
    pub allowed: &'a [String],
    pub is_offline: bool,
}

impl Crew {
    /// The servers that its agents want, none of which has been started. Fails on one that the user
    /// neither set up for a crew of their own nor consents to.
    pub fn servers(&self, directory: &Directory, host: &Host) -> Result<Vec<(Server, bool)>> {
        let wanted = self
            .agents
            .values()
            .flat_map(|it| it.mcps.iter().map(|wanted| (split(wanted).0, &it.place)));
        let mut chosen: Vec<(Server, bool)> = Vec::new();
        // A program may well use the network, so offline it must be asked for by name.
        for (name, place) in wanted.filter(|(name, _)| *name != "*" || !directory.is_offline) {
            for (server, origin) in self.find_servers(name, directory).context(place.clone())? {
                if chosen.iter().any(|(it, _)| it.name == server.name) {
                    continue;
                }
                if directory.is_offline
                    && matches!(&server.way, Way::Http { url, .. } if !is_this_machine(url))
                {
                    anyhow::bail!("{place}: --offline forbids the MCP server {name}");
                }
                if !self.is_trusted || origin == Origin::Project {
                    consent(&server, directory, host)?;
                }
                chosen.push((server, origin == Origin::User));
            }
        }
        Ok(chosen)
    }

    /// The user's own entry comes first, so that nobody else's can pass for it.
    fn find_servers(&self, name: &str, directory: &Directory) -> Result<Vec<(Server, Origin)>> {
        let beside = self.folder.as_ref().map(|folder| folder.join(SERVERS));
        if name.contains("://") {
            return Ok(vec![(
                Server::at(name, self.folder.as_deref().unwrap_or(directory.project))?,
                Origin::Crew,
            )]);
        }
        let files = [
            (directory.own_file.map(Path::to_owned), Origin::User),
            (beside, Origin::Crew),
            (Some(directory.project.join(format!(".{SERVERS}"))), Origin::Project),
        ];
        for (file, origin) in files {
            let servers = file.map(|file| Server::all_in(&file)).transpose()?.into_iter().flatten();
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
            || (self.build().is_some() && !asked_for_build);
        commands.extend(runs_code.then(|| "the project's code and its tests".into()));
        if self.is_trusted || commands.is_empty() {
            return Ok(());
        }
        let subject = commands.join(", ");
        let question = Question::Act {
            agent: format!("The crew {}", self.name),
            tool: "checks".into(),
            subject: subject.clone(),
            effect: Effect::Run,
        };
        ensure!(
            host.consult(&question).is_some_and(|it| it.is_consent()),
            "the crew {} is not among your own, and would run {subject}, confined and on a copy; --yes allows that",
            self.name
        );
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    User,
    Crew,
    Project,
}

fn consent(server: &Server, directory: &Directory, host: &Host) -> Result<()> {
    let (name, how, file) = (&server.name, server.how(), server.file.display().to_string());
    let question = Question::Connect { server: name.clone(), how: how.clone(), file: file.clone() };
    ensure!(
        directory.allowed.contains(name) || host.ask(&question) == Some(true),
        "the crew wants the MCP server {name} from {file}, which would {how}; `--allow-server {}` allows that",
        shell_word(name)
    );
    Ok(())
}
