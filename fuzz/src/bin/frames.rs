//! The `frames` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::FRAMES;

libfuzzer_sys::fuzz_target!(init: FRAMES.write_seeds(), |input: &[u8]| drop(FRAMES.run(input)));
