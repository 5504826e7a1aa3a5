//! Vector kernels, each beside its scalar twin.
//!
//! Every kernel takes slices of any length and alignment and gives the same bits with AVX2
//! (detected at run time), with NEON and with its twin, which serves all other targets. A server
//! and its clients therefore agree whatever they run on.
//!
//! ```
//! use worldkeep_simd::{pack, quantise, span, unpack};
//!
//! let mut steps = [0; 3];
//! quantise(&[10.0, 10.6, 11.4], 0.5, &mut steps);
//! let (base, bits) = span(&steps);
//! let mut packed = Vec::new();
//! pack(&steps, base, bits, &mut packed);
//!
//! let mut received = [0; 3];
//! assert_eq!(unpack(&packed, base, bits, &mut received), Some(1));
//! assert_eq!(received, [20, 21, 23]);
//! ```

/// Calls a kernel in the `avx2`, `neon` or `scalar` module beside the caller.
///
/// Kernels check their own bounds, so the instruction set is the only condition for a sound call.
macro_rules! dispatch {
    ($($call:tt)*) => {
        match () {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has the features that the kernel is compiled for.
            () if crate::lanes::detected() => unsafe { avx2::$($call)* },
            #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
            // SAFETY: the processor has NEON.
            () if crate::lanes::detected() => unsafe { neon::$($call)* },
            () => scalar::$($call)*,
        }
    };
}

/// [`dispatch`] for a kernel that has no `neon` module.
macro_rules! dispatch_avx2 {
    ($($call:tt)*) => {
        match () {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has the features that the kernel is compiled for.
            () if crate::lanes::detected() => unsafe { avx2::$($call)* },
            () => scalar::$($call)*,
        }
    };
}

#[cfg(test)]
mod cases;
mod diff;
mod distance;
mod filter;
mod pack;
mod prefetch;
mod quantise;
mod select;
mod span;
mod sum;
mod unpack;

#[cfg(target_arch = "x86_64")]
#[path = "lanes/avx2.rs"]
mod lanes;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#[path = "lanes/neon.rs"]
mod lanes;

pub use diff::diff;
pub use distance::{count_below, distance_squared};
pub use filter::filter_greater;
pub use pack::pack;
pub use prefetch::prefetch;
pub use quantise::{dequantise, quantise, quantise_one};
pub use select::{keep_range_32, keep_range_64, keep_side_f32, keep_side_f64};
pub use span::span;
pub use sum::{sum_32, sum_64};
pub use unpack::unpack;

/// The kernels in use on this processor: `"avx2"`, `"neon"` or `"scalar"`.
pub fn instruction_set() -> &'static str {
    match () {
        #[cfg(target_arch = "x86_64")]
        () if lanes::detected() => "avx2",
        #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
        () if lanes::detected() => "neon",
        () => "scalar",
    }
}

#[cfg(test)]
mod tests {
    /// Otherwise the other tests would compare each twin with itself.
    #[test]
    fn a_processor_with_vector_instructions_uses_them() {
        #[cfg(target_arch = "x86_64")]
        assert_eq!(super::instruction_set() == "avx2", is_x86_feature_detected!("avx2"));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
        assert_eq!(super::instruction_set(), "neon");
    }
}
