//! Settings for property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, and no files left behind.
pub fn config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
