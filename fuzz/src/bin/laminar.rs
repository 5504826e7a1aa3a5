//! The `laminar` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::LAMINAR;

libfuzzer_sys::fuzz_target!(init: LAMINAR.write_seeds(), |input: &[u8]| drop(LAMINAR.run(input)));
