//! Finds passwords, tokens and keys by their shape, and masks them in all that is shown or logged.

mod escapes;
mod masker;
mod observer;
mod patterns;
#[cfg(test)]
mod tests;

pub use self::masker::SecretMasker;
pub use self::patterns::{Certainty, find};

/// What stands in a secret's place.
pub const MASK: &str = "********";
