//! The model as one turn sees it: the earlier turns come before each request, as many as fit.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use devcrew_common::text::{counted, printable_line};
use devcrew_common::{Event, Host};
use devcrew_engine::chat::{ChatModel, ContextOverflow, Message, Reply, Request};

use super::Conversation;

/// One part in this many of the context is kept free for the reply.
const REPLY_SHARE: usize = 4;

pub struct ModelWithHistory<'a> {
    pub model: &'a mut dyn ChatModel,
    /// Its last turn is the present one.
    pub conversation: &'a mut Conversation,
    /// What there is of a reply that failed.
    pub unfinished: String,
}

impl ModelWithHistory<'_> {
    /// Dropping a turn makes the model read all the others again, so it goes down to half at once.
    fn make_room(&mut self, host: &Host) -> Result<()> {
        let (context, conversation) = (self.model.context(), &*self.conversation);
        let size = |first| self.model.count_messages(&conversation.messages_from(first));
        let (first, present) = (conversation.dropped, conversation.turns.len() - 1);
        if size(first)? <= context - context / REPLY_SHARE {
            return Ok(());
        }
        let tokens = size(present)?;
        ensure!(tokens < context, ContextOverflow { tokens, context });
        let starts: Vec<_> = (first..present).collect();
        let is_too_early = |&start: &usize| size(start).is_ok_and(|size| size > context / 2);
        let first = first + starts.partition_point(is_too_early);
        let dropped = &conversation.turns[conversation.dropped..first];
        if !dropped.is_empty() {
            let list: String = dropped
                .iter()
                .map(|turn| format!("\n  {}", printable_line(&turn.gist())))
                .collect();
            host.notice(format!(
                "the context is full, so the agents no longer see {}:{list}",
                counted(dropped.len(), "early turn")
            ));
        }
        self.conversation.dropped = first;
        Ok(())
    }
}

impl ChatModel for ModelWithHistory<'_> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn context(&self) -> usize {
        self.model.context()
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.model.count_tokens(text)
    }

    fn history(&self) -> Vec<Message> {
        self.conversation.messages_from(self.conversation.dropped)
    }

    fn reply(&mut self, request: &Request, host: &Host) -> Result<Reply> {
        self.conversation.present().messages.clone_from(&request.messages);
        self.make_room(host)?;
        self.conversation.keep()?;

        let written = Arc::new(Mutex::new(request.assistant_prefill.clone()));
        let (copy, outer) = (written.clone(), host.clone());
        let listening = host.with_observer(move |event: &Event| {
            if let Event::Text { text } = event {
                copy.lock().expect("no holder panics").push_str(text);
            }
            outer.emit(event.clone());
        });
        let messages = self.conversation.messages_from(self.conversation.dropped);
        let reply = self.model.reply(&Request { messages, ..request.clone() }, &listening);
        match &reply {
            Ok(Reply { usage, .. }) => {
                self.conversation.tokens = usage.prompt_tokens + usage.generated_tokens;
            }
            Err(_) => self.unfinished.clone_from(&written.lock().expect("no holder panics")),
        }
        reply
    }
}
