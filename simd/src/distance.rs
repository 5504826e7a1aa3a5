//! Measures how far points are from an observer, and counts those within a bound.
//!
//! Multiplying and adding stay separate operations: a fused one rounds differently. Processors also
//! disagree on the sign and payload of a NaN, so every NaN result becomes `f32::NAN`.
#![allow(unsafe_code)]

/// Below this many values, the inlined twin is done sooner than a call to a kernel.
const VECTOR_VALUES_MIN: usize = 24;

/// Appends `(xs[i] - x)² + (ys[i] - y)²` to `out` for each point.
///
/// # Panics
///
/// If `xs` and `ys` differ in length.
#[inline]
pub fn distance_squared(xs: &[f32], ys: &[f32], x: f32, y: f32, out: &mut Vec<f32>) {
    assert_eq!(xs.len(), ys.len(), "each point needs both coordinates");
    if xs.len() < VECTOR_VALUES_MIN {
        return scalar::distance_squared(xs, ys, x, y, out);
    }
    dispatch!(distance_squared(xs, ys, x, y, out))
}

/// How many values are less than `bound`. A NaN never is.
#[inline]
pub fn count_below(values: &[f32], bound: f32) -> usize {
    if values.len() < VECTOR_VALUES_MIN {
        return scalar::count_below(values, bound);
    }
    dispatch!(count_below(values, bound))
}

mod scalar {
    #[inline]
    pub fn distance_squared(xs: &[f32], ys: &[f32], x: f32, y: f32, out: &mut Vec<f32>) {
        out.extend(xs.iter().zip(ys).map(|(point_x, point_y)| {
            let (dx, dy) = (point_x - x, point_y - y);
            let sum = dx * dx + dy * dy;
            if sum.is_nan() { f32::NAN } else { sum }
        }));
    }

    #[inline]
    pub fn count_below(values: &[f32], bound: f32) -> usize {
        values.iter().filter(|value| **value < bound).count()
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use crate::lanes::*;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    pub fn distance_squared(xs: &[f32], ys: &[f32], x: f32, y: f32, out: &mut Vec<f32>) {
        let count = xs.len();
        out.reserve(count + 8);
        let spare = out.spare_capacity_mut();
        let measure = |xs, ys| {
            let dx = _mm256_sub_ps(_mm256_castsi256_ps(xs), _mm256_set1_ps(x));
            let dy = _mm256_sub_ps(_mm256_castsi256_ps(ys), _mm256_set1_ps(y));
            let sum = _mm256_add_ps(_mm256_mul_ps(dx, dx), _mm256_mul_ps(dy, dy));
            let is_nan = _mm256_cmp_ps::<_CMP_UNORD_Q>(sum, sum);
            _mm256_castps_si256(_mm256_blendv_ps(sum, _mm256_set1_ps(f32::NAN), is_nan))
        };
        let ((xs, x_tail), (ys, y_tail)) = (xs.as_chunks::<8>(), ys[..count].as_chunks::<8>());
        for ((xs, ys), to) in xs.iter().zip(ys).zip(spare.as_chunks_mut::<8>().0) {
            store_spare(to, measure(load(xs), load(ys)));
        }
        store_spare(
            &mut spare[xs.len() * 8..],
            measure(load_partial(x_tail), load_partial(y_tail)),
        );
        // SAFETY: the whole chunks and the tail initialised at least `count` values.
        unsafe { out.set_len(out.len() + count) };
    }

    #[target_feature(enable = "avx2,popcnt")]
    pub fn count_below(values: &[f32], bound: f32) -> usize {
        let below = |values| {
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(values, _mm256_set1_ps(bound))) as u32
        };
        let (chunks, tail) = values.as_chunks::<8>();
        let tail_bits = below(_mm256_castsi256_ps(load_partial(tail))) & ((1 << tail.len()) - 1);
        let mut count = tail_bits.count_ones() as usize;
        for chunk in chunks {
            count += below(load_floats(chunk)).count_ones() as usize;
        }
        count
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod neon {
    use super::scalar;
    use crate::lanes::*;
    use std::arch::aarch64::*;

    #[target_feature(enable = "neon")]
    pub fn distance_squared(xs: &[f32], ys: &[f32], x: f32, y: f32, out: &mut Vec<f32>) {
        let count = xs.len();
        let (Some(last_xs), Some(last_ys)) = (xs.last_chunk(), ys[..count].last_chunk()) else {
            return scalar::distance_squared(xs, ys, x, y, out);
        };
        out.reserve(count);
        let spare = out.spare_capacity_mut();
        let measure = |xs, ys| {
            let dx = vsubq_f32(load_floats(xs), vdupq_n_f32(x));
            let dy = vsubq_f32(load_floats(ys), vdupq_n_f32(y));
            let sum = vaddq_f32(vmulq_f32(dx, dx), vmulq_f32(dy, dy));
            vreinterpretq_u32_f32(vbslq_f32(vceqq_f32(sum, sum), sum, vdupq_n_f32(f32::NAN)))
        };
        let points = xs.as_chunks().0.iter().zip(ys.as_chunks().0);
        for ((xs, ys), to) in points.zip(spare.as_chunks_mut::<4>().0) {
            store_spare(to, measure(xs, ys));
        }
        store_spare(&mut spare[count - 4..], measure(last_xs, last_ys));
        // SAFETY: the whole chunks and the overlapping last one initialised `count` values.
        unsafe { out.set_len(out.len() + count) };
    }

    #[target_feature(enable = "neon")]
    pub fn count_below(values: &[f32], bound: f32) -> usize {
        let (chunks, tail) = values.as_chunks::<4>();
        let mut counts = vdupq_n_u64(0);
        for chunk in chunks {
            let below = vcltq_f32(load_floats(chunk), vdupq_n_f32(bound));
            counts = vpadalq_u32(counts, vshrq_n_u32::<31>(below));
        }
        vaddvq_u64(counts) as usize + scalar::count_below(tail, bound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cases::{check, float, run};

    #[test]
    fn distances_are_appended() {
        let mut out = vec![-1.0];
        distance_squared(
            &[4.0, 1.0, -4.0, 1.5, 0.0],
            &[6.0, 2.0, 14.0, 2.0, 0.0],
            1.0,
            2.0,
            &mut out,
        );
        assert_eq!(out, [-1.0, 25.0, 0.0, 169.0, 0.25, 5.0]);
    }

    #[test]
    fn neither_nan_nor_the_bound_is_below_the_bound() {
        let values = [1.0, 2.0, f32::NAN, -f32::NAN, f32::NEG_INFINITY, f32::INFINITY];
        assert_eq!(count_below(&values, 2.0), 2);
        assert_eq!(count_below(&values, f32::NAN), 0);
    }

    #[test]
    fn distance_squared_equals_its_twin() {
        check((run(float()), run(float()), float(), float()), |(xs, ys, x, y)| {
            let count = xs.len().min(ys.len());
            let (mut fast, mut twin) = (vec![7.0], vec![7.0]);
            distance_squared(&xs[..count], &ys[..count], x, y, &mut fast);
            scalar::distance_squared(&xs[..count], &ys[..count], x, y, &mut twin);
            let bits = |values: Vec<f32>| Vec::from_iter(values.into_iter().map(f32::to_bits));
            assert_eq!(bits(fast), bits(twin));
        });
    }

    #[test]
    fn count_below_equals_its_twin() {
        check((run(float()), float()), |(values, bound)| {
            assert_eq!(count_below(&values, bound), scalar::count_below(&values, bound));
        });
    }
}
