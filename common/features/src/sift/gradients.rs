//! The gradient around an extremum, which its orientations and descriptors share.
//!
//! It is taken by central differences in the extremum's own layer, with y pointing up, and kept
//! as a magnitude and a direction.

use std::f32::consts::{SQRT_2, TAU};

use fearless_simd::{f32x8, prelude::*};
use fearless_simd_macros::simd;

use super::descriptor::{CELL, CELLS};
use super::extrema::{Extremum, ScaleSpace};
use super::plane::{COLUMNS, MARGIN, ROWS};

/// The pixels of a span.
pub const SPAN: usize = 8;
/// 0, 1, 2 and so on: where each pixel lies in its span.
pub const PLACES: [f32; SPAN] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
/// The radius of the disc at the greatest scale, 1.6 · 2^(3.5/3).
pub const RADIUS: usize = 38;

/// Spans whose gradient is weaker than this, in grey levels, lie on blank paper and are left out.
const FLAT: f32 = 1.0 / 64.0;
/// The side of a patch of whole blocks that holds any disc, and a span beyond it.
const PATCH: usize = (2 * (RADIUS + 1) + COLUMNS + SPAN).next_multiple_of(COLUMNS);

/// The gradient at [`SPAN`] pixels of a row.
#[derive(Clone, Default)]
#[repr(align(32))]
pub struct Span {
    pub magnitudes: [f32; SPAN],
    /// Anticlockwise from the x axis, in turns from 0 to 1.
    pub directions: [f32; SPAN],
    /// The first pixel's column, relative to the extremum's.
    pub x: i32,
    /// The row, relative to the extremum's.
    pub y: i32,
}

/// Room for the gradient on one disc.
pub struct Gradients {
    patch: Vec<[f32; PATCH]>,
    spans: Vec<Span>,
}

impl Gradients {
    /// The most spans on a disc.
    pub const MOST: usize = (2 * RADIUS + 1) * (2 * RADIUS + 1).div_ceil(SPAN);

    pub fn new() -> Self {
        Self { patch: vec![[0.0; PATCH]; PATCH], spans: vec![Span::default(); Self::MOST] }
    }

    /// The gradient on the disc that the descriptor's grid sweeps as it turns, row by row.
    #[simd]
    pub fn around<S: Simd>(&mut self, simd: S, space: &ScaleSpace, extremum: &Extremum) -> &[Span] {
        let (x, y) = (extremum.sample.x, extremum.sample.y);
        let reach = extremum.sigma * CELL * (CELLS + 1) as f32 / SQRT_2;
        let radius = (reach as usize).min(RADIUS);
        // The image's outermost pixels have no central difference.
        let left = x.saturating_sub(radius).max(MARGIN + 1);
        let right = (x + radius).min(MARGIN + space.width - 2);
        let top = y.saturating_sub(radius).max(MARGIN + 1);
        let bottom = (y + radius).min(MARGIN + space.height - 2);

        // The blocks under the disc are copied side by side, so that a span is one plain load.
        let first_column = (left - 1) / COLUMNS;
        let first_strip = (top - 1) / ROWS;
        let strips = first_strip..(bottom + 1) / ROWS + 1;
        for (number, rows) in strips.zip(self.patch.as_chunks_mut::<ROWS>().0) {
            let strip = space.layers[extremum.sample.layer].strip(number);
            for column in first_column..(right + 1) / COLUMNS + 1 {
                for (row, line) in rows.iter_mut().zip(&strip.block(column).0) {
                    row.as_chunks_mut().0[column - first_column] = *line;
                }
            }
        }

        let places = f32x8::load_array(simd, PLACES);
        let mut count = 0;
        for row in top..bottom + 1 {
            let rise = row as i32 - y as i32;
            let half_chord = (reach * reach - (rise * rise) as f32).sqrt() as u8 as usize;
            let first = x.saturating_sub(half_chord).max(left);
            let last = (x + half_chord).min(right);
            let rows = &self.patch[row - 1 - first_strip * ROWS..][..3];
            for start in (first..last + 1).step_by(SPAN) {
                let at = start - first_column * COLUMNS;
                let dx = load(simd, &rows[1], at + 1) - load(simd, &rows[1], at - 1);
                let dy = load(simd, &rows[0], at) - load(simd, &rows[2], at);
                let inside = places.simd_le((last - start) as i32 as f32);
                let squares = inside.select(dx.mul_add(dx, dy * dy), f32x8::splat(simd, 0.0));
                // For now the span holds dx and dy, which are zero outside the disc. The root and
                // the arctangent are taken below, and only for the spans that are kept.
                self.spans[count] = Span {
                    magnitudes: inside.select(dx, squares).to_array(),
                    directions: inside.select(dy, squares).to_array(),
                    x: start as i32 - x as i32,
                    y: rise,
                };
                count += usize::from(squares.simd_gt(FLAT * FLAT).any_true());
            }
        }
        for span in &mut self.spans[..count] {
            let dx = f32x8::load_array(simd, span.magnitudes);
            let dy = f32x8::load_array(simd, span.directions);
            span.magnitudes = dx.mul_add(dx, dy * dy).sqrt().to_array();
            span.directions = direction(simd, dx, dy).to_array();
        }
        &self.spans[..count]
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, row: &[f32], at: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &row[at..at + SPAN])
}

/// The direction of (dx, dy) in turns, to 10⁻⁵ radians (Abramowitz and Stegun, 4.4.47).
#[inline(always)]
fn direction<S: Simd>(simd: S, dx: f32x8<S>, dy: f32x8<S>) -> f32x8<S> {
    let (x, y) = (dx.abs(), dy.abs());
    // The series holds for the first eighth of the circle, and mirroring gives the rest.
    let tangent = x.min(y) / x.max(y).max(f32::MIN_POSITIVE);
    let square = tangent * tangent;
    let mut series = f32x8::splat(simd, 0.020_835_1 / TAU);
    for coefficient in [-0.085_133, 0.180_141, -0.330_299_5, 0.999_866] {
        series = series.mul_add(square, coefficient / TAU);
    }
    let mut turns = series * tangent;
    for (mirrored, axis) in [(y.simd_gt(x), 0.25), (dx.simd_lt(0.0), 0.5), (dy.simd_lt(0.0), 1.0)] {
        turns = mirrored.select(f32x8::splat(simd, axis) - turns, turns);
    }
    turns
}

/// The Gaussian weight exp(−(x² + y²)/2σ²) on a square around the extremum, and zero outside it.
pub struct Window([f32; 2 * RADIUS + SPAN]);

impl Window {
    pub fn new(sigma: f32, radius: usize) -> Self {
        let mut weights = [0.0; _];
        // Successive squares differ by the odd numbers, so one exponential gives all.
        let unit = (-0.5 / f64::from(sigma * sigma)).exp();
        let mut weight = 1.0;
        let mut factor = unit;
        for distance in 0..=radius {
            weights[RADIUS - distance] = weight as f32;
            weights[RADIUS + distance] = weight as f32;
            weight *= factor;
            factor *= unit * unit;
        }
        Self(weights)
    }

    /// The span's magnitudes, weighted.
    #[inline(always)]
    pub fn weigh<S: Simd>(&self, simd: S, span: &Span) -> f32x8<S> {
        let column = (RADIUS as i32 + span.x) as usize;
        let row = (RADIUS as i32 + span.y) as usize;
        load(simd, &self.0, column) * self.0[row] * f32x8::load_array(simd, span.magnitudes)
    }
}
