//! Decides whether what is left of a page's marks is writing.
//!
//! Blank leaves would all match each other, so they must get no vector. But to skip a written page
//! is worse, and each limit here lies beyond the poorest real page that it was tried on.

use crate::{Finder, Ink};

/// The least outline, in stroke widths: about three letters.
const LEAST_OUTLINE: f32 = 100.0;
/// The same in a picture that was cut out around a word: about one letter.
const LEAST_WORD_OUTLINE: f32 = 25.0;
/// Such a picture is at most this many stroke widths long. A leaf is several times longer.
const LONGEST_WORD: f32 = 120.0;
/// Its ink covers at least this share of it, which a leaf's number in felt pen does not.
const LEAST_WORD_COVER: f32 = 0.015;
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

/// Judges the `ink` that is left of `marked` runs.
pub(crate) fn is_writing(ink: &Ink, marked: usize, mottled: bool, finder: Finder) -> bool {
    let outline = ink.contour_length() / ink.stroke_width;
    let tips = (ink.rows.tips() + ink.columns.tips()) as f32;
    let shortest = if mottled { SHORTEST_MOTTLED_STROKES } else { SHORTEST_STROKES };
    let is_dregs = 10 * ink.rows.len() < marked && outline < LITTLE_OUTLINE;
    is_enough(ink, finder) && !is_dregs && outline >= shortest * tips
}

/// Whether there is enough ink to have a size. Without any, every measure is NaN and fails.
pub(crate) fn is_enough(ink: &Ink, finder: Finder) -> bool {
    let is_word = finder >= Finder::V2 && ink.is_cut_out_word();
    let least_outline = if is_word { LEAST_WORD_OUTLINE } else { LEAST_OUTLINE };
    ink.contour_length() / ink.stroke_width >= least_outline
        && (SMALLEST_TEXT..=WIDEST_SPACING * ink.stroke_width).contains(&ink.text_size)
}

impl Ink {
    /// Whether the picture has room for only a word or two. Somebody has then chosen these marks,
    /// while as few on a whole leaf are a stray mark or a page number.
    pub fn is_cut_out_word(&self) -> bool {
        let (width, height) = self.dimensions();
        width.max(height) as f32 <= LONGEST_WORD * self.stroke_width
            && self.area() >= LEAST_WORD_COVER * width as f32 * height as f32
    }
}
