#![no_main]

use devcrew_local::fuzzing::{fuzz, replies};

libfuzzer_sys::fuzz_target!(|input: &[u8]| fuzz(replies, input));
