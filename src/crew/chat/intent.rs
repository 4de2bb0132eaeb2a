//! What a message asks for, as the model reads it under a grammar. Left to itself, a small model
//! describes a call in place of making it.

use anyhow::Result;
use devcrew_engine::chat::{ChatModel, Message, Request};
use devcrew_sandbox::abridge;

use crate::change::literal;
use crate::crew::definition::SYSTEM;
use crate::crew::definition::{AgentConfig, Crew, SEND_MESSAGE};
use crate::event::Host;
use crate::tools::{COMMAND_EXECUTOR, FILE_WRITER, RUN_TESTS};

/// What is asked stands at the start or the end of a long message.
const MAX_READ_CHARS: usize = 1_200;
const MAX_REPLY_TOKENS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Intent {
    /// The agent answers, with whatever tools it likes.
    #[default]
    Talk,
    /// The project's code is to change, which is for `change`.
    Edit,
    /// The agent's first reply must call this tool.
    Use(&'static str),
    /// The agent of that name is to do it.
    HandTo(String),
}

impl Intent {
    /// Only what `member` has the tools for is on offer.
    pub fn of(
        message: &str,
        crew: &Crew,
        member: &AgentConfig,
        model: &mut dyn ChatModel,
        host: &Host,
    ) -> Result<Self> {
        let mut options = vec![
            (
                Self::Talk,
                "answer".to_owned(),
                "a question, talk, or a wish to have something explained, shown or found"
                    .to_owned(),
            ),
            (
                Self::Edit,
                "edit".into(),
                "an order to change, fix or add to the project's code".into(),
            ),
            (
                Self::Use(FILE_WRITER),
                "write".into(),
                "an order to create a new file, or to write a document".into(),
            ),
            (Self::Use(RUN_TESTS), "test".into(), "an order to run the project's tests".into()),
            (
                Self::Use(COMMAND_EXECUTOR),
                "shell".into(),
                "an order to execute a command or a program".into(),
            ),
        ];
        let others = crew.agents.iter().filter(|(_, it)| !std::ptr::eq(*it, member));
        let named =
            others.filter(|(name, _)| message.to_lowercase().contains(&name.to_lowercase()));
        options.extend(named.map(|(name, _)| {
            (
                Self::HandTo(name.clone()),
                format!("ask {name}"),
                format!("an order to have the {name} do something"),
            )
        }));
        options.retain(|(intent, ..)| {
            intent.tool().is_none_or(|tool| member.tools.iter().any(|it| it == tool))
        });
        if options.len() == 1 {
            return Ok(Self::Talk);
        }
        let kinds: String =
            options.iter().map(|(_, word, meaning)| format!("\n- {word}: {meaning}")).collect();
        let words: Vec<_> =
            options.iter().map(|(_, word, _)| literal(&format!(" {word}"))).collect();
        // The message comes last, so that the KV cache keeps the rest.
        let question = format!(
            "A user writes to a coding assistant. Which kind of message is it?{kinds}\n\nThe message:\n{}",
            abridge(message, MAX_READ_CHARS)
        );
        let request = Request {
            messages: vec![Message::system(SYSTEM), Message::user(question)],
            assistant_prefill: "Kind:".into(),
            grammar: Some(format!("start: {}", words.join(" | "))),
            // With no bound, the engine would give up the KV cache of the conversation.
            max_tokens: Some(MAX_REPLY_TOKENS),
            temperature: Some(0.0),
            ..Request::default()
        };
        let reply = model.reply(&request, &host.muted())?.text;
        Ok(options
            .into_iter()
            .find(|(_, word, _)| word == reply.trim())
            .map(|it| it.0)
            .unwrap_or_default())
    }

    /// The tool that it takes.
    pub fn tool(&self) -> Option<&'static str> {
        match self {
            Self::Talk => None,
            Self::Edit => Some(FILE_WRITER),
            Self::Use(tool) => Some(tool),
            Self::HandTo(_) => Some(SEND_MESSAGE),
        }
    }
}
