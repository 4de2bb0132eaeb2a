//! The examples in a requirement, as checks. One that could mean something else is left to the model.

mod calls;
mod commands;
mod literal;
#[cfg(test)]
mod tests;

pub use self::calls::{Answer, Call, calls, probes};
pub use self::commands::{Command, Expected, commands};
