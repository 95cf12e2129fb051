//! Max-pooling with its ReLU.
//!
//! Only a pool's winner has a gradient, so the backward pass must know which position won. Each
//! candidate's number replaces the four lowest bits of its mantissa, which changes it by two parts
//! in a million at most, and the maximum then carries its own origin at almost no cost.

use fearless_simd::{f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use crate::architecture::{Architecture, Configuration};
use crate::matrix::Lanes;

const TAG: u32 = 0b1111;

/// `value`, marked as the pool's candidate of this `number`.
#[inline(always)]
pub(crate) fn tagged<S: Simd>(value: f32x16<S>, number: usize) -> f32x16<S> {
    (value.bitcast::<u32x16<S>>() & !TAG | number as u32).bitcast()
}

/// The number of the candidate that a pooled value came from, counted along the rows.
#[inline(always)]
pub(crate) fn winner(value: f32) -> usize {
    (value.to_bits() & TAG) as usize
}

/// The ReLU. A tagged zero is a tiny positive number, and becomes zero again.
#[inline(always)]
pub(crate) fn rectified<S: Simd>(simd: S, value: f32x16<S>) -> f32x16<S> {
    value.simd_gt(f32::MIN_POSITIVE).select(value, f32x16::splat(simd, 0.0))
}

/// The second pool of one patch, whose corner is the first position of `responses`.
#[simd]
pub(crate) fn forward<S: Simd>(
    simd: S,
    architecture: Architecture,
    responses: &[Lanes],
    stride: usize,
    windows: &mut [Lanes],
) {
    match architecture.configuration() {
        Configuration::A => pool::<S, 2, 5>(simd, responses, stride, windows),
        Configuration::B => pool::<S, 3, 3>(simd, responses, stride, windows),
    }
}

#[inline(always)]
fn pool<S: Simd, const SIDE: usize, const ACROSS: usize>(
    simd: S,
    responses: &[Lanes],
    stride: usize,
    windows: &mut [Lanes],
) {
    for (band, windows) in windows.as_chunks_mut::<ACROSS>().0.iter_mut().enumerate() {
        let mut best = [f32x16::splat(simd, 0.0); ACROSS];
        for y in 0..SIDE {
            let row = &responses[(band * SIDE + y) * stride..][..SIDE * ACROSS];
            for window in 0..ACROSS {
                for x in 0..SIDE {
                    let candidate = tagged(row[window * SIDE + x].load(simd), y * SIDE + x);
                    best[window] = best[window].max(candidate);
                }
            }
        }
        for (window, best) in windows.iter_mut().zip(best) {
            window.store(rectified(simd, best));
        }
    }
}
