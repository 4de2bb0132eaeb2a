//! A conversation, kept after every step in a record of its own.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{
    File, {self},
};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use devcrew_engine::chat::Message;
use devcrew_sandbox::{ProjectDir, abridge};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::turn_record::{ChatTurn, gist};
use crate::crew::definition::SYSTEM;
use crate::crew::stored_runs::{folders, read_all};
use crate::crew::{CrewInputs, RunRecord};
use crate::event::Host;

const FIELD: &str = "conversation";
const RECAP_TURNS: usize = 2;
const RECAP_CHARS: usize = 1_000;
const MAX_NAME_CHARS: usize = 40;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub name: String,
    /// As [`crate::crew::CrewFiles::find`] takes it.
    pub crew: String,
    pub inputs: CrewInputs,
    /// Who a message with no `@` goes to.
    pub agent: String,
    /// Unix time.
    pub started: i64,
    pub updated_ms: i64,
    pub turns: Vec<ChatTurn>,
    /// How many of the first turns the model no longer sees.
    pub dropped: usize,
    /// What the context held after the latest reply.
    pub tokens: usize,
    /// Each file as the agents last saw it, so that none is rewritten over a later edit.
    pub seen: HashMap<String, String>,
    /// The files that the user has pointed at with `/add`.
    pub added: Vec<String>,
    /// The folder of the project's conversations.
    #[serde(skip)]
    folder: PathBuf,
    /// There is none until something has been said.
    #[serde(skip)]
    record: Option<RunRecord>,
    #[serde(skip)]
    lock: Option<File>,
}

/// What a list needs of a conversation.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConversationHeader {
    pub name: String,
    pub updated_ms: i64,
    turns: Vec<TurnHeader>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TurnHeader {
    words: String,
}

impl ConversationHeader {
    fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
            conversation: Option<ConversationHeader>,
        }
        let listed =
            RunRecord::skim(path, |head: &Head| head.version)?.and_then(|it| it.conversation);
        Ok(listed.map(|listed| Self { path: path.into(), ..listed }))
    }

    pub fn turns(&self) -> usize {
        self.turns.len()
    }

    /// How it starts.
    pub fn gist(&self) -> String {
        self.turns.first().map(|it| gist(&it.words)).unwrap_or_default()
    }

    /// It is read only once it is held, for another chat may be adding its last turn.
    fn take(self) -> Result<Conversation> {
        let advice = || format!("{} is open in another chat; leave that one first", self.name);
        let lock = Some(ProjectDir::open(&self.path)?.lock()?.with_context(advice)?);
        let gone = || format!("{} has just been forgotten", self.name);
        let record = RunRecord::open(&self.path)?.with_context(gone)?;
        let (stored, folder) =
            (record.get(FIELD)?.with_context(gone)?, self.path.with_file_name(""));
        Ok(Conversation { folder, record: Some(record), lock, ..stored })
    }
}

impl Conversation {
    /// Where the conversations on `project`, which is absolute, are kept.
    pub fn folder_for(home: &Path, project: &Path) -> PathBuf {
        home.join("chats").join(devcrew_common::digest::folder_key(project))
    }

    /// The latest first. One that cannot be read is named and passed over.
    pub fn all(folder: &Path, host: &Host) -> Vec<ConversationHeader> {
        let mut all = read_all(&folders(folder), ConversationHeader::read, host);
        all.sort_by_key(|it| Reverse(it.updated_ms));
        all
    }

    /// Takes the one of that `name`, or starts one, which with no name gets a number.
    pub fn open(folder: &Path, name: Option<&str>, host: &Host) -> Result<Self> {
        let all = Self::all(folder, host);
        let mut numbered = (all.len() + 1..).map(|number| format!("chat-{number}"));
        let name = match name {
            Some(name) => checked(name)?,
            None => numbered.find(|name| all.iter().all(|it| it.name != *name)).unwrap_or_default(),
        };
        match all.into_iter().find(|it| it.name == name) {
            Some(stored) => stored.take(),
            None => Ok(Self {
                name,
                started: Timestamp::now().as_second(),
                folder: folder.into(),
                ..Self::default()
            }),
        }
    }

    pub fn rename(&mut self, name: &str, host: &Host) -> Result<()> {
        let name = checked(name)?;
        let is_free =
            name == self.name || Self::all(&self.folder, host).iter().all(|it| it.name != name);
        ensure!(is_free, "there is a conversation {name} already; choose another name");
        self.name = name;
        self.keep()
    }

    /// Removes it for good.
    pub fn forget(self) -> Result<()> {
        let missing =
            format!("there is no conversation {} here; `chat --list` lists them", self.name);
        let path = self.record.context(missing)?.path().to_owned();
        fs::remove_dir_all(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    /// Tells the agents what came of one of the user's commands.
    pub fn note(&mut self, command: &str, result: &str) -> Result<()> {
        self.turns.push(ChatTurn::of_command(command, result));
        self.keep()
    }

    /// What was last said, for a change that may refer to it.
    pub fn recap(&self) -> String {
        let turns = &self.turns[self.turns.len().saturating_sub(RECAP_TURNS)..];
        let said = |turn: &ChatTurn| {
            let answer = turn.messages.last().map_or("", |it| &it.content);
            format!(
                "User: {}\nAssistant: {}\n",
                abridge(&turn.words, RECAP_CHARS),
                abridge(answer, RECAP_CHARS)
            )
        };
        turns.iter().map(said).collect()
    }

    pub(super) fn present(&mut self) -> &mut ChatTurn {
        self.turns.last_mut().expect("a turn has begun")
    }

    pub fn keep(&mut self) -> Result<()> {
        if self.record.is_none() && !self.turns.is_empty() {
            // Another chat may have begun under the same name.
            let others = Self::all(&self.folder, &Host::silent());
            let numbered = (2..).map(|number| format!("{}-{number}", self.name));
            let mut names = [self.name.clone()].into_iter().chain(numbered);
            self.name =
                names.find(|name| others.iter().all(|it| it.name != *name)).unwrap_or_default();
            let record = RunRecord::start(&self.folder, "chat")?;
            (self.lock, self.record) = (record.lock()?, Some(record));
        }
        self.updated_ms = Timestamp::now().as_millisecond();
        let fields = json!({FIELD: self});
        let stored = self.record.as_mut().map_or(Ok(()), |record| record.update(fields));
        stored
            .context("cannot save the conversation; make room, or start another if it is too long")
    }

    /// What the model sees if it starts at the turn `first`. Each agent's tools are explained once,
    /// and a later turn never changes an earlier one, so the KV cache holds all but the newest.
    pub fn messages_from(&self, first: usize) -> Vec<Message> {
        let (mut messages, mut persona, mut taught) =
            (vec![Message::system(SYSTEM)], "", Vec::new());
        for turn in &self.turns[first.min(self.turns.len())..] {
            let mut briefing = String::new();
            if !turn.persona.is_empty() && turn.persona != persona {
                (briefing, persona) = (format!("{}\n\n", turn.persona), &turn.persona);
            }
            if !taught.contains(&&turn.teaching) {
                briefing += &turn.teaching;
                taught.push(&turn.teaching);
            }
            for message in &turn.messages {
                let content = std::mem::take(&mut briefing) + &message.content;
                messages.push(Message::new(message.role, content));
            }
        }
        messages
    }
}

fn checked(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    ensure!(
        is_plain && !name.starts_with('-') && (1..=MAX_NAME_CHARS).contains(&name.chars().count()),
        "a conversation's name is one word of up to {MAX_NAME_CHARS} letters, digits and dashes, such as login-bug"
    );
    Ok(name.to_lowercase())
}
