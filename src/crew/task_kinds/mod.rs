//! The work of each kind of task, but for a plan and its files, which are [`super::build`]'s.

mod audit;
mod steps;
mod text;
mod without_model;

pub use self::audit::findings;
pub use self::steps::steps;
pub use self::text::text;
pub use self::without_model::{checks, report};

/// Opens every conversation, so that all agents share it in the KV cache.
pub const SYSTEM: &str = "You are an expert on a small team. You are brief and exact.";
