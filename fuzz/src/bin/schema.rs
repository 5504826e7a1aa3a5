//! The `schema` target under libFuzzer.
#![no_main]

use worldkeep_fuzz::SCHEMA;

libfuzzer_sys::fuzz_target!(init: SCHEMA.write_seeds(), |input: &[u8]| drop(SCHEMA.run(input)));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    match worldkeep_fuzz::reshape(&data[..size], seed.into()) {
        Some(input) if input.len() <= size_max => {
            data[..input.len()].copy_from_slice(&input);
            input.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, size_max),
    }
});
