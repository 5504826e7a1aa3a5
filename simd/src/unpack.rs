//! Reads back a packed run. The input is untrusted: nothing here panics or reads outside it.
//!
//! The vector kernels pick each value out of a 32-byte window. Near the end of the input the window
//! slides back instead of shrinking, and the last register overlaps the one before, so a tail costs
//! one more step.
#![allow(unsafe_code)]

/// The inverse of [`pack`](crate::pack()): fills `out` and returns the number of bytes used.
///
/// Returns `None`, leaving `out` as it was, if `packed` is too short or `bits` is more than 32.
/// Bytes after the run do not affect the result. Pass them too: fewer than 32 in all are slower.
#[inline]
pub fn unpack(packed: &[u8], base: i32, bits: u32, out: &mut [i32]) -> Option<usize> {
    let bytes = (out.len() as u64).checked_mul(u64::from(bits))?.div_ceil(8);
    if bits > 32 || bytes > packed.len() as u64 {
        return None;
    }
    // The kernels copy an input shorter than their window, which a few values do not repay.
    if packed.len() < 32 && out.len() <= 16 {
        scalar::unpack(packed, base, bits, out);
    } else {
        dispatch!(unpack(packed, base, bits, out));
    }
    Some(bytes as usize)
}

#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
))]
mod window {
    pub type Window = [u8; 32];

    /// `packed` itself if it fills a window, and otherwise a padded copy.
    #[inline]
    pub fn widen<'a>(packed: &'a [u8], padded: &'a mut Window) -> &'a [u8] {
        if packed.len() >= padded.len() {
            return packed;
        }
        padded[..packed.len()].copy_from_slice(packed);
        padded
    }

    /// A window that holds up to eight values from `index` on, and the bit at which they start.
    ///
    /// They fit: eight take at most 248 bits after an offset of at most 7, or 256 after none.
    #[inline]
    pub fn at(packed: &[u8], index: usize, bits: u32) -> (&Window, u32) {
        let bit = index as u64 * u64::from(bits);
        let start = ((bit / 8) as usize).min(packed.len() - size_of::<Window>());
        let window = packed[start..].first_chunk().expect("the input was widened");
        (window, (bit - start as u64 * 8) as u32)
    }
}

