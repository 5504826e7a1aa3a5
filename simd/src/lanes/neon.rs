//! Moves between slices and NEON registers. None needs alignment or touches memory outside its
//! argument, which lets the kernels do without pointers.
#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::mem::MaybeUninit;

/// Always true: this module is compiled only for targets that guarantee NEON.
#[inline]
pub fn detected() -> bool {
    true
}

/// A number with no padding, for which every bit pattern is valid.
pub trait Number: Copy {}
impl Number for u8 {}
impl Number for u32 {}
impl Number for i32 {}
impl Number for f32 {}

#[inline]
pub fn load<T: Number, const N: usize>(from: &[T; N]) -> uint32x4_t {
    const { assert!(size_of::<[T; N]>() == 16) };
    // SAFETY: `from` is 16 initialised bytes.
    unsafe { from.as_ptr().cast::<uint32x4_t>().read_unaligned() }
}

#[inline]
#[target_feature(enable = "neon")]
pub fn load_floats(from: &[f32; 4]) -> float32x4_t {
    vreinterpretq_f32_u32(load(from))
}

#[inline]
pub fn store(to: &mut [i32; 4], lanes: int32x4_t) {
    // SAFETY: `to` is four writable values.
    unsafe { vst1q_s32(to.as_mut_ptr(), lanes) }
}

/// Initialises four values of a vector's spare capacity.
#[inline]
pub fn store_spare<T: Number>(to: &mut [MaybeUninit<T>], lanes: uint32x4_t) {
    const { assert!(size_of::<T>() == 4) };
    // SAFETY: the slice is 16 writable bytes.
    unsafe { to[..4].as_mut_ptr().cast::<uint32x4_t>().write_unaligned(lanes) }
}

/// One bit for each lane of a comparison.
#[inline]
#[target_feature(enable = "neon")]
pub fn lane_bits(mask: uint32x4_t) -> u32 {
    vaddvq_u32(vandq_u32(mask, load(&[1u32, 2, 4, 8])))
}
