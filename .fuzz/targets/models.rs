#![no_main]

use devcrew_local::fuzzing::{fuzz, models};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(models, input));
