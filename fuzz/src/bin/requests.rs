//! The `requests` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::REQUESTS;

libfuzzer_sys::fuzz_target!(init: REQUESTS.write_seeds(), |input: &[u8]| drop(REQUESTS.run(input)));
