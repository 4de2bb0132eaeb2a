//! Conversations with a model: messages, the chat template, and reading replies.

mod message;
mod model;

pub use message::{Message, Role, ToolCall, ToolSpec};
pub use model::{ChatModel, ContextOverflow, Reply, Request, Stop};
