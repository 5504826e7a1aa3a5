//! The `snapshot` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::SNAPSHOT;

libfuzzer_sys::fuzz_target!(init: SNAPSHOT.write_seeds(), |input: &[u8]| drop(SNAPSHOT.run(input)));
