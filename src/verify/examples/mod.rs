//! The examples in a requirement, as checks. One that could mean something else is left to the model.

mod calls;
mod commands;
mod literal;
#[cfg(test)]
mod tests;

use regex::Regex;

pub use self::calls::{Answer, Call, calls, probes};
pub use self::commands::{Command, Expected, commands};

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("our own patterns are valid")
}
