//! `chat`: a conversation with a crew, whose models stay loaded.

mod saved_chats;
mod slash_commands;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use devcrew_engine::chat::ChatModel;
use devcrew_hub::ModelStore;

use self::slash_commands::SlashCommand;
use super::launch::{LaunchArgs, Launcher};
use super::model_pool::ModelPool;
use super::{Settings, crew_verbs, crews, interrupt, report, target_folder};
use crate::crew::{
    Conversation, Crew, CrewChat, Intent, LockedFolder, ModelProvider, RunMode, RunSpec,
};
use crate::event::Host;
use crate::tools::PermissionMode;
use crate::tools::mcp::McpServer;
use crate::ui::{
    InterruptibleTerminal, LineEditor, ReplyDestination, TabCompleter, {self},
};

pub const DEFAULT_CREW: &str = "chat";

#[derive(clap::Args)]
pub struct ChatArgs {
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
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = crew_verbs::input)]
    inputs: Vec<(String, String)>,
    /// What agents may do unasked, at most [default: ask]
    #[arg(long, value_enum, ignore_case = true)]
    access: Option<PermissionMode>,
    /// An MCP server that somebody else's crew or project may start; may be repeated
    #[arg(long = "allow-server", value_name = "NAME")]
    servers: Vec<String>,
}

struct ChatSession<'a> {
    launch: Launcher<'a>,
    crew_chat: CrewChat,
    models: ModelPool<'a>,
    servers: Vec<(McpServer, bool)>,
    project: PathBuf,
    /// The folder of the project's conversations.
    stored: PathBuf,
    access: Option<PermissionMode>,
    /// Of the model that was last used.
    context: usize,
    is_over: bool,
}

pub fn run(args: ChatArgs, settings: &Settings) -> Result<ExitCode> {
    let (project, host) = (target_folder::project_folder(Path::new("."))?, settings.host());
    let stored = Conversation::folder_for(&ModelStore::home()?, &project);
    if args.list {
        return saved_chats::list(&stored, &host).map(|()| ExitCode::SUCCESS);
    }
    let name = if args.goes_on { Some(saved_chats::latest(&stored, &host)?) } else { args.name };
    let mut conversation = Conversation::open(&stored, name.as_deref(), &host)?;
    if args.forget {
        return conversation.forget().map(|()| ExitCode::SUCCESS);
    }

    let earlier = Some(&*conversation.crew).filter(|it| !it.is_empty());
    let crew_files = crews::find(args.crew.as_deref().or(earlier).unwrap_or(DEFAULT_CREW))?;
    conversation.crew = crew_files.address();
    conversation.inputs.extend(args.inputs);
    let crew = Crew::read(&crew_files, &conversation.inputs)?;
    crew.notes.iter().for_each(|note| host.notice(note));
    let launch_args = LaunchArgs { servers: args.servers, ..LaunchArgs::default() };
    let launch = Launcher { launch_args: &launch_args, settings, is_build: true };
    let servers = launch.servers(&crew, &project, &host)?;
    let crew_chat = CrewChat::new(crew, conversation, &project, &host)?;
    let mut models = ModelPool::new(settings);
    models.resolve(&crew_chat.crew, &host)?;
    let access = args.access;
    let mut chat = ChatSession {
        launch,
        crew_chat,
        models,
        servers,
        project,
        stored,
        access,
        context: 0,
        is_over: false,
    };
    chat.model(&host)?;
    drop(host);
    chat.converse()
}

impl ChatSession<'_> {
    /// No line's failure ends it. A script learns of one from the exit status.
    fn converse(&mut self) -> Result<ExitCode> {
        let agents = self.crew_chat.crew.agents.keys().map(|name| format!("@{name}"));
        let completion =
            TabCompleter::new(SlashCommand::names().into_iter().chain(agents).collect());
        let mut editor = LineEditor::new(completion, self.stored.join("history"))?;
        let (brake, mut status) = (self.launch.settings.host(), ExitCode::SUCCESS);
        if editor.is_interactive() {
            interrupt::survive_ctrl_c();
            saved_chats::introduce(&self.crew_chat.conversation);
        }
        while !(self.is_over || interrupt::was_signalled()) {
            let prompt =
                format!("@{} {}%> ", self.crew_chat.conversation.agent, self.percent_used());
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
                Err(_) if brake.check_cancelled().is_err() => ui::eprint("stopped\n"),
                Err(error) => status = report(&error),
            }
        }
        self.crew_chat.conversation.keep()?;
        Ok(if editor.is_interactive() { ExitCode::SUCCESS } else { status })
    }

    /// Says whether the line succeeded.
    fn obey(&mut self, mut line: &str) -> Result<bool> {
        if SlashCommand::is_meant(line) {
            return self.command(line);
        }
        if let Some(addressed) = line.strip_prefix('@') {
            let (name, words) =
                addressed.split_once(char::is_whitespace).unwrap_or((addressed, ""));
            self.crew_chat.address(name.trim_end_matches([',', ':']))?;
            line = words.trim_start();
        }
        if line.is_empty() { Ok(true) } else { self.say(line) }
    }

    fn say(&mut self, words: &str) -> Result<bool> {
        let host = self.host(ReplyDestination::AsTalk);
        let CrewChat { crew, conversation, .. } = &self.crew_chat;
        let member = self.crew_chat.member();
        let intent = Intent::of(
            words,
            crew,
            member,
            self.models.get(member.model.as_deref(), &host)?,
            &host,
        )?;
        let spec = self.spec(RunMode::Change, words.into());
        if intent == Intent::Edit {
            return self.work(RunSpec { handed: conversation.recap(), ..spec }, words);
        }
        let (crew, inputs) = (Some(conversation.crew.clone()), conversation.inputs.clone());
        let spec = RunSpec { crew, inputs, model: self.model(&host)?.name().into(), ..spec };
        let folder = LockedFolder::hold(&self.project)?;
        let job = self.launch.job(spec, self.crew_chat.language, folder, self.servers.clone())?;
        self.crew_chat.say(&mut self.models, &job, &intent, &host)
    }

    fn spec(&self, verb: RunMode, requirement: String) -> RunSpec {
        let (folder, home) = (self.project.clone(), self.project.clone());
        let paths = self.crew_chat.conversation.added.clone();
        RunSpec {
            verb,
            requirement,
            paths,
            folder,
            home,
            access: self.access,
            ..RunSpec::default()
        }
    }

    /// That of the agent who is addressed.
    fn model(&mut self, host: &Host) -> Result<&mut dyn ChatModel> {
        let model = self.models.get(self.crew_chat.member().model.as_deref(), host)?;
        self.context = model.context();
        Ok(model)
    }

    fn percent_used(&self) -> usize {
        (100 * self.crew_chat.conversation.tokens).div_ceil(self.context)
    }

    fn host(&self, replies: ReplyDestination) -> Host {
        let settings = self.launch.settings;
        settings.host_with(InterruptibleTerminal {
            terminal: settings.terminal(replies),
            brake: settings.host(),
        })
    }
}
