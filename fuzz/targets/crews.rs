#![no_main]

use devcrew_local::fuzzing::{fuzz, crews};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(crews, input));
