//! A conversation with a crew's agents. Each turn is a run of its own, so it has a run's tools,
//! permission gate and journal, and `undo` takes it back. One that writes nothing leaves no record.

mod conversation;
mod history_window;
mod intent;
mod turn_record;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use devcrew_engine::chat::{ContextOverflow, Message};
use devcrew_sandbox::Project;

pub use self::conversation::Conversation;
use self::history_window::ModelWithHistory;
pub use self::intent::Intent;
use self::turn_record::ChatTurn;
use super::definition::{AgentConfig, Crew};
use super::metered::ModelProvider;
use super::record::RunRecord;
use super::run::{AgentSession, Run, UserRefused, UserTurn, context, outcome, toolset};
use super::run_spec::{Job, RunSpec};
use super::state::log::RunLog;
use crate::agent::{Agent, TextTask};
use crate::event::{Event, Host};
use crate::outcome::{CrewSummary, Outcome};
use crate::tools::{AutoApproveLevel, FILE_WRITER, SeenFiles};
use crate::verify::Language;

const MAX_REPLY_TOKENS: usize = 2_000;
const MAX_MESSAGE_BYTES: usize = 256 << 10;

pub struct CrewChat {
    pub crew: Crew,
    pub conversation: Conversation,
    /// Of most of the project.
    pub language: &'static Language,
    session: AgentSession,
}

impl CrewChat {
    pub fn new(
        crew: Crew,
        conversation: Conversation,
        project: &Path,
        host: &Host,
    ) -> Result<Self> {
        let is_needed = |name: &&str| {
            crew.agents.values().any(|it| it.persona().contains(&format!("{{{name}}}")))
        };
        if let Some(name) = crew.missing(&conversation.inputs).into_iter().find(is_needed) {
            bail!("{}: {{{name}}} has no value; add --input {name}=...", crew.inputs[name]);
        }
        let mut crew_chat = Self {
            language: Language::of_most(&Project::paths(project, host)?),
            conversation: Conversation::default(),
            session: AgentSession::default(),
            crew,
        };
        crew_chat.take_up(conversation)?;
        Ok(crew_chat)
    }

    /// Goes on with `conversation`, which a kill may have left in the middle of a turn.
    pub fn take_up(&mut self, mut conversation: Conversation) -> Result<()> {
        let crew = &self.crew;
        if !crew.agents.contains_key(&conversation.agent) {
            let first = crew.tasks.iter().find_map(|task| task.agent.as_ref());
            let advice = format!("the crew {} has no agents; give --crew another", crew.name);
            conversation.agent = first.or(crew.agents.keys().next()).context(advice)?.clone();
        }
        conversation.turns.iter_mut().for_each(|turn| turn.cut_short(""));
        self.conversation = conversation;
        Ok(())
    }

    /// Has the messages from now on go to the agent of that `name`.
    pub fn address(&mut self, name: &str) -> Result<()> {
        let mut names = self.crew.agents.keys();
        let all: Vec<_> = names.clone().map(|it| format!("@{it}")).collect();
        let found = names.find(|it| it.eq_ignore_ascii_case(name));
        let advice = || format!("there is no agent @{name}; write to {}", all.join(", "));
        self.conversation.agent = found.with_context(advice)?.clone();
        Ok(())
    }

    /// The agent who is addressed.
    pub fn member(&self) -> &AgentConfig {
        &self.crew.agents[&self.conversation.agent]
    }

    /// Has the agent answer the job's order. Whatever happens, the conversation keeps what was said.
    /// Returns whether an answer came, with no change denied.
    pub fn say(
        &mut self,
        models: &mut dyn ModelProvider,
        job: &Job,
        intent: &Intent,
        host: &Host,
    ) -> Result<bool> {
        let words = job.spec.requirement.clone();
        ensure!(
            words.len() <= MAX_MESSAGE_BYTES,
            "the message is over {} KiB, more than a model can read; shorten it",
            MAX_MESSAGE_BYTES >> 10
        );
        let record = RunRecord::start(&job.runs, RunSpec { is_turn: true, ..job.spec.clone() })?;
        let path = record.path().to_owned();
        let receiver = if let Intent::HandTo(name) = intent { Some(name.clone()) } else { None };
        self.session.turn = Some(UserTurn { words, receiver });
        self.session.hops.set(0);
        let run = Run::open(&self.crew, models, job, record, &self.session, host)
            .inspect_err(|_| drop(std::fs::remove_dir_all(path)))?;
        let member = &self.crew.agents[&self.conversation.agent];
        let logged = RunLog::tap(&run.folder.store.borrow().record, host);
        let result =
            logged.and_then(|host| answer(&run, member, intent, &mut self.conversation, &host));
        // Ctrl-C reaches the servers too, so after a failure they start anew.
        if result.is_err() {
            self.session.connections.take();
        }
        let closed = close(run);
        result.and_then(|is_answered| closed.map(|()| is_answered))
    }
}

