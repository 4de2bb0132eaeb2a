//! What each agent has to work with: its rights, its tools, and the other agents.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::Run;
use super::audience::Reader;
use super::{overview, telemetry};
use crate::agent::{Agent, TextTask};
use crate::chat::Message;
use crate::crew::definition::{Member, SEND_MESSAGE};
use crate::crew::kinds::SYSTEM;
use crate::crew::{Crew, Order};
use crate::event::{Effect, Event, Host};
use crate::tools::mcp::Connection;
use crate::tools::{self, Access, Rights, Tool, Toolbox, Warden};

const MAX_HOPS: usize = 6;
const MAX_REPLY_TOKENS: usize = 1_500;
/// Of no use while the folder is empty.
const READERS: [&str; 5] =
    ["file_read", "list_files", "glob_files", "search_files", "project_outline"];

impl Crew {
    /// `--access` is the most that anybody gets. A crew that may have come with a clone can narrow
    /// its agents' access, but not widen it.
    pub(super) fn rights(&self, member: Option<&Member>, order: &Order) -> Rights {
        let usual = match order.access {
            Some(access) => access.into(),
            None if order.holds_users_files() => Rights::Reading,
            None if self.is_trusted => Rights::Running,
            None => Rights::Writing,
        };
        match member.and_then(|member| member.access) {
            Some(Access::Full) if self.is_trusted && order.access.is_none() => Rights::Everything,
            access => access.map_or(usual, |it| usual.min(it.into())),
        }
    }
}

impl<'a> Run<'a> {
    /// With no `member`, for what the program does in the crew's name.
    pub fn warden<'s>(&'s self, member: Option<&'s Member>) -> Warden<'s> {
        let agent = member.map_or(&self.crew.name, |member| &member.role);
        Warden { agent, rights: self.crew.rights(member, &self.job.order), grants: &self.grants }
    }

