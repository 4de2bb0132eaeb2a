#![no_main]

use devcrew_local::fuzzing::{fuzz, records};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(records, input));
