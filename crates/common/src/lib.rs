//! What devcrew-local's crates share: events and cancellation, text, paths and digests.

pub mod digest;
mod event;
mod host;
pub mod memory;
pub mod panics;
pub mod paths;
pub mod text;
mod usage;
mod waiting;

pub use event::{Event, ProgressUnit, Question};
pub use host::{Host, Interrupted, Observer};
pub use usage::TokenUsage;

/// The name of the program, and of its folders.
pub const PROGRAM: &str = "devcrew-local";

/// proptest's settings: few enough cases for a debug build, the same on every run, and no files
/// left behind.
#[macro_export]
macro_rules! seeded_proptest {
    () => {
        proptest::test_runner::Config {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        }
    };
}
