//! The examples in a requirement, as checks. One that could mean something else is listed as not checked.

mod calls;
mod commands;
mod literal;
#[cfg(test)]
mod tests;
mod typography;
mod unchecked;

pub use self::calls::{CallExample, ExpectedResult, calls, probes};
pub use self::commands::{CommandExample, ExpectedOutput, all_commands, commands};
pub use self::typography::plain;
pub use self::unchecked::{unchecked, unread};
