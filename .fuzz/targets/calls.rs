#![no_main]

use devcrew_local::fuzzing::{calls, fuzz};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(calls, input));
