//! The `backup` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::BACKUP;

libfuzzer_sys::fuzz_target!(init: BACKUP.write_seeds(), |input: &[u8]| drop(BACKUP.run(input)));
