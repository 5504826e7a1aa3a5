//! Turns a comparison over a column into the list of positions that pass it.
//!
//! The vector kernels never branch on the data: each step stores a full register of positions and
//! advances by the number that passed.
#![allow(unsafe_code)]

/// Appends to `out` the positions of the values greater than `threshold`, in ascending order.
///
/// # Panics
///
/// If there are more than `u32::MAX` values.
#[inline]
pub fn filter_greater(values: &[u32], threshold: u32, out: &mut Vec<u32>) {
    assert!(u32::try_from(values.len()).is_ok(), "positions must fit in 32 bits");
    dispatch!(filter_greater(values, threshold, out))
}

/// For each mask, the positions of its set bits, then zeros.
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
))]
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut mask = 0;
    while mask < table.len() {
        let (mut rest, mut found) = (mask, 0);
        while rest != 0 {
            table[mask][found] = rest.trailing_zeros() as u8;
            rest &= rest - 1;
            found += 1;
        }
        mask += 1;
    }
    table
};

mod scalar {
    pub fn filter_greater(values: &[u32], threshold: u32, out: &mut Vec<u32>) {
        filter_greater_from(0, values, threshold, out);
    }

    pub fn filter_greater_from(first: u32, values: &[u32], threshold: u32, out: &mut Vec<u32>) {
        for (value, position) in values.iter().zip(first..) {
            if *value > threshold {
                out.push(position);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::SET_BITS;
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2,popcnt")]
    pub fn filter_greater(values: &[u32], threshold: u32, out: &mut Vec<u32>) {
        out.reserve(values.len() + 8);
        let spare = out.spare_capacity_mut();
        // AVX2 compares signed lanes only. Flipping the top bit maps one order onto the other.
        let top_bit = _mm256_set1_epi32(i32::MIN);
        let threshold = _mm256_xor_si256(_mm256_set1_epi32(threshold as i32), top_bit);
        let (mut first, mut found) = (_mm256_setzero_si256(), 0);
        let mut step = |values| {
            let mask = lane_bits(_mm256_cmpgt_epi32(_mm256_xor_si256(values, top_bit), threshold));
            let lanes = _mm_cvtsi64_si128(i64::from_le_bytes(SET_BITS[mask as usize]));
            store_spare(&mut spare[found..], _mm256_add_epi32(first, _mm256_cvtepu8_epi32(lanes)));
            found += mask.count_ones() as usize;
            first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
        };
        let (chunks, tail) = values.as_chunks::<8>();
        for chunk in chunks {
            step(load(chunk));
        }
        // The padding is zero, which is greater than no threshold.
        step(load_partial(tail));
        // SAFETY: each step initialised eight values at `found` and advanced it by at most eight.
        unsafe { out.set_len(out.len() + found) };
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use super::SET_BITS;
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn filter_greater(values: &[u32], threshold: u32, out: &mut Vec<u32>) {
        out.reserve(values.len());
        let spare = out.spare_capacity_mut();
        let (chunks, tail) = values.as_chunks::<4>();
        let (mut first, mut found) = (vdupq_n_u32(0), 0);
        for chunk in chunks {
            let mask = lane_bits(vcgtq_u32(load(chunk), vdupq_n_u32(threshold)));
            let lanes = vcreate_u8(u64::from_le_bytes(SET_BITS[mask as usize]));
            store_spare(&mut spare[found..], vaddw_u16(first, vget_low_u16(vmovl_u8(lanes))));
            found += mask.count_ones() as usize;
            first = vaddq_u32(first, vdupq_n_u32(4));
        }
        // SAFETY: each step initialised four values at `found` and advanced it by at most four.
        unsafe { out.set_len(out.len() + found) };
        super::scalar::filter_greater_from(4 * chunks.len() as u32, tail, threshold, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, integer, run};
    use proptest::prelude::*;

    #[test]
    fn the_comparison_is_strict_and_unsigned() {
        let mut out = vec![99];
        filter_greater(&[5, 6, 0, u32::MAX, 1 << 31, 5, 4, 7, 5, 9], 5, &mut out);
        assert_eq!(out, [99, 1, 3, 4, 7, 9]);
    }

    #[test]
    fn filter_greater_equals_its_twin() {
        let unsigned = integer().prop_map(i32::cast_unsigned);
        check((run(unsigned.clone()), unsigned), |(values, threshold)| {
            let (mut fast, mut twin) = (vec![7], vec![7]);
            filter_greater(&values, threshold, &mut fast);
            scalar::filter_greater(&values, threshold, &mut twin);
            assert_eq!(fast, twin);
        });
    }
}
