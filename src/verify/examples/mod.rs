//! The examples in a requirement, as checks. One that could mean something else is listed as not checked.

mod calls;
mod commands;
mod literal;
#[cfg(test)]
mod tests;
mod typography;
mod unread;

pub use self::calls::{Answer, Call, calls, probes};
pub use self::commands::{Command, Expected, all_commands, commands};
pub use self::typography::plain;
pub use self::unread::{unchecked, unread};
