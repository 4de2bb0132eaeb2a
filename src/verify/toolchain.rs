//! Whether a language's tools work where the crew's commands run.

use anyhow::Result;

use super::Language;
use crate::event::Host;
use crate::workspace::{Ending, Sandbox};

/// As a shell ends when it cannot find a program.
pub const NOT_FOUND: Ending = Ending::Exited(127);

/// What is wrong and what to do about it, if anything is known to be.
pub fn toolchain_fault(
    language: &Language,
    sandbox: &Sandbox,
    host: &Host,
) -> Result<Option<String>> {
    let Language { probe, install, name, .. } = language;
    Ok(match sandbox.run(probe, host)?.ending {
        Ending::Exited(0) | Ending::NotRun(_) => None,
        NOT_FOUND => Some(format!("the {name} toolchain was not found; install {install}")),
        ending => Some(format!(
            "`{probe}` {ending}; install {install}, or see why with `devcrew-local sandbox`"
        )),
    })
}
