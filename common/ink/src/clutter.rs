//! Keeps the marks that can be writing.

use crate::components::{self, Component};
use crate::runs::Runs;
use crate::{NoWriting, rules, size};

/// The least outline that counts as writing, in stroke widths: about three letters.
const LEAST_WRITING: f32 = 100.0;

/// The writing among the marks, by rows and by columns.
pub(crate) fn remove(marks: Runs) -> Result<(Runs, Runs), NoWriting> {
    let (components, labels) = components::label(&marks);
    let pen = pen_width(&components).ok_or(NoWriting::Clutter)?;
    let is_speck = |mark: &Component| (mark.area as f32) < (0.5 * pen * pen).max(4.0);
    let mut rows = marks.filter(|index, _| !is_speck(&components[labels[index] as usize]));
    rows = rules::remove(&rows, pen).unwrap_or(rows);
    let mut columns = rows.transposed();
    if let Some(unruled) = rules::remove(&columns, pen) {
        (rows, columns) = (unruled.transposed(), unruled);
    }
    let outline = size::contour_length(rows.len(), columns.len());
    if outline < LEAST_WRITING * pen {
        return Err(NoWriting::Clutter);
    }
    Ok((rows, columns))
}

/// A first estimate of the stroke width, from the marks that are drawn out like strokes.
fn pen_width(components: &[Component]) -> Option<f32> {
    let thickness = |mark: &Component| mark.area as f32 / mark.runs as f32;
    let is_stroke = |mark: &&Component| mark.height() as f32 >= (2.0 * thickness(mark)).max(6.0);
    let mut strokes: Vec<_> = components.iter().filter(is_stroke).map(thickness).collect();
    strokes.sort_unstable_by(f32::total_cmp);
    strokes.get(strokes.len() / 2).map(|run| 0.7 * run)
}
