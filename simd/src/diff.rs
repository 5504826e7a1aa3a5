//! Finds the elements that differ between two versions of a column page.
#![allow(unsafe_code)]

/// ORs into bit `i` of `changed` whether element `i`, of `width` bytes, differs.
///
/// Bit `i` is bit `i % 64` of word `i / 64`. Widths of 1, 2, 4, 8 and 16 are vectorised.
///
/// # Panics
///
/// Unless `old` and `new` hold the same whole number of elements and `changed` has a bit for each.
pub fn diff(old: &[u8], new: &[u8], width: usize, changed: &mut [u64]) {
    assert_eq!(old.len(), new.len(), "both versions must have the same length");
    assert!(width > 0 && old.len().is_multiple_of(width), "a page must hold whole elements");
    assert!((old.len() / width).div_ceil(64) <= changed.len(), "each element needs a bit");
    match width {
        1 => diff_fixed::<1>(old, new, changed),
        2 => diff_fixed::<2>(old, new, changed),
        4 => diff_fixed::<4>(old, new, changed),
        8 => diff_fixed::<8>(old, new, changed),
        16 => diff_fixed::<16>(old, new, changed),
        _ => scalar::diff_any(old, new, width, changed),
    }
}

fn diff_fixed<const WIDTH: usize>(old: &[u8], new: &[u8], changed: &mut [u64]) {
    dispatch!(diff::<WIDTH>(old, new, changed))
}

mod scalar {
    pub fn diff<const WIDTH: usize>(old: &[u8], new: &[u8], changed: &mut [u64]) {
        diff_any(old, new, WIDTH, changed);
    }

