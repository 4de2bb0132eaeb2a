//! Languages as the crew writes them: which one, in what form, and what a new version may not lose.

pub mod conventions;
pub mod detection;
pub mod rewrite_guard;
