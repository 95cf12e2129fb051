//! The first convolution, with its pool and ReLU: from pixels to cells.
//!
//! cell(x, y) = max(0, max over i, j ∈ {0, 1} of b + Σᵤᵥ w(u, v) · pixel(2x + i + u, 2y + j + v))
//!
//! Paper is 0 and ink is 1, so a cell that sees only paper needs no arithmetic.

use fearless_simd::{f32x8, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::pool::{rectified, tagged, winner};
use crate::matrix::{LANES, Lanes};
use crate::parameters::Layer;

/// The side of the square of pixels that is read for a cell, whatever the filters' size.
pub(crate) const FIELD: usize = 8;

/// A picture of ink, from some corner onwards.
#[derive(Clone, Copy)]
pub(crate) struct Pixels<'a> {
    pub values: &'a [f32],
    pub stride: usize,
}

impl Pixels<'_> {
    /// The picture from the corner of the cell (x, y) onwards.
    #[inline(always)]
    pub fn at_cell(self, x: usize, y: usize) -> Self {
        Self { values: &self.values[2 * (y * self.stride + x)..], ..self }
    }

    #[inline(always)]
    fn row(&self, x: usize, y: usize) -> &[f32] {
        &self.values[y * self.stride + x..][..FIELD]
    }
}

/// Turns the bytes of rendered ink into the network's input.
#[inline(always)]
pub(crate) fn read_ink(bytes: &[u8], values: &mut [f32]) {
    for (value, &byte) in values.iter_mut().zip(bytes) {
        *value = f32::from(byte) * (1.0 / 255.0);
    }
}

/// Computes a run of `cells` along a row, the first of which lies at the corner of `pixels`.
#[simd]
pub(crate) fn forward<S: Simd>(simd: S, layer: &Layer, pixels: Pixels<'_>, cells: &mut [Lanes]) {
    let weights = &layer.weight.lanes[..];
    let bias = layer.bias.lanes[0].load(simd);
    for (x, target) in cells.iter_mut().enumerate() {
        let pixels = pixels.at_cell(x, 0);
        let mut darkest = f32x8::splat(simd, 0.0);
        for y in 0..FIELD {
            darkest = darkest.max(f32x8::from_slice(simd, pixels.row(0, y)));
        }
        let best = if !darkest.simd_gt(0.0).any_true() {
            tagged(bias, 0)
        } else if weights.len() == 7 * 7 {
            best_of_four::<S, 7>(simd, weights, bias, pixels)
        } else {
            best_of_four::<S, 5>(simd, weights, bias, pixels)
        };
        target.store(rectified(simd, best));
    }
}

/// The convolution at the pool's four positions, and the greatest of those.
#[inline(always)]
fn best_of_four<S: Simd, const SIDE: usize>(
    simd: S,
    weights: &[Lanes],
    bias: f32x16<S>,
    pixels: Pixels<'_>,
) -> f32x16<S> {
    let mut sums = [bias; 4];
    for (y, weights) in weights.as_chunks::<SIDE>().0.iter().enumerate() {
        let rows = [pixels.row(0, y), pixels.row(0, y + 1)];
        for x in 0..SIDE {
            let weight = weights[x].load(simd);
            for i in 0..4 {
                sums[i] = weight.mul_add(rows[i / 2][x + i % 2], sums[i]);
            }
        }
    }
    tagged(sums[0], 0).max(tagged(sums[1], 1)).max(tagged(sums[2], 2).max(tagged(sums[3], 3)))
}

/// Adds one patch's share to the layer's `gradient`. Its `cells` and their `errors` are maps of
/// the given `stride`, of which a square of `side` cells counts.
#[simd]
pub(crate) fn backward<S: Simd>(
    simd: S,
    pixels: Pixels<'_>,
    cells: &[Lanes],
    errors: &[Lanes],
    side: usize,
    stride: usize,
    gradient: &mut Layer,
) {
    // The side of the larger configuration's filters. The smaller one uses only its first rows.
    const ROWS: usize = FIELD - 1;
    let kernel = gradient.weight.rows().isqrt();
    let mut active = Vec::with_capacity(side * side);
    active.resize(side * side, (0, 0.0));
    for filter in 0..LANES {
        // Which cells are active is unpredictable, so they are listed without a branch.
        let mut count = 0;
        for y in 0..side {
            let row = cells[y * stride..][..side].iter().zip(&errors[y * stride..][..side]);
            for (x, (cell, error)) in row.enumerate() {
                let won = winner(cell.0[filter]);
                let corner = (2 * y + won / 2) * pixels.stride + 2 * x + won % 2;
                active[count] = (corner, error.0[filter]);
                count += usize::from(cell.0[filter].to_bits() != 0);
            }
        }
        let mut sums = [f32x8::splat(simd, 0.0); ROWS];
        let mut total = 0.0;
        for &(corner, error) in &active[..count] {
            for (y, sum) in sums.iter_mut().enumerate() {
                *sum = f32x8::from_slice(simd, pixels.row(corner, y)).mul_add(error, *sum);
            }
            total += error;
        }
        for (row, sum) in gradient.weight.lanes.chunks_exact_mut(kernel).zip(sums) {
            for (weight, sum) in row.iter_mut().zip(sum.to_array()) {
                weight.0[filter] += sum;
            }
        }
        gradient.bias.lanes[0].0[filter] += total;
    }
}