    /// Always inlined, so that a constant width turns each comparison into one instruction.
    #[inline(always)]
    pub fn diff_any(old: &[u8], new: &[u8], width: usize, changed: &mut [u64]) {
        let word_bytes = width.saturating_mul(64);
        for ((old, new), word) in old.chunks(word_bytes).zip(new.chunks(word_bytes)).zip(changed) {
            let elements = old.chunks_exact(width).zip(new.chunks_exact(width));
            for (bit, (old, new)) in elements.enumerate() {
                *word |= u64::from(old != new) << bit;
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn diff<const WIDTH: usize>(old: &[u8], new: &[u8], changed: &mut [u64]) {
        let whole_words = old.len() / (64 * WIDTH);
        let (old, old_rest) = old.split_at(whole_words * 64 * WIDTH);
        let (new, new_rest) = new.split_at(old.len());
        let words = old.chunks_exact(64 * WIDTH).zip(new.chunks_exact(64 * WIDTH));
        for ((old, new), word) in words.zip(&mut *changed) {
            *word |= differing::<WIDTH>(old, new);
        }
        if !old_rest.is_empty() {
            changed[whole_words] |= differing::<WIDTH>(old_rest, new_rest);
        }
    }

    /// The bits of up to 64 elements.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn differing<const WIDTH: usize>(old: &[u8], new: &[u8]) -> u64 {
        let ((old, old_tail), (new, new_tail)) = (old.as_chunks::<32>(), new.as_chunks::<32>());
        let lanes = 32 / WIDTH;
        let mut word = 0;
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            let differing = !equal::<WIDTH>(load(old), load(new)) & (u32::MAX >> (32 - lanes));
            word |= u64::from(differing) << (index * lanes);
        }
        if !old_tail.is_empty() {
            let mut tail = [0];
            super::scalar::diff::<WIDTH>(old_tail, new_tail, &mut tail);
            word |= tail[0] << (old.len() * lanes);
        }
        word
    }

    /// One bit for each element of a register.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn equal<const WIDTH: usize>(old: __m256i, new: __m256i) -> u32 {
        let quads = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(old, new))) as u32;
        match WIDTH {
            1 => _mm256_movemask_epi8(_mm256_cmpeq_epi8(old, new)) as u32,
            2 => {
                let equal = _mm256_cmpeq_epi16(old, new);
                let high = _mm256_extracti128_si256::<1>(equal);
                _mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(equal), high)) as u32
            }
            4 => lane_bits(_mm256_cmpeq_epi32(old, new)),
            8 => quads,
            16 => {
                let both_halves = quads & (quads >> 1);
                (both_halves & 1) | ((both_halves >> 1) & 2)
            }
            _ => unreachable!("no kernel for this width"),
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use crate::lanes::*;
    use std::arch::aarch64::*;

    /// Takes 16 elements a step, because gathering bits from lanes is the costly part on NEON.
    #[target_feature(enable = "neon")]
    pub fn diff<const WIDTH: usize>(old: &[u8], new: &[u8], changed: &mut [u64]) {
        let (olds, news) = (old.chunks_exact(16 * WIDTH), new.chunks_exact(16 * WIDTH));
        let (steps, old_tail, new_tail) = (olds.len(), olds.remainder(), news.remainder());
        let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
        for (step, (old, new)) in olds.zip(news).enumerate() {
            let differences = differences::<WIDTH>(old.as_chunks().0, new.as_chunks().0);
            let bits = vandq_u8(vtstq_u8(differences, differences), weights);
            let bits = [vaddv_u8(vget_low_u8(bits)), vaddv_u8(vget_high_u8(bits))];
            changed[step / 4] |= u64::from(u16::from_le_bytes(bits)) << (step % 4 * 16);
        }
        if !old_tail.is_empty() {
            let mut tail = [0];
            super::scalar::diff::<WIDTH>(old_tail, new_tail, &mut tail);
            changed[steps / 4] |= tail[0] << (steps % 4 * 16);
        }
    }

    /// Folds neighbouring bytes until one is left for each element, non-zero if it differs.
    #[inline]
    #[target_feature(enable = "neon")]
    fn differences<const WIDTH: usize>(old: &[[u8; 16]], new: &[[u8; 16]]) -> uint8x16_t {
        let mut registers = [vdupq_n_u8(0); WIDTH];
        for (index, register) in registers.iter_mut().enumerate() {
            *register = vreinterpretq_u8_u32(veorq_u32(load(&old[index]), load(&new[index])));
        }
        for round in 1..=WIDTH.ilog2() {
            for index in 0..WIDTH >> round {
                registers[index] = vpmaxq_u8(registers[2 * index], registers[2 * index + 1]);
            }
        }
        registers[0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::check;
    use proptest::{collection::vec, prelude::*, sample::Index, sample::select};

    #[test]
    fn a_changed_element_sets_its_bit_and_clears_none() {
        let mut new = [0; 512 * 4];
        new[7] = 1;
        new[511 * 4] = 0x80;
        let mut changed = [1, 0, 0, 0, 0, 0, 0, 0];
        diff(&[0; 512 * 4], &new, 4, &mut changed);
        assert_eq!(changed, [0b11, 0, 0, 0, 0, 0, 0, 1 << 63]);
    }

    #[test]
    fn diff_equals_its_twin_and_finds_exactly_the_edits() {
        let widths = select(&[1usize, 2, 4, 8, 16, 3, 12, 32]);
        let counts = prop_oneof![0..70usize, 0..600usize, Just(512)];
        let edits = vec((any::<Index>(), 0..8u32), 0..80);
        check((widths, counts, 0..32usize, edits), |(width, count, offset, edits)| {
            let old: Vec<u8> = (0..offset + count * width).map(|at| (at * 37) as u8).collect();
            let old = &old[offset..];
            let mut new = old.to_vec();
            let mut expected = [1 << offset; 10];
            let (mut fast, mut twin) = (expected, expected);
            for (at, bit) in edits.iter().filter(|_| count > 0) {
                let at = at.index(old.len());
                new[at] = old[at] ^ (1 << bit);
                expected[at / width / 64] |= 1 << (at / width % 64);
            }
            diff(old, &new, width, &mut fast);
            scalar::diff_any(old, &new, width, &mut twin);
            assert_eq!((fast, twin), (expected, expected));
        });
    }
}
