#![no_main]

use devcrew_local::fuzzing::{crews, fuzz};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(crews, input));
