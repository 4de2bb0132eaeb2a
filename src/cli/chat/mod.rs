//! `chat`: a conversation with a crew, whose models stay loaded.

mod commands;
mod kept;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::commands::Command;
use super::launch::{Launch, Sitting};
use super::shelf::Shelf;
use super::{Settings, crews, interrupt, place, report, work};
use crate::chat::ChatModel;
use crate::crew::{Conversation, Crew, Folder, Models, Order, Talk, Verb};
use crate::event::Host;
use crate::store::Store;
use crate::tools::Access;
use crate::tools::mcp::Server;
use crate::ui::{self, Completion, Editor, Replies, Stoppable};

pub const DEFAULT_CREW: &str = "chat";

#[derive(clap::Args)]
pub struct Args {
    /// The conversation to go on with, or a name for a new one [default: a new one]
    name: Option<String>,
    /// Go on with the latest conversation in this folder
    #[arg(short = 'c', long = "continue", conflicts_with = "name")]
    goes_on: bool,
    /// List the conversations in this folder
    #[arg(long, conflicts_with_all = ["name", "goes_on"])]
    list: bool,
    /// Remove the named conversation for good
    #[arg(long, requires = "name", conflicts_with_all = ["list", "goes_on"])]
    forget: bool,
    /// The crew whose agents answer [default: the conversation's, or chat]
    #[arg(long, value_name = "NAME|DIR")]
    crew: Option<String>,
    /// The value of a {placeholder} in the crew's files; may be repeated
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = work::input)]
    inputs: Vec<(String, String)>,
    /// What agents may do unasked, at most [default: ask]
    #[arg(long, value_enum, ignore_case = true)]
    access: Option<Access>,
    /// An MCP server that somebody else's crew or project may start; may be repeated
    #[arg(long = "allow-server", value_name = "NAME")]
    servers: Vec<String>,
}

struct Chat<'a> {
    launch: Launch<'a>,
    talk: Talk,
    models: Shelf<'a>,
    servers: Vec<(Server, bool)>,
    project: PathBuf,
    /// The folder of the project's conversations.
    kept: PathBuf,
    access: Option<Access>,
    /// Of the model that was last used.
    context: usize,
    is_over: bool,
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let (project, host) = (place::project_folder(Path::new("."))?, settings.host());
    let kept = Conversation::shelf(&Store::home()?, &project);
    if args.list {
        return kept::list(&kept, &host).map(|()| ExitCode::SUCCESS);
    }
    let name = if args.goes_on { Some(kept::latest(&kept, &host)?) } else { args.name };
    let mut conversation = Conversation::open(&kept, name.as_deref(), &host)?;
    if args.forget {
        return conversation.forget().map(|()| ExitCode::SUCCESS);
    }

    let earlier = Some(&*conversation.crew).filter(|it| !it.is_empty());
    let sheets = crews::find(args.crew.as_deref().or(earlier).unwrap_or(DEFAULT_CREW))?;
    conversation.crew = sheets.address();
    conversation.inputs.extend(args.inputs);
    let crew = Crew::read(&sheets, &conversation.inputs)?;
    crew.notes.iter().for_each(|note| host.notice(note));
    let sitting = Sitting { servers: args.servers, ..Sitting::default() };
    let launch = Launch { sitting: &sitting, settings, is_build: true };
    let servers = launch.servers(&crew, &project, &host)?;
    let talk = Talk::new(crew, conversation, &project, &host)?;
    let mut models = Shelf::new(settings);
    models.stock(&talk.crew, &host)?;
    let access = args.access;
    let mut chat =
        Chat { launch, talk, models, servers, project, kept, access, context: 0, is_over: false };
    chat.model(&host)?;
    drop(host);
    chat.converse()
}

impl Chat<'_> {
    /// No line's failure ends it. A script learns of one from the exit status.
    fn converse(&mut self) -> Result<ExitCode> {
        let agents = self.talk.crew.agents.keys().map(|name| format!("@{name}"));
        let completion = Completion::new(Command::names().into_iter().chain(agents).collect());
        let mut editor = Editor::new(completion, self.kept.join("history"))?;
        let (brake, mut status) = (self.launch.settings.host(), ExitCode::SUCCESS);
        if editor.is_interactive() {
            interrupt::survive_ctrl_c();
            kept::introduce(&self.talk.conversation);
        }
        while !(self.is_over || interrupt::was_signalled()) {
            let prompt = format!("@{} {}%> ", self.talk.conversation.agent, self.percent_used());
            let Some(line) = editor.read(&prompt)? else { break };
            brake.recover();
            if interrupt::was_signalled() {
                break;
            }
            ensure!(
                !ui::stdout_failed(),
                "standard output takes no more, so the remaining lines were not acted on"
            );
            match line.and_then(|line| self.obey(line.trim())) {
                Ok(false) if status == ExitCode::SUCCESS => status = ExitCode::FAILURE,
                Ok(_) => {}
                Err(_) if brake.proceed().is_err() => ui::eprint("stopped\n"),
                Err(error) => status = report(&error),
            }
        }
        self.talk.conversation.keep()?;
        Ok(if editor.is_interactive() { ExitCode::SUCCESS } else { status })
    }

    /// Says whether the line succeeded.
    fn obey(&mut self, mut line: &str) -> Result<bool> {
        if Command::is_meant(line) {
            return self.command(line);
        }
        if let Some(addressed) = line.strip_prefix('@') {
            let (name, words) =
                addressed.split_once(char::is_whitespace).unwrap_or((addressed, ""));
            self.talk.address(name.trim_end_matches([',', ':']))?;
            line = words.trim_start();
        }
        if line.is_empty() { Ok(true) } else { self.say(line) }
    }

    fn say(&mut self, words: &str) -> Result<bool> {
        let host = self.host(Replies::AsTalk);
        let order = Order {
            crew: Some(self.talk.conversation.crew.clone()),
            inputs: self.talk.conversation.inputs.clone(),
            model: self.model(&host)?.name().into(),
            ..self.order(Verb::Change, words.into())
        };
        let folder = Folder::hold(&self.project)?;
        let job = self.launch.job(order, self.talk.requirement()?, folder, self.servers.clone())?;
        self.talk.say(&mut self.models, &job, &host)
    }

    fn order(&self, verb: Verb, requirement: String) -> Order {
        let (folder, home) = (self.project.clone(), self.project.clone());
        Order { verb, requirement, folder, home, access: self.access, ..Order::default() }
    }

    /// That of the agent who is addressed.
    fn model(&mut self, host: &Host) -> Result<&mut dyn ChatModel> {
        let model = self.models.get(self.talk.member().model.as_deref(), host)?;
        self.context = model.context();
        Ok(model)
    }

    fn percent_used(&self) -> usize {
        (100 * self.talk.conversation.tokens).div_ceil(self.context)
    }

    fn host(&self, replies: Replies) -> Host {
        let settings = self.launch.settings;
        settings
            .host_with(Stoppable { terminal: settings.terminal(replies), brake: settings.host() })
    }
}
