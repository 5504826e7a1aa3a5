//! The `rcon` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::RCON;

libfuzzer_sys::fuzz_target!(init: RCON.write_seeds(), |input: &[u8]| drop(RCON.run(input)));
