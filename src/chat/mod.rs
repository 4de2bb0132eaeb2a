//! Conversations with a model: messages, the chat template, and reading replies.

pub mod blocks;
pub mod calls;
pub mod fence;
mod message;
mod model;
#[cfg(any(test, fuzzing))]
pub mod scripted;
#[cfg(test)]
pub mod seeded;
mod template;

pub use message::{Message, Role, ToolCall, ToolSpec};
pub use model::{
    ChatModel, ContextOverflow, Proofreading, Reply, Request, Slip, Stop, total_usage,
};
pub use template::{CHATML, Piece, Template};
