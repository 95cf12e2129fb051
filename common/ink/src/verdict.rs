//! Decides whether what is left of a page's marks is writing.
//!
//! Blank leaves would all match each other, so they must get no vector. But to skip a written page
//! is worse, and each limit here lies beyond the poorest real page that it was tried on.

use crate::Ink;

/// The least outline, in stroke widths: about three letters.
const LEAST_OUTLINE: f32 = 100.0;
/// Below this outline, the ink must also be more than the dregs of a page of clutter.
const LITTLE_OUTLINE: f32 = 1000.0;
/// The smallest legible text, in pixels.
const SMALLEST_TEXT: f32 = 6.0;
/// The largest text size, in stroke widths. Beyond it the marks have no neighbours.
const WIDEST_SPACING: f32 = 32.0;
/// The least outline for each tip, in stroke widths. Blotches are all tips.
const SHORTEST_STROKES: f32 = 3.2;
/// The same on mottled paper, whose blotches run into each other.
const SHORTEST_MOTTLED_STROKES: f32 = 5.0;

/// Judges the `ink` that is left of `marked` runs. Without any, every measure is NaN and fails.
pub(crate) fn is_writing(ink: &Ink, marked: usize, mottled: bool) -> bool {
    let outline = ink.contour_length() / ink.stroke_width;
    let tips = (ink.rows.tips() + ink.columns.tips()) as f32;
    let shortest = if mottled { SHORTEST_MOTTLED_STROKES } else { SHORTEST_STROKES };
    outline >= if 10 * ink.rows.len() < marked { LITTLE_OUTLINE } else { LEAST_OUTLINE }
        && (SMALLEST_TEXT..=WIDEST_SPACING * ink.stroke_width).contains(&ink.text_size)
        && outline >= shortest * tips
}
