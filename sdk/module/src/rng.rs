//! A call's random numbers: SplitMix64, so that a seed gives the same draws on every platform.

use std::cell::Cell;

/// A small, deterministic generator. It is for game rules, and not for secrets.
#[derive(Debug, Clone)]
pub struct Rng(Cell<u64>);

impl Rng {
    /// A generator of its own, for instance to make terrain from a stored seed.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(Cell::new(seed))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&self) -> u64 {
        let state = self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.0.set(state);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// A number from 0 up to but not including `bound`; 0 if `bound` is 0.
    #[inline]
    pub fn below(&self, bound: u32) -> u32 {
        self.scaled(bound.into()) as u32
    }

    /// A number between the two ends, both included, given in either order.
    #[inline]
    pub fn between(&self, one_end: i32, other_end: i32) -> i32 {
        let offset = self.scaled(u64::from(one_end.abs_diff(other_end)) + 1);
        one_end.min(other_end).wrapping_add_unsigned(offset as u32)
    }

    /// A number from 0 up to but not including 1.
    #[inline]
    pub fn fraction(&self) -> f32 {
        (self.bits() >> 40) as f32 / (1 << 24) as f32
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&self, probability: f64) -> bool {
        ((self.bits() >> 11) as f64) < probability * (1u64 << 53) as f64
    }

    /// One of the items, unless there are none.
    #[inline]
    pub fn pick<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.scaled(items.len() as u64) as usize)
    }

    /// Puts the items in a random order.
    pub fn shuffle<T>(&self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.scaled(last as u64 + 1) as usize);
        }
    }

    /// The bias is at most `bound` in 2^64, too small for a game to show.
    #[inline]
    fn scaled(&self, bound: u64) -> u64 {
        ((u128::from(self.bits()) * u128::from(bound)) >> 64) as u64
    }
}
