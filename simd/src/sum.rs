//! Adds up, exactly, the values of a column whose bits are set in a mask.
//!
//! Signed values are made unsigned by flipping the top bit, and the excess is taken off at the end.
//! Targets without AVX2 run the twins.
#![allow(unsafe_code)]

/// The sum of the values that `mask` selects, read as two's complement if `signed`.
///
/// # Panics
///
/// Unless there are 64 values for each word of `mask`, and at most `u32::MAX` in all.
#[inline]
pub fn sum_32(values: &[u32], signed: bool, mask: &[u64]) -> i128 {
    let flip = u32::from(signed) << 31;
    let excess = selected(values.len(), mask) * i128::from(flip);
    dispatch_avx2!(sum_32(values, flip, mask)) - excess
}

/// [`sum_32`] for 64-bit values.
#[inline]
pub fn sum_64(values: &[u64], signed: bool, mask: &[u64]) -> i128 {
    let flip = u64::from(signed) << 63;
    let excess = selected(values.len(), mask) * i128::from(flip);
    dispatch_avx2!(sum_64(values, flip, mask)) - excess
}

#[inline]
fn selected(values: usize, mask: &[u64]) -> i128 {
    assert!(values == 64 * mask.len() && u32::try_from(values).is_ok(), "a bit for each value");
    mask.iter().map(|word| word.count_ones()).sum::<u32>().into()
}

mod scalar {
    fn sum<T: Copy>(values: &[T], mask: &[u64], unsigned: impl Fn(T) -> u64) -> i128 {
        let bit = |at: usize| mask[at / 64] >> (at % 64) & 1;
        values.iter().enumerate().map(|(at, &value)| i128::from(unsigned(value) * bit(at))).sum()
    }

    pub fn sum_32(values: &[u32], flip: u32, mask: &[u64]) -> i128 {
        sum(values, mask, |value| (value ^ flip).into())
    }

    pub fn sum_64(values: &[u64], flip: u64, mask: &[u64]) -> i128 {
        sum(values, mask, |value| value ^ flip)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn sum_32(values: &[u32], flip: u32, mask: &[u64]) -> i128 {
        let (flip, bits) = (_mm256_set1_epi32(flip as i32), load(&[1, 2, 4, 8, 16, 32, 64, 128]));
        let (low, high) = halves(values, mask, |lanes: &[u32; 8], word| {
            let set = _mm256_and_si256(_mm256_set1_epi32(word as i32), bits);
            _mm256_and_si256(_mm256_xor_si256(load(lanes), flip), _mm256_cmpeq_epi32(set, bits))
        });
        low + high
    }

    #[target_feature(enable = "avx2")]
    pub fn sum_64(values: &[u64], flip: u64, mask: &[u64]) -> i128 {
        let (flip, bits) = (_mm256_set1_epi64x(flip as i64), load(&[1u64, 2, 4, 8]));
        let (low, high) = halves(values, mask, |lanes: &[u64; 4], word| {
            let set = _mm256_and_si256(_mm256_set1_epi64x(word as i64), bits);
            _mm256_and_si256(_mm256_xor_si256(load(lanes), flip), _mm256_cmpeq_epi64(set, bits))
        });
        low + (high << 32)
    }

    /// The sums of the low and of the high halves of the 64-bit lanes that `pick` gives.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn halves<T, const N: usize>(
        values: &[T],
        mask: &[u64],
        pick: impl Fn(&[T; N], u64) -> __m256i,
    ) -> (i128, i128) {
        let zero = _mm256_setzero_si256();
        let (mut low, mut high) = (zero, zero);
        for (values, &word) in values.as_chunks::<64>().0.iter().zip(mask).filter(|w| *w.1 != 0) {
            for (at, lanes) in values.as_chunks::<N>().0.iter().enumerate() {
                let picked = pick(lanes, word >> (at * N));
                low = _mm256_add_epi64(low, _mm256_blend_epi32::<0b1010_1010>(picked, zero));
                high = _mm256_add_epi64(high, _mm256_srli_epi64::<32>(picked));
            }
        }
        (total(low), total(high))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn total(lanes: __m256i) -> i128 {
        let two =
            _mm_add_epi64(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256::<1>(lanes));
        i128::from(_mm_cvtsi128_si64(two) as u64) + i128::from(_mm_extract_epi64::<1>(two) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, integer, long, masked};
    use proptest::prelude::*;

    #[test]
    fn sums_pass_the_width_of_their_values() {
        assert_eq!(sum_64(&[u64::MAX; 64], false, &[0b111]), 3 * i128::from(u64::MAX));
        assert_eq!(sum_64(&[u64::MAX; 64], true, &[0b111]), -3);
        assert_eq!(sum_32(&[1 << 31; 64], true, &[u64::MAX]), 64 * i128::from(i32::MIN));
    }

    #[test]
    fn each_kernel_equals_its_twin() {
        check(masked(integer().prop_map(i32::cast_unsigned)), |(values, mask)| {
            assert_eq!(sum_32(&values, false, &mask), scalar::sum_32(&values, 0, &mask));
        });
        check(masked(long()), |(values, mask)| {
            assert_eq!(sum_64(&values, false, &mask), scalar::sum_64(&values, 0, &mask));
        });
    }
}
