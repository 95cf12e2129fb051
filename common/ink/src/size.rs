//! Measures the pen and the writing.

use std::f32::consts::FRAC_PI_2;

use crate::runs::{Run, Runs};

/// The largest text size, in stroke widths. It bounds the estimate for strokes without neighbours.
const WIDEST_SPACING: f32 = 40.0;

/// Crofton's formula: a curve's length from the number of its crossings with rows and columns.
pub(crate) fn contour_length(row_runs: usize, column_runs: usize) -> f32 {
    FRAC_PI_2 * (row_runs + column_runs) as f32
}

/// A stroke's area is its width times half its outline.
pub(crate) fn stroke_width(rows: &Runs, columns: &Runs) -> f32 {
    2.0 * rows.area() as f32 / contour_length(rows.len(), columns.len())
}

/// The harmonic mean of the distance from one stroke to the next, along rows and columns.
///
/// Gaps between words and lines add next to nothing to it, so it hardly depends on the layout, and
/// unlike the height of components it does not ask whether letters are joined.
pub(crate) fn text_size(rows: &Runs, columns: &Runs, stroke_width: f32) -> f32 {
    let mut sum = 0.0;
    for runs in [rows, columns] {
        for line in 0..runs.lines() {
            // Runs that lie closer than this are one ragged stroke.
            let closeness = |pair: &[Run]| {
                let distance =
                    (pair[1].start - pair[0].start + pair[1].end - pair[0].end) as f32 / 2.0;
                distance.max(2.0 * stroke_width).recip()
            };
            sum += f64::from(runs.line(line).windows(2).map(closeness).sum::<f32>());
        }
    }
    (((rows.len() + columns.len()) as f64 / sum) as f32).min(WIDEST_SPACING * stroke_width)
}
