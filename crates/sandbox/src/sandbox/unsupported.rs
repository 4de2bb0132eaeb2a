//! A system on which we cannot sandbox a command, such as Windows.

use std::fmt;

use anyhow::Result;

use super::grants::Network;
use super::{Invocation, Supervisor, unsandboxed};

#[derive(Clone, Copy, Debug)]
pub enum NoBackend {
    /// Unit tests run their own commands unasked, or no check or crew could be tested here.
    Waived,
}

impl fmt::Display for NoBackend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("none")
    }
}

pub fn support() -> (Result<NoBackend, String>, Network) {
    #[cfg(test)]
    let backend = Ok(NoBackend::Waived);
    #[cfg(not(test))]
    let backend = Err("that needs Linux or macOS".into());
    (backend, Network::Refused)
}

pub fn spawn(invocation: &Invocation, _: NoBackend) -> Result<Box<dyn Supervisor>> {
    unsandboxed::spawn(invocation)
}
