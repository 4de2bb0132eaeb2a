//! A system on which we cannot confine a command, such as Windows.

use std::fmt;

use anyhow::Result;

use super::grants::Network;
use super::{Guard, Invocation, unconfined};

#[derive(Clone, Copy, Debug)]
pub enum Confinement {
    /// Unit tests run their own commands unasked, or no check or crew could be tested here.
    #[cfg(test)]
    Waived,
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("none")
    }
}

pub fn support() -> (Result<Confinement, String>, Network) {
    #[cfg(test)]
    let confinement = Ok(Confinement::Waived);
    #[cfg(not(test))]
    let confinement = Err("that needs Linux or macOS".into());
    (confinement, Network::Refused)
}

pub fn spawn(invocation: &Invocation, _: Confinement) -> Result<Box<dyn Guard>> {
    unconfined::spawn(invocation)
}
