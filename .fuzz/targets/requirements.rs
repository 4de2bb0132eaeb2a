#![no_main]

use devcrew_local::fuzzing::{fuzz, requirements};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(requirements, input));
