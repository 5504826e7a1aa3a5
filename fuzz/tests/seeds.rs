//! Runs each target without libFuzzer: on its seeds, on inputs that once found a fault, and on
//! seeded mutations.
#![cfg(debug_assertions)]

use std::fs;
use std::path::Path;

use fastrand::Rng;
use worldkeep_fuzz::*;

const MUTATIONS: u64 = 2000;

fn mutate(input: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..input.len());
    match rng.u8(..8) {
        0 => input.truncate(at + 1),
        1 => input.insert(at, rng.u8(..)),
        2 => input[at..].iter_mut().take(rng.usize(1..=8)).for_each(|byte| *byte = 0xff),
        3 => input[at] = rng.u8(..4),
        _ => input[at] ^= 1 << rng.u8(..8),
    }
}

fn exercise(target: &Target) {
    let seeds = target.seeds();
    for (at, seed) in seeds.iter().enumerate() {
        assert_eq!(target.run(seed), Ok(()), "sound input {at}");
    }
    let regressions = Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions").join(target.name);
    for file in fs::read_dir(regressions).into_iter().flatten() {
        let path = file.unwrap().path();
        println!("{}", path.display());
        let verdict = target.run(&fs::read(&path).unwrap());
        assert_eq!(verdict.is_err(), path.extension().unwrap() == "refused", "{verdict:?}");
    }
    let mut refused = 0;
    for seed in 0..MUTATIONS {
        let mut rng = Rng::with_seed(seed);
        let mut input = rng.choice(&seeds).unwrap().clone();
        for _ in 0..rng.u8(1..4) {
            match reshape(&input, rng.u64(..)) {
                Some(reshaped) => input = reshaped,
                None => mutate(&mut input, &mut rng),
            }
        }
        let verdict = std::panic::catch_unwind(|| target.run(&input));
        refused += u64::from(verdict.unwrap_or_else(|_| panic!("seed {seed}")).is_err());
    }
    assert!((1..MUTATIONS).contains(&refused), "{refused} of {MUTATIONS} mutations were refused");
}

/// One after another, since the limit on memory is the whole process's.
#[test]
fn every_decoder_takes_its_seeds_and_survives_their_mutations() {
    for target in [REQUESTS, NOTICES, LAMINAR, RCON, LOG, FRAMES, SNAPSHOT, BACKUP, SCHEMA] {
        println!("target {}", target.name);
        exercise(&target);
    }
}
