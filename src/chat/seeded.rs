//! Settings for property tests.

use proptest::test_runner::{Config, RngSeed};

/// Few enough cases for a debug build, the same on every run, and no files left behind.
pub fn config() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
