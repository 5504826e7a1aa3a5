//! Narrows a set of rows, held as one bit for each, by comparing a column with constants.
//!
//! Bit `i % 64` of word `i / 64` stands for value `i`. Words that are already zero are skipped, so
//! each further condition costs less. Targets without AVX2 run the twins, which do not branch.
#![allow(unsafe_code)]

macro_rules! kernel {
    ($(#[$doc:meta])* $name:ident($value:ty, $a:ident: $first:ty, $b:ident: $second:ty)) => {
        $(#[$doc])*
        ///
        /// # Panics
        ///
        /// Unless there are 64 values for each word of `mask`.
        #[inline]
        pub fn $name(values: &[$value], $a: $first, $b: $second, mask: &mut [u64]) {
            assert_eq!(values.len(), 64 * mask.len(), "a bit for each value");
            dispatch_avx2!($name(values, $a, $b, mask))
        }
    };
}

kernel! {
    /// Keeps the values from `low` to `low + span`, which may wrap. That serves signed and unsigned
    /// ranges, and "all but one".
    keep_range_32(u32, low: u32, span: u32)
}
kernel! {
    /// [`keep_range_32`] for 64-bit values.
    keep_range_64(u64, low: u64, span: u64)
}
kernel! {
    /// Keeps the values up to `bound`, or if `above`, all the others, NaN among them.
    keep_side_f32(f32, bound: f32, above: bool)
}
kernel! {
    /// [`keep_side_f32`] for 64-bit values.
    keep_side_f64(f64, bound: f64, above: bool)
}

/// Clears the bits of the values that fail `test`, which gives a bit for each of `N` values.
#[inline(always)]
fn keep<T, const N: usize>(values: &[T], mask: &mut [u64], test: impl Fn(&[T; N]) -> u32) {
    for (values, word) in values.as_chunks::<64>().0.iter().zip(mask) {
        if *word != 0 {
            let mut passed = 0;
            for (at, lanes) in values.as_chunks::<N>().0.iter().enumerate() {
                passed |= u64::from(test(lanes)) << (at * N);
            }
            *word &= passed;
        }
    }
}

mod scalar {
    use super::keep;

    pub fn keep_range_32(values: &[u32], low: u32, span: u32, mask: &mut [u64]) {
        keep(values, mask, |[value]| (value.wrapping_sub(low) <= span).into());
    }

    pub fn keep_range_64(values: &[u64], low: u64, span: u64, mask: &mut [u64]) {
        keep(values, mask, |[value]| (value.wrapping_sub(low) <= span).into());
    }

    pub fn keep_side_f32(values: &[f32], bound: f32, above: bool, mask: &mut [u64]) {
        keep(values, mask, |[value]| ((*value <= bound) != above).into());
    }

    pub fn keep_side_f64(values: &[f64], bound: f64, above: bool, mask: &mut [u64]) {
        keep(values, mask, |[value]| ((*value <= bound) != above).into());
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::keep;
    use crate::lanes::*;
    use std::arch::x86_64::*;

    // AVX2 compares signed lanes only. Flipping the top bit maps one order onto the other.
    #[target_feature(enable = "avx2")]
    pub fn keep_range_32(values: &[u32], low: u32, span: u32, mask: &mut [u64]) {
        let [low, span] = [low, span].map(|number| _mm256_set1_epi32(number as i32 ^ i32::MIN));
        keep(values, mask, |lanes: &[u32; 8]| {
            lane_bits(_mm256_cmpgt_epi32(_mm256_sub_epi32(load(lanes), low), span)) ^ 0xff
        });
    }

    #[target_feature(enable = "avx2")]
    pub fn keep_range_64(values: &[u64], low: u64, span: u64, mask: &mut [u64]) {
        let [low, span] = [low, span].map(|number| _mm256_set1_epi64x(number as i64 ^ i64::MIN));
        keep(values, mask, |lanes: &[u64; 4]| {
            let outside = _mm256_cmpgt_epi64(_mm256_sub_epi64(load(lanes), low), span);
            _mm256_movemask_pd(_mm256_castsi256_pd(outside)) as u32 ^ 0xf
        });
    }

    #[target_feature(enable = "avx2")]
    pub fn keep_side_f32(values: &[f32], bound: f32, above: bool, mask: &mut [u64]) {
        let (bound, flip) = (_mm256_set1_ps(bound), if above { 0xff } else { 0 });
        keep(values, mask, |lanes| {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(load_floats(lanes), bound)) as u32 ^ flip
        });
    }

    #[target_feature(enable = "avx2")]
    pub fn keep_side_f64(values: &[f64], bound: f64, above: bool, mask: &mut [u64]) {
        let (bound, flip) = (_mm256_set1_pd(bound), if above { 0xf } else { 0 });
        keep(values, mask, |lanes: &[f64; 4]| {
            let lanes = _mm256_castsi256_pd(load(lanes));
            _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LE_OQ>(lanes, bound)) as u32 ^ flip
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, float, integer, long, masked};
    use proptest::prelude::*;

    #[test]
    fn a_range_may_wrap_through_zero() {
        let values: Vec<u32> = (-32..32).map(i32::cast_unsigned).collect();
        let mut mask = [!(1 << 32)];
        keep_range_32(&values, (-2i32).cast_unsigned(), 3, &mut mask);
        assert_eq!(mask, [0b1011 << 30]);
    }

    #[test]
    fn each_kernel_equals_its_twin() {
        macro_rules! hold_equal {
            ($name:ident, $value:expr, $second:expr) => {
                check((masked($value), $value, $second), |((values, mask), a, b)| {
                    let (mut fast, mut twin) = (mask.clone(), mask);
                    $name(&values, a, b, &mut fast);
                    scalar::$name(&values, a, b, &mut twin);
                    assert_eq!(fast, twin);
                })
            };
        }
        let unsigned = || integer().prop_map(i32::cast_unsigned);
        hold_equal!(keep_range_32, unsigned(), unsigned());
        hold_equal!(keep_range_64, long(), long());
        hold_equal!(keep_side_f32, float(), any::<bool>());
        hold_equal!(keep_side_f64, float().prop_map(f64::from), any::<bool>());
    }
}
