//! The one conversation that the agents share. It only grows while it fits, because the model
//! computes nothing twice of a prompt that continues the last one.

use anyhow::Result;

use crate::chat::{ChatModel, Message};

pub struct Conversation {
    messages: Vec<Message>,
    /// How many messages hold the requirement and the plan, which are never dropped.
    pinned: usize,
    /// Where the last turn starts.
    last_turn: usize,
}

impl Conversation {
    pub fn new(pinned: Vec<Message>) -> Self {
        Self { pinned: pinned.len(), last_turn: pinned.len(), messages: pinned }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Takes on `messages`, which are its own and one more turn.
    pub fn grow_to(&mut self, messages: Vec<Message>) {
        self.last_turn = std::mem::replace(&mut self.messages, messages).len();
    }

    /// Forgets the last turn, so that the model sees the files as they are, and does not copy a
    /// bad answer.
    pub fn take_back(&mut self) {
        self.messages.truncate(self.last_turn);
    }

    pub fn pinned(&self) -> &[Message] {
        &self.messages[..self.pinned]
    }

    /// Whether `tokens` more would fit.
    pub fn has_room(&self, model: &dyn ChatModel, tokens: usize) -> Result<bool> {
        Ok(model.count_messages(&self.messages)? + tokens <= model.context())
    }

    /// Starts again from the pinned messages, and adds those of the `exchanges` that leave room
    /// for `tokens` more, the last ones by preference. Says of each whether it was added.
    pub fn rebuild(
        &mut self,
        model: &dyn ChatModel,
        exchanges: Vec<[Message; 2]>,
        tokens: usize,
    ) -> Result<Vec<bool>> {
        self.messages.truncate(self.pinned);
        let mut room =
            model.context().saturating_sub(model.count_messages(&self.messages)? + tokens);
        let mut added = vec![false; exchanges.len()];
        for (exchange, added) in exchanges.into_iter().zip(&mut added).rev() {
            if let Some(left) = room.checked_sub(model.count_messages(&exchange)?) {
                (room, *added) = (left, true);
                self.messages.splice(self.pinned..self.pinned, exchange);
            }
        }
        Ok(added)
    }

    /// `prompt`, led by the agent's `persona` unless an earlier turn has that.
    pub fn addressed(&self, persona: &str, prompt: &str) -> String {
        let mut turns = self.messages[self.pinned..].iter();
        if turns.any(|message| message.content.contains(persona)) {
            prompt.into()
        } else {
            format!("{persona}\n{prompt}")
        }
    }
}