fn answer(
    run: &Run,
    member: &AgentConfig,
    intent: &Intent,
    conversation: &mut Conversation,
    host: &Host,
) -> Result<bool> {
    let words = &run.job.spec.requirement;
    host.emit(Event::Agent { role: member.role.clone(), activity: "answering".into() });
    run.folder.survey(host)?;
    let mut model = run.meter.model_of(member, host)?;
    // The user who names a file that is gone may want it back.
    let folder = &run.job.spec.folder;
    conversation.seen.retain(|path, _| folder.join(path).exists() || !words.contains(path));
    let seen = SeenFiles::new(conversation.seen.clone().into());
    run.session.seen.set(seen.clone());
    let toolbox = toolset::toolbox(run, member, &member.tools, AutoApproveLevel::Everything, host)?;
    let history = conversation.messages_from(conversation.dropped);
    let (files, has_all) = match intent {
        Intent::HandTo(_) => (String::new(), true),
        _ => context::named_files(run, words, (&toolbox, &model, &history), host)?,
    };
    // A file that is not shown would be rewritten blind.
    let first_tool = intent.tool().filter(|tool| has_all || *tool != FILE_WRITER);
    let may_go_on = run.session.until_refused();
    let task = TextTask {
        // It follows the last result, where an order would read as one to do it again.
        prompt: if first_tool.is_some() { "Say briefly what came of it." } else { words },
        max_tokens: Some(MAX_REPLY_TOKENS),
        max_calls: member.max_iter,
        first_tool,
        may_go_on: Some(&may_go_on),
        ..TextTask::default()
    };
    let conventions = context::conventions(run).map(|it| it + "\n\n").unwrap_or_default();
    let teaching = conventions + &Agent::new(&mut model, &toolbox, host).teaching(&task);
    let persona = member.persona();
    conversation.turns.push(ChatTurn {
        words: words.clone(),
        persona,
        teaching,
        ..ChatTurn::default()
    });

    let mut messages = vec![Message::user(files + words)];
    let mut window =
        ModelWithHistory { model: &mut model, conversation, unfinished: String::new() };
    let answer = Agent::new(&mut window, &toolbox, host).go_on(&mut messages, &task);
    let unfinished = window.unfinished;
    let is_unread =
        messages.len() == 1 && answer.as_ref().is_err_and(|it| it.is::<ContextOverflow>());
    let turn = conversation.present();
    (turn.messages, turn.is_answered) = (messages, answer.is_ok());
    turn.cut_short(&unfinished);
    // It would push every other turn out of the context.
    conversation.turns.pop_if(|_| is_unread);
    conversation.seen = seen.take();
    conversation.keep()?;
    match answer {
        Ok(Err(why)) => host.notice(format!("{why}; ask for less, or in other words")),
        Err(error) if !error.is::<UserRefused>() => return Err(error),
        answer => return Ok(answer.is_ok() && may_go_on().is_ok()),
    }
    Ok(false)
}

fn close(run: Run) -> Result<()> {
    let crew = Some(CrewSummary { name: run.crew.name.clone(), tasks: Vec::new() });
    let outcome = Outcome { crew, ..outcome::of(&run, None) };
    let mut run_store = run.folder.store.into_inner();
    if run_store.journal.has_writes() {
        run_store.keep(&run.meter)?;
        return run_store.record.set("outcome", outcome);
    }
    // Windows removes no folder that is open.
    drop(run_store);
    std::fs::remove_dir_all(&outcome.record)
        .with_context(|| format!("cannot remove {}", outcome.record))
}