mod scalar {
    pub fn unpack(mut packed: &[u8], base: i32, bits: u32, out: &mut [i32]) {
        let (mut pending, mut pending_bits) = (0u64, 0);
        for value in out {
            if pending_bits < bits {
                let word = match packed.split_first_chunk() {
                    Some((word, rest)) => {
                        packed = rest;
                        u32::from_le_bytes(*word)
                    }
                    None => packed.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte)),
                };
                pending |= u64::from(word) << pending_bits;
                pending_bits += 32;
            }
            *value = base.wrapping_add((pending as u32 & crate::pack::low_bits(bits)) as i32);
            pending >>= bits;
            pending_bits -= bits;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use super::window;
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn unpack(packed: &[u8], base: i32, bits: u32, out: &mut [i32]) {
        let count = out.len();
        if count < 4 {
            return super::scalar::unpack(packed, base, bits, out);
        }
        let mut padded = [0; _];
        let packed = window::widen(packed, &mut padded);
        let splat = |value: u32| _mm256_set1_epi32(value as i32);
        let mask = splat(crate::pack::low_bits(bits));
        // A value lies in one 32-bit word of the window, or straddles it and the next.
        let decode = |index, lane_starts| {
            let (window, first_bit) = window::at(packed, index, bits);
            let starts = _mm256_add_epi32(lane_starts, splat(first_bit));
            let (word, shift) =
                (_mm256_srli_epi32::<5>(starts), _mm256_and_si256(starts, splat(31)));
            let low = _mm256_permutevar8x32_epi32(load(window), word);
            let high = _mm256_permutevar8x32_epi32(load(window), _mm256_add_epi32(word, splat(1)));
            let offsets = _mm256_or_si256(
                _mm256_srlv_epi32(low, shift),
                _mm256_sllv_epi32(high, _mm256_sub_epi32(splat(32), shift)),
            );
            _mm256_add_epi32(_mm256_and_si256(offsets, mask), _mm256_set1_epi32(base))
        };
        let Some(last) = out.last_chunk_mut() else {
            let overlap = _mm256_andnot_si256(first_lanes(4), splat(8 - count as u32));
            let ends = _mm256_sub_epi32(positions(), overlap);
            return store_ends(out, decode(0, _mm256_mullo_epi32(ends, splat(bits))));
        };
        let lane_starts = _mm256_mullo_epi32(positions(), splat(bits));
        store(last, decode(count - 8, lane_starts));
        for (group, to) in out[..count - 1].as_chunks_mut().0.iter_mut().enumerate() {
            store(to, decode(group * 8, lane_starts));
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use super::window;
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn unpack(packed: &[u8], base: i32, bits: u32, out: &mut [i32]) {
        let count = out.len();
        let Some(last) = out.last_chunk_mut() else {
            return super::scalar::unpack(packed, base, bits, out);
        };
        let mut padded = [0; _];
        let packed = window::widen(packed, &mut padded);
        let mask = vdupq_n_u32(crate::pack::low_bits(bits));
        let lane_starts = vmulq_n_u32(load(&[0u32, 1, 2, 3]), bits);
        // A value lies in the four bytes from its first, and at most one more.
        let decode = |index| {
            let (window, first_bit) = window::at(packed, index, bits);
            let half = |at: usize| vreinterpretq_u8_u32(load(&window.as_chunks::<16>().0[at]));
            let table = uint8x16x2_t(half(0), half(1));
            let starts = vaddq_u32(lane_starts, vdupq_n_u32(first_bit));
            let gather = |bytes| {
                let indices =
                    vmlaq_n_u32(vdupq_n_u32(bytes), vshrq_n_u32::<3>(starts), 0x0101_0101);
                vreinterpretq_u32_u8(vqtbl2q_u8(table, vreinterpretq_u8_u32(indices)))
            };
            let shift = vreinterpretq_s32_u32(vandq_u32(starts, vdupq_n_u32(7)));
            let offsets = vorrq_u32(
                vshlq_u32(gather(0x0302_0100), vnegq_s32(shift)),
                vshlq_u32(gather(0x0706_0504), vsubq_s32(vdupq_n_s32(32), shift)),
            );
            vaddq_s32(vreinterpretq_s32_u32(vandq_u32(offsets, mask)), vdupq_n_s32(base))
        };
        store(last, decode(count - 4));
        for (group, to) in out[..count - 1].as_chunks_mut().0.iter_mut().enumerate() {
            store(to, decode(group * 4));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, integer, run};
    use proptest::prelude::*;

    #[test]
    fn offsets_are_read_least_significant_bit_first() {
        let mut out = [0; 9];
        let packed = [0b1101_0001, 0b0101_1000, 0b0001_1111, 0b1111_1101, 0xff];
        assert_eq!(unpack(&packed, 10, 3, &mut out), Some(4));
        assert_eq!(out, [11, 12, 13, 14, 15, 16, 17, 10, 15]);
    }

    #[test]
    fn short_input_and_too_many_bits_are_refused() {
        let mut out = [7; 9];
        assert_eq!(unpack(&[0; 3], 0, 3, &mut out), None);
        assert_eq!(unpack(&[0; 64], 0, 33, &mut out), None);
        assert_eq!(unpack(&[], 0, u32::MAX, &mut []), None);
        assert_eq!(out, [7; 9]);
    }

    #[test]
    fn unpack_equals_its_twin_whatever_follows_the_run() {
        check((run(any::<u8>()), integer(), 0..70usize), |(packed, base, count)| {
            for bits in 0..=32 {
                let bytes = (count * bits as usize).div_ceil(8);
                let (mut fast, mut twin) = (vec![7; count], vec![8; count]);
                let Some(exact) = packed.get(..bytes) else {
                    assert_eq!(unpack(&packed, base, bits, &mut fast), None);
                    continue;
                };
                scalar::unpack(exact, base, bits, &mut twin);
                for input in [exact, &packed] {
                    fast.fill(7);
                    assert_eq!(unpack(input, base, bits, &mut fast), Some(bytes));
                    assert_eq!(fast, twin, "{bits} bits");
                }
            }
        });
    }

    #[test]
    fn a_run_packed_in_its_span_comes_back() {
        check((run(integer()), 0..32u32), |(values, narrowing)| {
            let values: Vec<i32> =
                values.iter().chain(&[0]).map(|value| value >> narrowing).collect();
            let (base, bits) = crate::span(&values);
            let (mut packed, mut out) = (Vec::new(), vec![7; values.len()]);
            crate::pack(&values, base, bits, &mut packed);
            assert_eq!(unpack(&packed, base, bits, &mut out), Some(packed.len()));
            assert_eq!(out, values);
        });
    }
}
