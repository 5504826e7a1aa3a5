//! Maps floats to whole steps of a quantum, and back.
//!
//! The kernels divide, because multiplying by a reciprocal would round some values to another step.
#![allow(unsafe_code)]

/// The step kept for NaN. No number saturates to it.
const NAN_STEP: i32 = i32::MIN;

/// Sets each `out[i]` to [`quantise_one`] of `values[i]`.
///
/// # Panics
///
/// If `values` and `out` differ in length.
#[inline]
pub fn quantise(values: &[f32], quantum: f32, out: &mut [i32]) {
    assert_eq!(values.len(), out.len(), "each value needs one step");
    dispatch!(quantise(values, quantum, out))
}

/// `value / quantum` rounded to nearest, ties to even, saturating to `i32::MIN + 1..=i32::MAX`.
/// A NaN quotient gives `i32::MIN`.
#[inline]
pub fn quantise_one(value: f32, quantum: f32) -> i32 {
    let steps = value / quantum;
    if steps.is_nan() { NAN_STEP } else { (steps.round_ties_even() as i32).max(NAN_STEP + 1) }
}

/// The value that a step stands for: `step as f32 * quantum`, or NaN for `i32::MIN`.
#[inline]
pub fn dequantise(step: i32, quantum: f32) -> f32 {
    if step == NAN_STEP { f32::NAN } else { step as f32 * quantum }
}

mod scalar {
    pub fn quantise(values: &[f32], quantum: f32, out: &mut [i32]) {
        for (value, step) in values.iter().zip(out) {
            *step = super::quantise_one(*value, quantum);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn quantise(values: &[f32], quantum: f32, out: &mut [i32]) {
        let round = |values| {
            let steps = _mm256_div_ps(_mm256_castsi256_ps(values), _mm256_set1_ps(quantum));
            // The conversion gives `i32::MIN` for NaN and for overflow. Inverting that gives
            // `i32::MAX`, and subtracting a mask of -1 gives `i32::MIN + 1`.
            let high = _mm256_cmp_ps::<_CMP_GE_OQ>(steps, _mm256_set1_ps(-(i32::MIN as f32)));
            let low = _mm256_cmp_ps::<_CMP_LE_OQ>(steps, _mm256_set1_ps(i32::MIN as f32));
            let rounded = _mm256_xor_si256(_mm256_cvtps_epi32(steps), _mm256_castps_si256(high));
            _mm256_sub_epi32(rounded, _mm256_castps_si256(low))
        };
        if let (Some(last), Some(to)) = (values.last_chunk::<8>(), out.last_chunk_mut()) {
            store(to, round(load(last)));
            for (chunk, to) in values.as_chunks::<8>().0.iter().zip(out.as_chunks_mut().0) {
                store(to, round(load(chunk)));
            }
        } else if values.len() >= 4 {
            store_ends(out, round(load_ends(values)));
        } else {
            super::scalar::quantise(values, quantum, out);
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use super::NAN_STEP;
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn quantise(values: &[f32], quantum: f32, out: &mut [i32]) {
        let round = |values| {
            let steps = vdivq_f32(load_floats(values), vdupq_n_f32(quantum));
            let rounded = vmaxq_s32(vcvtnq_s32_f32(steps), vdupq_n_s32(NAN_STEP + 1));
            vbslq_s32(vceqq_f32(steps, steps), rounded, vdupq_n_s32(NAN_STEP))
        };
        let (Some(last), Some(to)) = (values.last_chunk(), out.last_chunk_mut()) else {
            return super::scalar::quantise(values, quantum, out);
        };
        store(to, round(last));
        for (chunk, to) in values.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
            store(to, round(chunk));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, float, run};

    #[test]
    fn ties_go_to_even_and_extremes_saturate() {
        let values = [0.25, 0.75, 1.25, -0.75, 0.3, 1e30, -1e30, f32::NEG_INFINITY, f32::NAN];
        let mut steps = [0; 9];
        quantise(&values, 0.5, &mut steps);
        assert_eq!(steps, [0, 2, 2, -2, 1, i32::MAX, i32::MIN + 1, i32::MIN + 1, i32::MIN]);
    }

    #[test]
    fn a_step_stands_for_a_multiple_of_the_quantum_or_nan() {
        assert_eq!(dequantise(-3, 0.5), -1.5);
        assert!(dequantise(i32::MIN, 0.5).is_nan());
    }

    #[test]
    fn quantise_equals_its_twin() {
        check((run(float()), float()), |(values, quantum)| {
            for quantum in [quantum, 1.0, 0.02] {
                let (mut fast, mut twin) = (vec![7; values.len()], vec![8; values.len()]);
                quantise(&values, quantum, &mut fast);
                scalar::quantise(&values, quantum, &mut twin);
                assert_eq!(fast, twin);
            }
        });
    }
}
