//! The work of each kind of task, but for a plan and its files, which are [`super::build`]'s.

mod audit;
mod program;
mod steps;
mod text;

pub use self::audit::findings;
pub use self::program::{checks, report};
pub use self::steps::steps;
pub use self::text::text;

/// Opens every conversation, so that all agents share it in the cache.
pub const SYSTEM: &str = "You are an expert on a small team. You are brief and exact.";
