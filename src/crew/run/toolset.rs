//! What each agent has to work with: its rights, its tools, and the other agents.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use devcrew_engine::chat::Message;

use super::{Run, UserTurn, context, overview_tool, tests_tool, usage_tool};
use crate::agent::{Agent, TextTask};
use crate::crew::definition::{AgentConfig, SEND_MESSAGE, SYSTEM};
use crate::crew_specific::vision_inspections;
use crate::event::{Event, Host, ToolEffect};
use crate::tools::mcp::McpConnection;
use crate::tools::{
    AutoApproveLevel, PermissionGate, Tool, Toolbox, {self},
};

const MAX_HOPS: usize = 6;
const MAX_REPLY_TOKENS: usize = 1_500;
/// Of no use while the folder is empty.
const READERS: [&str; 5] =
    ["file_read", "list_files", "glob_files", "search_files", "project_outline"];

/// The tools that `member` chooses from: the `named`, and its servers'.
pub fn toolbox<'s>(
    run: &'s Run,
    member: &'s AgentConfig,
    named: &[String],
    most: AutoApproveLevel,
    host: &Host,
) -> Result<Toolbox<'s>> {
    let mut gate = run.gate(Some(member));
    gate.rights = gate.rights.min(most);
    let has_notes =
        run.job.capabilities.memory.as_ref().map(|it| it.is_empty()).transpose()? == Some(false);
    let has_files = !run.folder.copies.borrow().project.files.is_empty()
        || named.iter().any(|it| it == tools::FILE_WRITER);
    let is_of_use =
        |name: &str| (has_files || !READERS.contains(&name)) && (has_notes || name != "recall");
    let mut tools = own_tools(run, Some(member), gate);
    tools.retain(|tool| named.iter().any(|it| it == tool.name()) && is_of_use(tool.name()));
    if named.iter().any(|it| it == "web_fetch") && run.job.capabilities.web.allowed.is_empty() {
        host.notice(format!(
            "{} goes without web_fetch, since no host is allowed; --allow-host allows one",
            member.role
        ));
    }
    with_servers(run, tools, Some(member), gate, host)
}

/// Every tool, for the calls that the program makes for a task.
pub fn whole_toolbox<'s>(
    run: &'s Run,
    member: Option<&'s AgentConfig>,
    host: &Host,
) -> Result<Toolbox<'s>> {
    let gate = run.gate(member);
    with_servers(run, own_tools(run, member, gate), member, gate, host)
}

fn own_tools<'s>(
    run: &'s Run,
    member: Option<&'s AgentConfig>,
    gate: PermissionGate<'s>,
) -> Vec<Tool<'s>> {
    let capabilities = &run.job.capabilities;
    let mut all = tools::on_site(&run.folder);
    all.extend(tools::git::tools(&run.job.spec.folder, &run.folder));
    all.extend([
        overview_tool::tool(&run.folder),
        tests_tool::tool(run),
        usage_tool::tool(run),
        vision_inspections::tool(&capabilities.web),
    ]);
    all.extend(capabilities.web.tool());
    all.extend(
        capabilities.memory.iter().flat_map(|memory| tools::notes::tools(memory, gate.agent)),
    );
    all.extend(member.and_then(|member| messenger(run, member, gate.rights)));
    all
}

fn with_servers<'s>(
    run: &'s Run,
    mut tools: Vec<Tool<'s>>,
    member: Option<&AgentConfig>,
    gate: PermissionGate<'s>,
    host: &Host,
) -> Result<Toolbox<'s>> {
    let wanted = member.into_iter().flat_map(|member| &member.mcps);
    for (server, only) in wanted.flat_map(|wanted| run.job.capabilities.servers_for(wanted)) {
        let known = run.session.connections.borrow().get(&server.name).cloned();
        let connection =
            known.map_or_else(|| McpConnection::open(server, host).map(Rc::new), Ok)?;
        run.session.connections.borrow_mut().insert(server.name.clone(), connection.clone());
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
    Ok(Toolbox::new(tools).guarded(Some(gate)))
}

/// The receiver has no more rights than the sender, who could otherwise write by proxy.
fn messenger<'s>(
    run: &'s Run,
    sender: &'s AgentConfig,
    rights: AutoApproveLevel,
) -> Option<Tool<'s>> {
    let others: Vec<_> =
        run.crew.agents.iter().filter(|(_, it)| !std::ptr::eq(*it, sender)).collect();
    let names: Vec<_> = others.iter().map(|(name, _)| name.as_str()).collect();
    let listed: Vec<_> = others.iter().map(|(name, it)| format!("{name} ({})", it.role)).collect();
    let about = format!(
        "Hand work to another agent, who knows only your message, and get the answer. `to` is one of: {}.",
        listed.join(", ")
    );
    let tool =
        Tool::new(SEND_MESSAGE, &about, &["to", "message"], ToolEffect::Read, move |it, host| {
            let name = it.text("to")?;
            let receiver =
                run.crew.agents.get(name).with_context(|| format!("there is no agent {name}"))?;
            hand_over(run, sender, receiver, it.text("message")?, rights, host)
        });
    (!names.is_empty()).then(|| tool.choosing("to", &names))
}

fn hand_over(
    run: &Run,
    sender: &AgentConfig,
    receiver: &AgentConfig,
    message: &str,
    most: AutoApproveLevel,
    host: &Host,
) -> Result<String> {
    let hop = run.session.hops.get() + 1;
    ensure!(
        hop <= MAX_HOPS,
        "this task has been handed on {MAX_HOPS} times, which is the limit; finish it yourself"
    );
    run.session.hops.set(hop);
    let activity = format!("answering {} (hop {hop} of at most {MAX_HOPS})", sender.role);
    host.emit(Event::Agent { role: receiver.role.clone(), activity });
    // One whom the user has asked for does the work, and does not pass it on.
    let is_asked = |turn: &&UserTurn| {
        turn.receiver.as_ref().is_some_and(|it| std::ptr::eq(&run.crew.agents[it], receiver))
    };
    let (goal, mut tools) =
        (run.session.turn.as_ref().filter(is_asked).map(|it| &it.words), receiver.tools.clone());
    tools.retain(|tool| tool != SEND_MESSAGE || goal.is_none());
    let mut model = run.meter.model_of(receiver, host)?;
    let toolbox = toolbox(run, receiver, &tools, most, host)?;
    let (temperature, sequence) = model.sampling(0);
    let goal = goal.map(|it| format!("\n\nIn the user's words: {it}")).unwrap_or_default();
    let message = &format!("{message}{goal}");
    let (files, _) = context::named_files(run, message, (&toolbox, &model, &[]), host)?;
    let task = TextTask {
        preface: &format!("{}{}\n\n", files, receiver.persona()),
        may_go_on: Some(&run.session.until_refused()),
        prompt: &format!("The {} asks this of you:\n{message}", sender.role),
        max_tokens: Some(MAX_REPLY_TOKENS),
        max_calls: receiver.max_iter,
        temperature,
        sequence,
        ..TextTask::default()
    };
    Ok(Agent::new(&mut model, &toolbox, host).write_text(&[Message::system(SYSTEM)], &task)??)
}
