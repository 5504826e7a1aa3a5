//! The `notices` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::NOTICES;

libfuzzer_sys::fuzz_target!(init: NOTICES.write_seeds(), |input: &[u8]| drop(NOTICES.run(input)));
