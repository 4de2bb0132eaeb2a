//! Conversations with a model: messages, the chat template, and reading replies.

pub mod code_blocks;
pub mod fence;
mod message;
mod model;
pub mod scripted;
mod template;
pub mod tool_calls;

pub use message::{Message, Role, ToolCall, ToolSpec};
pub use model::{
    ChatModel, ContextOverflow, LikelierEdit, Reply, Request, StopReason, SurprisalQuery,
    total_usage,
};
pub use template::{CHATML, ChatTemplate, PromptPiece};
