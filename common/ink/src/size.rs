//! Measures the pen and the writing.

use std::f32::consts::FRAC_PI_2;

use crate::components::{self, Component};
use crate::runs::{Run, Runs};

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
    ((rows.len() + columns.len()) as f64 / sum) as f32
}

/// A first estimate of the stroke width, from the middle half of the runs by length. Unlike
/// [`stroke_width`], it can be taken before clutter is removed.
pub(crate) fn pen_width(marks: &Runs) -> Option<f32> {
    // A word outweighs a speck, but a frame or a grid does not outweigh the page. What a row meets
    // only once, such as a blot or the edge of the leaf, counts for little.
    let weight = |mark: &Component| {
        let bends = (mark.runs - mark.height()) as f32;
        let runs = mark.runs as f32;
        if mark.runs < 6 { 0.0 } else { (bends + 1.0).min(200.0) / runs * runs.min(40.0) }
    };
    let (components, labels) = components::label(marks);
    let weights: Vec<f32> = components.iter().map(weight).collect();
    let mut histogram = [0.0; 256];
    for (run, label) in marks.all().iter().zip(labels) {
        histogram[run.len().min(255) as usize] += f64::from(weights[label as usize]);
    }
    let total: f64 = histogram.iter().sum();
    let mut below = 0.0;
    let mut sum = 0.0;
    for (length, weight) in histogram.iter().enumerate() {
        let middle = |share: f64| share.clamp(0.25 * total, 0.75 * total);
        sum += length as f64 * (middle(below + weight) - middle(below));
        below += weight;
    }
    // Rows cross most strokes at a slant.
    (total > 0.0).then(|| (0.85 * sum / (0.5 * total)) as f32)
}
