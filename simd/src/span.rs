//! Chooses the frame of reference in which a run of integers packs smallest.
#![allow(unsafe_code)]

/// The minimum of `values`, and the bits (0 to 32) that the distance to their maximum needs.
///
/// # Panics
///
/// If `values` is empty.
#[inline]
pub fn span(values: &[i32]) -> (i32, u32) {
    assert!(!values.is_empty(), "an empty run has no span");
    // For less than one register, the inlined twin is done sooner than a call to a kernel.
    let short = values.len() < 8;
    let (min, max) = if short { scalar::extremes(values) } else { dispatch!(extremes(values)) };
    (min, u32::BITS - max.abs_diff(min).leading_zeros())
}

mod scalar {
    #[inline]
    pub fn extremes(values: &[i32]) -> (i32, i32) {
        values
            .iter()
            .fold((i32::MAX, i32::MIN), |(min, max), &value| (min.min(value), max.max(value)))
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn extremes(values: &[i32]) -> (i32, i32) {
        // Seeing a value twice changes nothing, so the tail may overlap the whole chunks.
        let Some(last) = values.last_chunk::<8>() else {
            return super::scalar::extremes(values);
        };
        let tail = load(last);
        let (mut min, mut max) = (tail, tail);
        for chunk in values.as_chunks::<8>().0 {
            min = _mm256_min_epi32(min, load(chunk));
            max = _mm256_max_epi32(max, load(chunk));
        }
        // Inverting the bits reverses the order, so one reduction serves both: minima go in the low
        // half and inverted maxima in the high half.
        let max = _mm256_xor_si256(max, _mm256_set1_epi32(-1));
        let both = _mm256_min_epi32(
            _mm256_permute2x128_si256::<0x20>(min, max),
            _mm256_permute2x128_si256::<0x31>(min, max),
        );
        let both = _mm256_min_epi32(both, _mm256_shuffle_epi32::<0b01_00_11_10>(both));
        let both = _mm256_min_epi32(both, _mm256_shuffle_epi32::<0b10_11_00_01>(both));
        (_mm256_extract_epi32::<0>(both), !_mm256_extract_epi32::<4>(both))
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn extremes(values: &[i32]) -> (i32, i32) {
        // Seeing a value twice changes nothing, so the tail may overlap the whole chunks.
        let Some(last) = values.last_chunk::<4>() else {
            return super::scalar::extremes(values);
        };
        let tail = vreinterpretq_s32_u32(load(last));
        let (mut min, mut max) = (tail, tail);
        for chunk in values.as_chunks::<4>().0 {
            let lanes = vreinterpretq_s32_u32(load(chunk));
            (min, max) = (vminq_s32(min, lanes), vmaxq_s32(max, lanes));
        }
        (vminvq_s32(min), vmaxvq_s32(max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, integer, run};
    use proptest::prelude::*;

    #[test]
    fn the_bits_cover_the_distance_between_the_extremes() {
        assert_eq!(span(&[-7; 9]), (-7, 0));
        assert_eq!(span(&[3, -4, 0, 1, 2]), (-4, 3));
        assert_eq!(span(&[3, -4, 0, 1, 4]), (-4, 4));
        assert_eq!(span(&[i32::MAX, i32::MIN]), (i32::MIN, 32));
    }

    #[test]
    fn extremes_equals_its_twin() {
        // Plain random values put each extreme in one place only, where a skipped lane shows.
        check((run(integer()), run(any::<i32>())), |(edgy, plain)| {
            for values in [&*edgy, &*plain] {
                let fast = dispatch!(extremes(values));
                assert_eq!(fast, scalar::extremes(values));
            }
        });
    }
}
