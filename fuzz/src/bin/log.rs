//! The `log` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::LOG;

libfuzzer_sys::fuzz_target!(init: LOG.write_seeds(), |input: &[u8]| drop(LOG.run(input)));
