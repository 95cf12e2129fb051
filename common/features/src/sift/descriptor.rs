//! The descriptor of a keypoint of scale σ.
//!
//! A grid of 4 × 4 cells, each 3σ wide, is turned to the keypoint's direction. A pixel's gradient
//! magnitude, weighted by a Gaussian of half the grid's width, is shared linearly among the two
//! nearest rows, columns and of 8 directions. The 128 sums are clipped at 0.2 of their length,
//! scaled to a length of 512 and rounded to bytes.

use std::f32::consts::TAU;

use fearless_simd::{f32x8, i32x8, prelude::*};
use fearless_simd_macros::simd;

use super::DIM;
use super::gradients::{Gradients, PLACES, RADIUS, SPAN, Span, Window};

/// The cells along a side of the grid.
pub const CELLS: usize = 4;
/// The width of a cell, in units of the keypoint's scale.
pub const CELL: f32 = 3.0;

const DIRECTIONS: usize = 8;
/// The gaps between the centres of cells along a side, with one beyond each end.
const GAPS: usize = CELLS + 1;
/// Lowe's bound on a bin, which keeps a few strong gradients from ruling the descriptor.
const CLIP: f32 = 0.2;
/// The length at which OpenCV rounds a descriptor to bytes.
const LENGTH: f32 = 512.0;

/// A span's pixels in the grid. Each lies in a box whose eight corners are bins.
#[derive(Clone, Default)]
#[repr(align(32))]
struct Votes {
    /// Only the low byte counts. Outside the grid it is arbitrary, and the weight is zero.
    boxes: [i32; SPAN],
    weights: [f32; SPAN],
    /// How far into its box a pixel lies, from 0 to 1, by row, column and direction.
    fractions: [[f32; SPAN]; 3],
}

/// Room for the votes of one descriptor.
pub struct Describer(Vec<Votes>);

impl Describer {
    pub fn new() -> Self {
        Self(vec![Votes::default(); Gradients::MOST])
    }

    /// The descriptor for a direction in turns, unless the gradient is zero all over the grid.
    #[simd]
    pub fn describe<S: Simd>(
        &mut self,
        simd: S,
        spans: &[Span],
        sigma: f32,
        direction: f32,
    ) -> Option<[u8; DIM]> {
        let votes = self.place(simd, spans, CELL * sigma, direction);
        quantise(simd, histogram(simd, votes))
    }

    /// The votes of those spans that touch the grid.
    #[inline(always)]
    fn place<S: Simd>(&mut self, simd: S, spans: &[Span], cell: f32, direction: f32) -> &[Votes] {
        let window = Window::new(cell * CELLS as f32 / 2.0, RADIUS);
        let (sin, cos) = (direction * TAU).sin_cos();
        // One rotation both turns a pixel into the grid and measures it in cells.
        let sin = sin / cell;
        let cos = cos / cell;
        let half = GAPS as f32 / 2.0;
        let places = f32x8::load_array(simd, PLACES);
        let zero = f32x8::splat(simd, 0.0);
        let mut count = 0;
        for span in spans {
            let x = places + span.x as f32;
            let y = f32x8::splat(simd, span.y as f32);
            let row = x.mul_add(sin, y * cos);
            let column = x.mul_sub(cos, y * sin);
            let inside = row.abs().max(column.abs()).simd_lt(half - 1e-5);
            let turn = (f32x8::load_array(simd, span.directions) - direction) * DIRECTIONS as f32;
            // From here on they count from the corner of the first box.
            let row = row + half;
            let column = column + half;
            let floors = [row.floor(), column.floor(), turn.floor()];
            let first =
                floors[0].mul_add((GAPS * DIRECTIONS) as f32, floors[1] * DIRECTIONS as f32);
            let bin = i32x8::truncate_from(floors[2]) & (DIRECTIONS as i32 - 1);
            self.0[count] = Votes {
                boxes: (i32x8::truncate_from(first) + bin).to_array(),
                weights: inside.select(window.weigh(simd, span), zero).to_array(),
                fractions: [
                    (row - floors[0]).to_array(),
                    (column - floors[1]).to_array(),
                    (turn - floors[2]).to_array(),
                ],
            };
            // A span outside the grid is overwritten by the next, which saves a branch.
            count += usize::from(inside.any_true());
        }
        &self.0[..count]
    }
}

/// Shares the votes among the bins.
#[inline(always)]
fn histogram<S: Simd>(simd: S, votes: &[Votes]) -> [f32; DIM] {
    // Each box sums the shares of its own eight corners, so a vote is one vector addition. Bit
    // `axis` of a corner's number says whether it takes that axis's fraction f, or 1 − f.
    let mut shares = [(f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0)); 3];
    for (axis, (slope, base)) in shares.iter_mut().enumerate() {
        *base = f32x8::from_fn(simd, |corner| (!corner >> axis & 1) as f32);
        *slope = base.mul_add(-2.0, 1.0);
    }
    let mut boxes = [f32x8::splat(simd, 0.0); 1 << u8::BITS];
    // Neighbouring pixels often share a box. Taking spans by turns, none waits for the last.
    for group in votes.chunks(32) {
        for lane in 0..SPAN {
            for votes in group {
                let mut share = f32x8::splat(simd, 1.0);
                for (fractions, (slope, base)) in votes.fractions.iter().zip(shares) {
                    share *= slope.mul_add(fractions[lane], base);
                }
                let sums = &mut boxes[usize::from(votes.boxes[lane] as u8)];
                *sums = share.mul_add(votes.weights[lane], *sums);
            }
        }
    }
    // Each bin is a corner of eight boxes: four around its cell, in two neighbouring directions.
    let mut bins = [0.0; DIM];
    for (cell, bins) in bins.as_chunks_mut::<DIRECTIONS>().0.iter_mut().enumerate() {
        for corner in 0..4 {
            let gap = (cell / CELLS + 1 - corner % 2) * GAPS + cell % CELLS + 1 - corner / 2;
            let boxes = &boxes[gap * DIRECTIONS..][..DIRECTIONS];
            for (bin, sum) in bins.iter_mut().enumerate() {
                *sum += boxes[bin][corner] + boxes[(bin + DIRECTIONS - 1) % DIRECTIONS][corner + 4];
            }
        }
    }
    bins
}

#[inline(always)]
fn quantise<S: Simd>(simd: S, mut bins: [f32; DIM]) -> Option<[u8; DIM]> {
    let most = CLIP * length(simd, &bins);
    if most == 0.0 {
        return None;
    }
    bins.iter_mut().for_each(|bin| *bin = bin.min(most));
    let scale = LENGTH / length(simd, &bins);
    let mut bytes = [0; DIM];
    for (bytes, &bins) in bytes.as_chunks_mut::<SPAN>().0.iter_mut().zip(bins.as_chunks().0) {
        let rounded = f32x8::load_array(simd, bins).mul_add(scale, 0.5).min(255.0);
        *bytes = i32x8::truncate_from(rounded).to_array().map(|value| value as u8);
    }
    Some(bytes)
}

#[inline(always)]
fn length<S: Simd>(simd: S, bins: &[f32; DIM]) -> f32 {
    let mut squares = f32x8::splat(simd, 0.0);
    for &bins in bins.as_chunks().0 {
        let bins = f32x8::load_array(simd, bins);
        squares = bins.mul_add(bins, squares);
    }
    squares.reduce_sum().sqrt()
}
