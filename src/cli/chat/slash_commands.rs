//! The lines that start with `/`. Those that are also verbs run the verb's own code.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, Parser};
use devcrew_common::text::{counted, printable, printable_line};
use devcrew_sandbox::Project;

use super::{ChatSession, saved_chats};
use crate::cli::launch::CrewChain;
use crate::cli::target_folder::{TargetFolder, paths_in_project};
use crate::cli::{review, runs};
use crate::crew::{Conversation, RunMode, RunSpec, StoredRun};
use crate::event::{Event, Host};
use crate::outcome::Outcome;
use crate::review::{FixRequest, learn_secrets};
use crate::secrets::SecretMasker;
use crate::tools::git::Repository;
use crate::ui::{
    ReplyDestination, {self},
};

const HELP: &str = "\
Type a message for the agent in the prompt, or start it with @NAME for another.
Tab completes, \\ before Enter adds a line, Ctrl-C stops a reply, and Ctrl-D leaves.
";

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_subcommand = true)]
pub enum SlashCommand {
    /// Plan, write, test and review a new project, in output/
    #[command(name = "/build")]
    Build { requirement: String },
    /// Plan and test a change to this project, and show its diff
    #[command(name = "/change")]
    Change { request: String },
    /// Review files, or this folder, with the options of `review`
    #[command(name = "/review")]
    Review(review::ReviewArgs),
    /// Point the agents at files; with none, list those pointed at
    #[command(name = "/add")]
    Add { paths: Vec<PathBuf> },
    /// Stop pointing at those files, or at any
    #[command(name = "/drop")]
    Drop { paths: Vec<PathBuf> },
    /// Show what has changed since the last git commit
    #[command(name = "/diff")]
    Diff,
    /// Commit that
    #[command(name = "/commit")]
    Commit { message: String },
    /// Restore the files of the latest turn, build or change that wrote any
    #[command(name = "/undo")]
    Undo(runs::UndoArgs),
    /// List the agents and their tools
    #[command(name = "/agents")]
    Agents,
    /// Say how full the context is
    #[command(name = "/context")]
    Context,
    /// List the conversations in this folder
    #[command(name = "/chats")]
    Chats,
    /// Go on with another conversation, or start one
    #[command(name = "/open", alias = "/new")]
    Open { name: Option<String> },
    /// Rename this conversation
    #[command(name = "/name")]
    Name { name: String },
    /// List these commands
    #[command(name = "/help")]
    Help,
    /// Leave; the conversation is kept
    #[command(name = "/quit", alias = "/exit")]
    Quit,
}

impl SlashCommand {
    pub fn names() -> Vec<String> {
        Self::command().get_subcommands().map(|it| it.get_name().into()).collect()
    }

    /// A message may start with a path, such as /etc/hosts, or with a comment.
    pub fn is_meant(line: &str) -> bool {
        let word = line.split_whitespace().next().and_then(|it| it.strip_prefix('/'));
        word.is_some_and(|word| !word.contains(['/', '*']))
    }

    /// `None` if it only asked for help, which has been given.
    fn read(line: &str) -> Result<Option<Self>> {
        let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (name, rest) = (name.to_lowercase(), rest.trim());
        let is_known = Self::command().find_subcommand(&name).is_some();
        ensure!(is_known, "there is no command {name}; /help lists them");
        let words = match (&*name, rest) {
            ("/build" | "/change", "") => {
                bail!("say what you want, as in: {name} a --version flag")
            }
            ("/commit", "") => bail!("give a message, as in: /commit Add a --version flag"),
            // Prose, where a quote is only an apostrophe.
            ("/build" | "/change" | "/commit", _) if rest != "--help" => {
                vec!["--".into(), rest.into()]
            }
            ("/review", "") => vec![".".into()],
            _ => shlex::split(&rest.replace(std::path::MAIN_SEPARATOR, "/"))
                .context("a quote is not closed; close it, or put \\ before it")?,
        };
        match Self::try_parse_from([name].into_iter().chain(words)) {
            Ok(command) => Ok(Some(command)),
            Err(error) if error.use_stderr() => {
                bail!("{}", error.to_string().trim_start_matches("error: ").trim_end())
            }
            Err(help) => {
                ui::print(&help.to_string());
                Ok(None)
            }
        }
    }

