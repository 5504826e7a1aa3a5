//! Seeded inputs for the tests that hold each kernel equal to its twin.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const SEED: u64 = 0x5eed_1a9e;

/// Runs `property` on seeded cases. A failure prints the seed and the smallest failing input.
pub fn check<S: Strategy>(inputs: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(SEED),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("seed {SEED:#x}: {failure}");
    }
}

/// Values that start at any offset into their allocation.
#[derive(Debug)]
pub struct Run<T> {
    padded: Vec<T>,
    offset: usize,
}

impl<T> std::ops::Deref for Run<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.padded[self.offset.min(self.padded.len())..]
    }
}

/// Half of the runs are short, because tails are where kernels go wrong.
pub fn run<S: Strategy + Clone>(value: S) -> impl Strategy<Value = Run<S::Value>> {
    let vec = proptest::collection::vec;
    (prop_oneof![vec(value.clone(), 0..24), vec(value, 0..220)], 0..8usize)
        .prop_map(|(padded, offset)| Run { padded, offset })
}

pub fn integer() -> impl Strategy<Value = i32> + Clone {
    prop_oneof![any::<i32>(), -4..4, select(&[i32::MIN, i32::MIN + 1, i32::MAX - 1, i32::MAX])]
}

pub fn float() -> impl Strategy<Value = f32> + Clone {
    const LIMIT: f32 = -(i32::MIN as f32);
    const EDGES: &[f32] =
        &[0.0, 1.0, 1e-45, LIMIT - 128.0, LIMIT, f32::MAX, f32::INFINITY, f32::NAN];
    prop_oneof![
        any::<u32>().prop_map(f32::from_bits),
        -1000.0..1000.0f32,
        (-20..20).prop_map(|halves| halves as f32 / 2.0),
        (select(EDGES), any::<bool>()).prop_map(|(edge, negate)| if negate { -edge } else { edge }),
    ]
}

pub fn long() -> impl Strategy<Value = u64> + Clone {
    let edges = select(&[i64::MIN, i64::MIN + 1, i64::MAX - 1, i64::MAX]);
    prop_oneof![any::<i64>(), -4..4i64, edges].prop_map(i64::cast_unsigned)
}

/// Values, and a mask with a bit for each.
pub fn masked<S: Strategy + Clone>(value: S) -> impl Strategy<Value = (Vec<S::Value>, Vec<u64>)> {
    (0..3usize).prop_flat_map(move |words| {
        let word = prop_oneof![any::<u64>(), Just(0), Just(u64::MAX)];
        (
            proptest::collection::vec(value.clone(), 64 * words),
            proptest::collection::vec(word, words),
        )
    })
}
