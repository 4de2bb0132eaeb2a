//! Whether a language's tools work where the crew's commands run.

use anyhow::Result;
use devcrew_sandbox::{Sandbox, Termination, abridge};

use super::Language;
use crate::event::Host;

/// As a shell ends when it cannot find a program.
pub const NOT_FOUND: Termination = Termination::Exited(127);

/// What is wrong and what to do about it, if anything is known to be.
pub fn toolchain_fault(
    language: &Language,
    sandbox: &Sandbox,
    host: &Host,
) -> Result<Option<String>> {
    let Language { probe, install, name, .. } = language;
    let ran = sandbox.run(probe, host)?;
    Ok(match &ran.ending {
        Termination::Exited(0) | Termination::NotRun(_) => None,
        &NOT_FOUND => Some(format!("the {name} toolchain was not found; install {install}")),
        ending => {
            let output = ran.text();
            let said = abridge(&output.split_whitespace().collect::<Vec<_>>().join(" "), 400);
            Some(format!(
                "a trial of the {name} toolchain {ending}; correct that, or install {install}: {said}"
            ))
        }
    })
}
