//! Finds the writing on a page, and its size.
//!
//! [`Finder::find`] reads the pixels once for the levels of paper and ink in small blocks, and then only
//! where there are marks, to cut them out as runs. All later steps work on the runs, so they cost
//! in proportion to the writing and not to the page.

mod backdrop;
mod binarise;
mod blocks;
mod clutter;
mod components;
mod cut;
mod dashes;
mod finder;
mod frame;
mod histogram;
mod letter_size;
mod level;
mod limits;
mod marks;
mod pen;
mod render;
mod rules;
mod runs;
mod show_through;
mod size;
mod skew;
mod smooth;
mod turn;
mod verdict;

#[cfg(test)]
mod tests;

use image::GrayImage;

pub use crate::finder::{Finder, LeftOut};
use crate::frame::Frame;
pub use crate::marks::{Mark, Marks, Span, Split};
use crate::runs::Runs;

/// The usual text size, in stroke widths.
const STROKES_PER_LETTER: f32 = 5.8;

/// Why a page has nothing to describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoWriting {
    /// Nothing stands out from the paper.
    #[error("no writing: the page is blank")]
    Blank,
    /// There are marks, but they are not pen strokes, or not enough for a word.
    #[error("no writing: only specks, lines, borders or a stray mark")]
    Clutter,
    /// The only marks are faint and blurred, as writing on the back of the leaf is.
    #[error("no writing: only what shows through from the other side")]
    ShowThrough,
    /// There is text, but none of it was written by hand.
    #[error("no handwriting: only print or type")]
    OnlyPrint,
}

/// The writing on a page. Positions and lengths are in pixels as large as the scan's, and the pixel
/// (x, y) covers the square from there to (x + 1, y + 1). Once the ink has been turned or levelled,
/// they are in its new frame, and [`Ink::to_scan`] leads back.
#[derive(Clone, Debug)]
pub struct Ink {
    rows: Runs,
    columns: Runs,
    /// The page's pixels in one pixel of the runs.
    step: f32,
    frame: Frame,
    light_on_dark: bool,
    stroke_width: f32,
    text_size: f32,
}

/// The most bytes that [`Finder::find`] takes for a page of this many pixels, beside the page.
pub fn memory(pixels: u64) -> u64 {
    // A run is held along both axes, and in between as two changes and a label.
    // Undoing dither takes two copies of the page, of which one stays beside the shrunk copies.
    (1 << 20) + 2 * pixels + 80 * pixels.min(cut::MOST_RUNS as u64)
}

impl Ink {
    /// The ink of these `rows` and `columns`, which are one image, with its sizes.
    fn measured(rows: Runs, columns: Runs, step: f32, frame: Frame, light_on_dark: bool) -> Self {
        let stroke_width = size::stroke_width(&rows, &columns);
        let text_size = step * size::text_size(&rows, &columns, stroke_width);
        let stroke_width = step * stroke_width;
        Self { rows, columns, step, frame, light_on_dark, stroke_width, text_size }
    }

    /// Other ink on the same grid, with its own sizes.
    fn with_rows(&self, rows: Runs) -> Self {
        let columns = rows.transposed();
        Self::measured(rows, columns, self.step, self.frame, self.light_on_dark)
    }

    /// The width and height of the page, as it has been turned and levelled.
    pub fn dimensions(&self) -> (u32, u32) {
        self.frame.dimensions
    }

    /// Where a point (x, y) of this ink lies on the scan in which it was found.
    pub fn to_scan(&self, point: [f32; 2]) -> [f32; 2] {
        self.frame.from_scan.inverse().apply(point.map(f64::from)).map(|place| place as f32)
    }

    /// Where a point (x, y) of the scan lies in this ink. It undoes [`Ink::to_scan`].
    pub fn from_scan(&self, point: [f32; 2]) -> [f32; 2] {
        self.frame.from_scan.apply(point.map(f64::from)).map(|place| place as f32)
    }

    /// The side of the squares that the ink is made of: finer than the pixels of a coarse scan,
    /// and coarser than those of a fine one.
    pub fn pixel_size(&self) -> f32 {
        self.step
    }

    /// The area that the ink covers.
    pub fn area(&self) -> f32 {
        self.rows.area() as f32 * self.step * self.step
    }

    /// Whether the page is a negative.
    pub fn is_light_on_dark(&self) -> bool {
        self.light_on_dark
    }

    /// The mean width of the pen's strokes.
    pub fn stroke_width(&self) -> f32 {
        self.stroke_width
    }

    /// The size of the writing: about the height of a small letter, and proportional to the
    /// scan's resolution.
    pub fn text_size(&self) -> f32 {
        self.text_size
    }

    /// The text size blended with the size that usually goes with this pen, geometrically, with a
    /// `pen_share` from 0 to 1. The one varies with the words, and the other with the pen and the
    /// scanner; their blend varies less within a hand than either.
    pub fn size(&self, pen_share: f32) -> f32 {
        self.text_size * (STROKES_PER_LETTER * self.stroke_width / self.text_size).powf(pen_share)
    }

    /// The length of the ink's outline.
    pub fn contour_length(&self) -> f32 {
        self.step * size::contour_length(self.rows.len(), self.columns.len())
    }

    /// At most `count` points (x, y), spread evenly over the ink's outline, from top to bottom.
    pub fn contour(&self, count: usize) -> Vec<[f32; 2]> {
        // Where the outline crosses a grid. Points at even steps along a stroke repeat each other
        // less than random ones do.
        let share = (count as f64 / (2 * (self.rows.len() + self.columns.len())) as f64).min(1.0);
        let mut points: Vec<_> = self.rows.ends(share).collect();
        points.extend(self.columns.ends(share).map(|[y, x]| [x, y]));
        if points.len() > count {
            points = (0..count).map(|index| points[index * points.len() / count]).collect();
        }
        // The bits of a float that is not negative sort as the float does.
        points.sort_by_key(|[_, y]| y.to_bits());
        points.iter().map(|point| point.map(|place| place * self.step)).collect()
    }

    /// The page at `scale` times its size, each pixel holding the share of it that ink covers:
    /// 0 for paper, 255 for ink. A point p of the page lies at `scale` × p.
    pub fn render(&self, scale: f32) -> GrayImage {
        let (width, height) = self.dimensions();
        let scaled = |length: u32| ((length as f32 * scale).ceil() as u32).max(1);
        self.render_window(scale, [0, 0], [scaled(width), scaled(height)])
    }

    /// The part of [`Ink::render`] that has this top left `corner` and `size`. It may reach beyond
    /// the page, where all is paper.
    pub fn render_window(&self, scale: f32, corner: [i32; 2], size: [u32; 2]) -> GrayImage {
        render::coverage(ductus_numeric::level(), &self.rows, scale * self.step, corner, size)
    }
}
