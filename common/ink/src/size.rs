//! Measures the pen and the writing.

use std::f32::consts::FRAC_PI_2;

use crate::runs::Runs;

/// Crofton's formula: a curve's length from the number of its crossings with rows and columns.
pub(crate) fn contour_length(row_runs: usize, column_runs: usize) -> f32 {
    FRAC_PI_2 * (row_runs + column_runs) as f32
}

/// A stroke's area is its width times half its outline.
pub(crate) fn stroke_width(rows: &Runs, columns: &Runs) -> f32 {
    2.0 * rows.area() as f32 / contour_length(rows.len(), columns.len())
}

/// The typical distance from one stroke to the next.
pub(crate) fn text_size(rows: &Runs, columns: &Runs, stroke_width: f32) -> f32 {
    let mut steps = Vec::new();
    for runs in [rows, columns] {
        for line in 0..runs.lines() {
            steps.extend(runs.line(line).windows(2).map(|pair| pair[1].start - pair[0].start));
        }
    }
    if steps.is_empty() {
        return 6.0 * stroke_width;
    }
    let third = steps.len() / 3;
    1.5 * *steps.select_nth_unstable(third).1 as f32
}