    fn help() -> String {
        let row = |it: &clap::Command| {
            let value = it.get_positionals().next().map(|it| it.get_id().as_str().to_uppercase());
            let usage = format!("{} {}", it.get_name(), value.unwrap_or_default());
            format!("  {usage:20}{}\n", it.get_about().unwrap_or_default())
        };
        HELP.to_owned() + &Self::command().get_subcommands().map(row).collect::<String>()
    }
}

impl ChatSession<'_> {
    /// Says whether it succeeded, as do the next two.
    pub(super) fn command(&mut self, line: &str) -> Result<bool> {
        let Some(command) = SlashCommand::read(line)? else { return Ok(true) };
        let host = self.host(ReplyDestination::AsProgress);
        match command {
            SlashCommand::Build { requirement } => {
                return self.work(self.spec(RunMode::Build, requirement), line);
            }
            SlashCommand::Change { request } => {
                return self.work(self.spec(RunMode::Change, request), line);
            }
            SlashCommand::Add { paths } => self.point_at(&paths, true)?,
            SlashCommand::Drop { paths } => self.point_at(&paths, false)?,
            SlashCommand::Diff => self.commit(None, &host)?,
            SlashCommand::Commit { message } => self.commit(Some(&message), &host)?,
            SlashCommand::Review(args) => return self.review(&args, line),
            SlashCommand::Undo(args) => self.undo(&args, line)?,
            SlashCommand::Agents => ui::print(&self.agents()),
            SlashCommand::Context => ui::print(&self.meter()),
            SlashCommand::Chats => saved_chats::list(&self.stored, &host)?,
            SlashCommand::Open { name } => self.open(name.as_deref())?,
            SlashCommand::Name { name } => self.crew_chat.conversation.rename(&name, &host)?,
            SlashCommand::Help => ui::print(&SlashCommand::help()),
            SlashCommand::Quit => self.is_over = true,
        }
        Ok(true)
    }

    fn point_at(&mut self, paths: &[PathBuf], is_added: bool) -> Result<()> {
        let added = &mut self.crew_chat.conversation.added;
        // One that has been deleted can still be dropped.
        added.retain(|it| self.project.join(it).exists() && (is_added || !paths.is_empty()));
        let paths = paths_in_project(paths, &self.project)?;
        added.retain(|it| !paths.contains(it));
        added.extend(paths.into_iter().filter(|_| is_added));
        let list = if added.is_empty() { "no file".into() } else { added.join(", ") };
        ui::print(&(printable_line(&format!("The agents are pointed at {list}.")) + "\n"));
        self.crew_chat.conversation.keep()
    }

    /// Shows what has changed since the last commit, and with a `message` commits it.
    fn commit(&self, message: Option<&str>, host: &Host) -> Result<()> {
        let repository =
            Repository { folder: &self.project, project: &Project::survey(&self.project, host)? };
        let masker = SecretMasker::default();
        learn_secrets(&self.project, &masker, host)?;
        let patch = repository.diff(host)?;
        masker.learn(None, &patch);
        match message {
            Some(message) => ui::print(&printable(&repository.commit(message, host)?)),
            None if patch.is_empty() => ui::print("Nothing has changed.\n"),
            None => masker.in_front_of(host).emit(Event::Diff { patch }),
        }
        Ok(())
    }

    pub(super) fn work(&mut self, spec: RunSpec, line: &str) -> Result<bool> {
        let verb = spec.verb;
        let place = match verb {
            RunMode::Build => TargetFolder::New(None),
            RunMode::Change => TargetFolder::Project(&self.project),
        };
        let (chain, host) = (CrewChain::read(spec)?, self.host(ReplyDestination::AsProgress));
        self.models.start_over(&host);
        let outcome = self.launch.work_with(chain, place, &mut self.models, host.clone());
        self.models.start_over(&host);
        self.models.resolve(&self.crew_chat.crew, &host)?;
        let outcome = outcome?;
        self.crew_chat.conversation.note(line, &recount(&outcome, verb))?;
        Ok(outcome.is_success())
    }

    fn review(&mut self, args: &review::ReviewArgs, line: &str) -> Result<bool> {
        ensure!(
            args.paths.iter().all(|it| it != "-"),
            "the chat is reading standard input; name a file"
        );
        let (settings, host) = (self.launch.settings, self.host(ReplyDestination::AsProgress));
        let report = review::review(args, settings, Some(self.model(&host)?), &host)?;
        drop(host);
        self.crew_chat.conversation.note(line, &report.markdown())?;
        let status = review::conclude(args, &report, settings, |FixRequest { text, fixes }| {
            self.work(RunSpec { fixes, ..self.spec(RunMode::Change, text) }, line)
        })?;
        Ok(status == ExitCode::SUCCESS)
    }

    fn undo(&mut self, args: &runs::UndoArgs, line: &str) -> Result<()> {
        let (settings, conversation) = (self.launch.settings, &mut self.crew_chat.conversation);
        let run = match runs::find(args.id.as_deref(), "undo", StoredRun::can_be_undone, settings) {
            found if args.id.is_some() => found?,
            Ok(run) if run.started >= conversation.started => run,
            _ => bail!(
                "nothing is left to undo since this conversation began; for an earlier run, give /undo its id from `devcrew-local runs`"
            ),
        };
        let is_gone = |path: &str| !self.project.join(path).exists();
        let mut deleted = conversation.seen.clone();
        deleted.retain(|path, _| is_gone(path));
        let summary = runs::take_back(&run, args.force, settings)?;
        // The agents are told what this removed, so they may write it again.
        conversation.seen.retain(|path, _| !is_gone(path) || deleted.contains_key(path));
        conversation.note(line, &summary)
    }

    /// The crew stays, since its servers have been consented to and its models are loaded.
    fn open(&mut self, name: Option<&str>) -> Result<()> {
        let present = &mut self.crew_chat.conversation;
        if name.is_none_or(|name| name.to_lowercase() != present.name) {
            present.keep()?;
            let mut next = Conversation::open(&self.stored, name, &self.launch.settings.host())?;
            ensure!(
                next.crew.is_empty()
                    || (&next.crew, &next.inputs) == (&present.crew, &present.inputs),
                "{0} has another crew or other inputs; leave, and run `devcrew-local chat {0}`",
                next.name
            );
            (next.crew, next.inputs) = (present.crew.clone(), present.inputs.clone());
            self.crew_chat.take_up(next)?;
        }
        saved_chats::introduce(&self.crew_chat.conversation);
        Ok(())
    }

    fn agents(&self) -> String {
        let rows = self.crew_chat.crew.agents.iter().map(|(name, member)| {
            let tools = [&member.tools[..], &member.mcps].concat().join(", ");
            let tools = if tools.is_empty() { "no tools" } else { &tools };
            printable_line(&format!("@{name} ({}): {tools}", member.role)) + "\n"
        });
        rows.collect()
    }

    fn meter(&self) -> String {
        let Conversation { name, turns, dropped, tokens, .. } = &self.crew_chat.conversation;
        let text = format!(
            "{name} takes {tokens} of {} tokens ({}%). The agents see {} of its {}.\n",
            self.context,
            self.percent_used(),
            turns.len().saturating_sub(*dropped),
            counted(turns.len(), "turn"),
        );
        printable(&text).into()
    }
}

/// What the agents are told of a build or a change.
fn recount(outcome: &Outcome, verb: RunMode) -> String {
    let folder =
        if verb == RunMode::Build { format!("{}/", outcome.folder) } else { String::new() };
    let files: Vec<_> = outcome.files.iter().map(|path| format!("{folder}{path}")).collect();
    let reason = outcome.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
    let fate = if outcome.applied == Some(false) { "Not applied" } else { "Written" };
    format!("The verdict is {}{reason}. {fate}: {}", outcome.verdict, files.join(", "))
}
