//! Moves between slices and AVX2 registers. None needs alignment or touches memory outside its
//! argument, which lets the kernels do without pointers.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

/// Whether this processor runs the AVX2 kernels. The standard library caches the answer.
#[inline]
pub fn detected() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt")
}

/// A number with no padding, for which every bit pattern is valid.
pub trait Number: Copy {}
impl Number for u8 {}
impl Number for u32 {}
impl Number for i32 {}
impl Number for f32 {}
impl Number for u64 {}
impl Number for f64 {}

#[inline]
#[target_feature(enable = "avx2")]
pub fn load<T: Number, const N: usize>(from: &[T; N]) -> __m256i {
    const { assert!(size_of::<[T; N]>() == 32) };
    // SAFETY: `from` is 32 initialised bytes.
    unsafe { _mm256_loadu_si256(from.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn load_floats(from: &[f32; 8]) -> __m256 {
    _mm256_castsi256_ps(load(from))
}

/// Loads up to eight values. The lanes past them are zero.
#[inline]
#[target_feature(enable = "avx2")]
pub fn load_partial<T: Number>(from: &[T]) -> __m256i {
    const { assert!(size_of::<T>() == 4) };
    // An empty slice may dangle, and suppressing the fault for such an address is slow.
    if from.is_empty() {
        return _mm256_setzero_si256();
    }
    // SAFETY: only the lanes that the mask selects are accessed, and those lie within `from`.
    unsafe { _mm256_maskload_epi32(from.as_ptr().cast(), first_lanes(from.len())) }
}

/// Loads the first four and the last four of at least four values.
#[inline]
#[target_feature(enable = "avx2")]
pub fn load_ends<T: Number>(from: &[T]) -> __m256i {
    const { assert!(size_of::<T>() == 4) };
    let (first, last) = (&from[..4], &from[from.len() - 4..]);
    // SAFETY: each half is 16 initialised bytes.
    unsafe { _mm256_loadu2_m128i(last.as_ptr().cast(), first.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn store(to: &mut [i32; 8], lanes: __m256i) {
    // SAFETY: `to` is 32 writable bytes.
    unsafe { _mm256_storeu_si256(to.as_mut_ptr().cast(), lanes) }
}

/// Initialises eight values of a vector's spare capacity.
#[inline]
#[target_feature(enable = "avx2")]
pub fn store_spare<T: Number>(to: &mut [MaybeUninit<T>], lanes: __m256i) {
    const { assert!(size_of::<T>() == 4) };
    // SAFETY: the slice is 32 writable bytes.
    unsafe { _mm256_storeu_si256(to[..8].as_mut_ptr().cast(), lanes) }
}

/// The inverse of [`load_ends`]. Two plain stores, because masked ones are slow on AMD processors.
#[inline]
#[target_feature(enable = "avx2")]
pub fn store_ends(to: &mut [i32], lanes: __m256i) {
    assert!(to.len() >= 4);
    let (last, to) = (to.len() - 4, to.as_mut_ptr());
    // SAFETY: the four values at 0 and the four at `last` lie within `to`.
    unsafe { _mm256_storeu2_m128i(to.add(last).cast(), to.cast(), lanes) }
}

/// Each lane's own position.
#[inline]
#[target_feature(enable = "avx2")]
pub fn positions() -> __m256i {
    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
}

/// All ones in the first `count` lanes and zero in the rest.
#[inline]
#[target_feature(enable = "avx2")]
pub fn first_lanes(count: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count.min(8) as i32), positions())
}

/// One bit for each lane of a comparison.
#[inline]
#[target_feature(enable = "avx2")]
pub fn lane_bits(mask: __m256i) -> u32 {
    _mm256_movemask_ps(_mm256_castsi256_ps(mask)) as u32
}
