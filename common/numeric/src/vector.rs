//! Dot products and lengths.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

/// The dot product of two vectors of one length.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len(), "vectors of different lengths");
    dispatch!(crate::level(), simd => dot_with(simd, a, b))
}

#[simd]
fn dot_with<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let (mut low, mut high) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        low = f32x16::from_slice(simd, &a[..16]).mul_add(f32x16::from_slice(simd, &b[..16]), low);
        high = f32x16::from_slice(simd, &a[16..]).mul_add(f32x16::from_slice(simd, &b[16..]), high);
    }
    (low + high).reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// Scales `vector` to unit length and returns the length it had. A zero vector stays zero.
pub fn normalise(vector: &mut [f32]) -> f32 {
    let length = dot(vector, vector).sqrt();
    if length > 0.0 {
        let scale = length.recip();
        vector.iter_mut().for_each(|value| *value *= scale);
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_matches_f64_at_every_level_and_length() {
        for len in [0, 1, 31, 32, 33, 1000] {
            let a: Vec<f32> = (0..len).map(|i| (i as f32).sin()).collect();
            let b: Vec<f32> = (0..len).map(|i| (i as f32 * 0.7).cos()).collect();
            let exact: f64 = a.iter().zip(&b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
            for (name, level) in crate::available_levels() {
                let got = dispatch!(level, simd => dot_with(simd, &a, &b));
                assert!((f64::from(got) - exact).abs() < 1e-4, "{name}, length {len}");
            }
        }
    }

    #[test]
    fn normalise_leaves_zero_alone() {
        let (mut zero, mut other) = ([0.0; 3], [3.0, 4.0]);
        assert_eq!((normalise(&mut zero), normalise(&mut other)), (0.0, 5.0));
        assert_eq!((zero, other), ([0.0; 3], [0.6, 0.8]));
    }
}
