//! Writes a run of integers as offsets from a base, in a fixed number of bits each.
//!
//! Eight values of `bits` bits fill exactly `bits` bytes, so the vector kernels work in groups of
//! eight and carry nothing from one group to the next.
#![allow(unsafe_code)]

/// Appends `ceil(values.len() * bits / 8)` bytes to `out`: the low `bits` bits of each value minus
/// `base` (wrapping), least significant bit first. Unused bits of the last byte are zero.
///
/// # Panics
///
/// If `bits` is more than 32.
#[inline]
pub fn pack(values: &[i32], base: i32, bits: u32, out: &mut Vec<u8>) {
    assert!(bits <= 32, "a value has at most 32 bits");
    dispatch!(pack(values, base, bits, out))
}

/// A mask of the lowest `bits` bits, for 0 to 32.
#[inline]
pub(crate) fn low_bits(bits: u32) -> u32 {
    ((1u64 << bits) - 1) as u32
}

/// Appends the groups of a run. `join` packs each half of a group of up to eight values, with zero
/// for those that are missing.
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
))]
#[inline(always)]
fn append_groups(values: &[i32], bits: u32, out: &mut Vec<u8>, join: impl Fn(&[i32]) -> [u128; 2]) {
    let group_bytes = bits as usize;
    let (groups, tail) = values.as_chunks::<8>();
    let bytes = groups.len() * group_bytes + (tail.len() * group_bytes).div_ceil(8);
    out.reserve(bytes + 32);
    let spare = out.spare_capacity_mut();
    let mut write = |index: usize, [first, second]: [u128; 2]| {
        let to = &mut spare[index * group_bytes..][..32];
        // With an odd number of bits, the halves share a byte.
        let second = if bits % 2 == 1 { second << 4 | first >> (4 * bits - 4) } else { second };
        to[..16].write_copy_of_slice(&first.to_le_bytes());
        to[group_bytes / 2..][..16].write_copy_of_slice(&second.to_le_bytes());
    };
    for (index, group) in groups.iter().enumerate() {
        write(index, join(group));
    }
    if !tail.is_empty() {
        write(groups.len(), join(tail));
    }
    // SAFETY: each group initialised `bits / 2 + 16` bytes from its start, which covers its `bits`.
    unsafe { out.set_len(out.len() + bytes) };
}

mod scalar {
    pub fn pack(values: &[i32], base: i32, bits: u32, out: &mut Vec<u8>) {
        let (mut pending, mut pending_bits) = (0u64, 0);
        for value in values {
            let offset = value.wrapping_sub(base) as u32 & super::low_bits(bits);
            pending |= u64::from(offset) << pending_bits;
            pending_bits += bits;
            if pending_bits >= 32 {
                out.extend_from_slice(&(pending as u32).to_le_bytes());
                pending >>= 32;
                pending_bits -= 32;
            }
        }
        out.extend_from_slice(&pending.to_le_bytes()[..pending_bits.div_ceil(8) as usize]);
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn pack(values: &[i32], base: i32, bits: u32, out: &mut Vec<u8>) {
        let (zero, mask) =
            (_mm256_setzero_si256(), _mm256_set1_epi32(super::low_bits(bits) as i32));
        let count = |bits: u32| _mm256_set1_epi64x(i64::from(bits));
        super::append_groups(values, bits, out, |group| {
            let (values, mask) = match group.first_chunk::<8>() {
                Some(whole) => (load(whole), mask),
                None => (load_partial(group), _mm256_and_si256(mask, first_lanes(group.len()))),
            };
            let offsets = _mm256_and_si256(_mm256_sub_epi32(values, _mm256_set1_epi32(base)), mask);
            let pairs = _mm256_or_si256(
                _mm256_blend_epi32::<0b1010_1010>(offsets, zero),
                _mm256_sllv_epi64(_mm256_srli_epi64::<32>(offsets), count(bits)),
            );
            let second = _mm256_unpackhi_epi64(pairs, zero);
            let low = _mm256_or_si256(pairs, _mm256_sllv_epi64(second, count(2 * bits)));
            let high = _mm256_srlv_epi64(second, count(64 - 2 * bits));
            // SAFETY: both types are 32 bytes for which every bit pattern is valid.
            unsafe { std::mem::transmute::<__m256i, [u128; 2]>(_mm256_unpacklo_epi64(low, high)) }
        });
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn pack(values: &[i32], base: i32, bits: u32, out: &mut Vec<u8>) {
        let mask = vdupq_n_u32(super::low_bits(bits));
        let offsets =
            |half: &[i32; 4]| vandq_u32(vsubq_u32(load(half), vdupq_n_u32(base as u32)), mask);
        // A negative count shifts right.
        let shift = |lanes, count: i64| vshlq_u64(lanes, vdupq_n_s64(count));
        let (one, two) = (i64::from(bits), i64::from(2 * bits));
        super::append_groups(values, bits, out, |group| {
            let [a, b, c, d, e, f, g, h] =
                std::array::from_fn(|at| *group.get(at).unwrap_or(&base));
            let (first, second) = (offsets(&[a, b, c, d]), offsets(&[e, f, g, h]));
            // From here on, lane 0 belongs to the first half and lane 1 to the second.
            let (front, back) = (vzip1q_u32(first, second), vzip2q_u32(first, second));
            let pair = |lanes| {
                vorrq_u64(vmovl_u32(vget_low_u32(lanes)), shift(vmovl_high_u32(lanes), one))
            };
            let (front, back) = (pair(front), pair(back));
            let (low, high) = (vorrq_u64(front, shift(back, two)), shift(back, two - 64));
            let halves = [vzip1q_u64(low, high), vzip2q_u64(low, high)];
            // SAFETY: both types are 32 bytes for which every bit pattern is valid.
            unsafe { std::mem::transmute::<[uint64x2_t; 2], [u128; 2]>(halves) }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, integer, run};

    #[test]
    fn offsets_are_written_least_significant_bit_first() {
        let mut out = vec![0xee];
        pack(&[11, 12, 13, 14, 15, 16, 17, 10, 15], 10, 3, &mut out);
        assert_eq!(out, [0xee, 0b1101_0001, 0b0101_1000, 0b0001_1111, 0b101]);
    }

    #[test]
    fn pack_equals_its_twin() {
        check((run(integer()), integer()), |(values, base)| {
            for bits in 0..=32 {
                let (mut fast, mut twin) = (vec![7], vec![7]);
                pack(&values, base, bits, &mut fast);
                scalar::pack(&values, base, bits, &mut twin);
                assert_eq!(fast, twin, "{bits} bits");
            }
        });
    }
}