    /// The tools that `member` chooses from: the `named`, and its servers'.
    pub fn toolbox<'s>(
        &'s self,
        member: &'s Member,
        named: &[String],
        most: Rights,
        host: &Host,
    ) -> Result<Toolbox<'s>> {
        let mut warden = self.warden(Some(member));
        warden.rights = warden.rights.min(most);
        let has_notes =
            self.job.means.memory.as_ref().map(|it| it.is_empty()).transpose()? == Some(false);
        let has_files = !self.stage.borrow().project.files.is_empty()
            || named.iter().any(|it| it == tools::FILE_WRITER);
        let is_of_use =
            |name: &str| (has_files || !READERS.contains(&name)) && (has_notes || name != "recall");
        let mut tools = self.own_tools(Some(member), warden);
        tools.retain(|tool| named.iter().any(|it| it == tool.name()) && is_of_use(tool.name()));
        if named.iter().any(|it| it == "web_fetch") && self.job.means.web.allowed.is_empty() {
            host.notice(format!(
                "{} goes without web_fetch, since no host is allowed; --allow-host allows one",
                member.role
            ));
        }
        self.with_servers(tools, Some(member), warden, host)
    }

    /// Every tool, for the calls that the program makes for a task.
    pub fn whole_toolbox<'s>(
        &'s self,
        member: Option<&'s Member>,
        host: &Host,
    ) -> Result<Toolbox<'s>> {
        let warden = self.warden(member);
        self.with_servers(self.own_tools(member, warden), member, warden, host)
    }

    fn own_tools<'s>(&'s self, member: Option<&'s Member>, warden: Warden<'s>) -> Vec<Tool<'s>> {
        let means = &self.job.means;
        let mut all = tools::on_site(self);
        all.extend(tools::git::tools(&self.job.order.folder, self));
        all.extend([
            overview::tool(self),
            telemetry::tool(self),
            tools::inspections::tool(&means.web),
        ]);
        all.extend(means.web.tool());
        all.extend(
            means.memory.iter().flat_map(|memory| tools::notes::tools(memory, warden.agent)),
        );
        all.extend(member.and_then(|member| self.messenger(member, warden.rights)));
        all
    }

    fn with_servers<'s>(
        &'s self,
        mut tools: Vec<Tool<'s>>,
        member: Option<&Member>,
        warden: Warden<'s>,
        host: &Host,
    ) -> Result<Toolbox<'s>> {
        let wanted = member.into_iter().flat_map(|member| &member.mcps);
        for (server, only) in wanted.flat_map(|wanted| self.job.means.servers_for(wanted)) {
            let known = self.connections.borrow().get(&server.name).cloned();
            let connection =
                known.map_or_else(|| Connection::open(server, host).map(Rc::new), Ok)?;
            self.connections.borrow_mut().insert(server.name.clone(), connection.clone());
            // Ours have meanings of their own in the agent's loop, even for an agent without them.
            let is_taken =
                |name: &str| name == tools::FILE_WRITER || tools.iter().any(|it| it.name() == name);
            let offered = connection.tools(only, is_taken);
            if let Some(tool) = only {
                ensure!(
                    !offered.is_empty(),
                    "the MCP server {} has no tool {tool}; check `mcps`",
                    server.name
                );
            }
            tools.extend(offered);
        }
        Ok(Toolbox::new(tools).guarded(Some(warden)))
    }

    /// The receiver has no more rights than the sender, who could otherwise write by proxy.
    fn messenger<'s>(&'s self, sender: &'s Member, rights: Rights) -> Option<Tool<'s>> {
        let others: Vec<_> =
            self.crew.agents.iter().filter(|(_, it)| !std::ptr::eq(*it, sender)).collect();
        let names: Vec<_> = others.iter().map(|(name, _)| name.as_str()).collect();
        let listed: Vec<_> =
            others.iter().map(|(name, it)| format!("{name} ({})", it.role)).collect();
        let about = format!(
            "Hand work to another agent, who knows only your message, and get the answer. `to` is one of: {}.",
            listed.join(", ")
        );
        let tool =
            Tool::new(SEND_MESSAGE, &about, &["to", "message"], Effect::Read, move |it, host| {
                let name = it.text("to")?;
                let receiver = self
                    .crew
                    .agents
                    .get(name)
                    .with_context(|| format!("there is no agent {name}"))?;
                self.hand_over(sender, receiver, it.text("message")?, rights, host)
            });
        (!names.is_empty()).then(|| tool.choosing("to", &names))
    }

    fn hand_over(
        &self,
        sender: &Member,
        receiver: &Member,
        message: &str,
        most: Rights,
        host: &Host,
    ) -> Result<String> {
        let hop = self.hops.get() + 1;
        ensure!(
            hop <= MAX_HOPS,
            "this task has been handed on {MAX_HOPS} times, which is the limit; finish it yourself"
        );
        self.hops.set(hop);
        let activity = format!("answering {} (hop {hop} of at most {MAX_HOPS})", sender.role);
        host.emit(Event::Agent { role: receiver.role.clone(), activity });
        // One whom the user has asked for does the work, and does not pass it on.
        let (wish, mut tools) = (self.audience.wish_of(self, receiver), receiver.tools.clone());
        tools.retain(|tool| tool != SEND_MESSAGE || wish.is_none());
        let mut model = self.meter.model_of(receiver, host)?;
        let toolbox = self.toolbox(receiver, &tools, most, host)?;
        let (temperature, sequence) = model.sampling(0);
        let wish = wish.map(|it| format!("\n\nIn the user's words: {it}")).unwrap_or_default();
        let message = &format!("{message}{wish}");
        let reader = Reader { toolbox: &toolbox, model: &model, history: &[] };
        let errand = self.audience.errand(self, message, reader, host)?;
        let task = TextTask {
            preface: &format!("{}{}\n\n", errand.files, receiver.persona()),
            first_tool: errand.first_tool,
            may_go_on: Some(&self.until_refused()),
            prompt: &format!("The {} asks this of you:\n{message}", sender.role),
            max_tokens: Some(MAX_REPLY_TOKENS),
            max_calls: receiver.max_iter,
            temperature,
            sequence,
            ..TextTask::default()
        };
        Ok(Agent::new(&mut model, &toolbox, host)
            .write_text(&[Message::system(SYSTEM)], &task)??)
    }
}
