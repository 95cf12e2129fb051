//! Finds the writing on a page, and its size.
//!
//! [`find`] reads the pixels twice: once for the levels of paper and ink in small blocks, and once
//! to cut the ink out as runs. All later steps work on the runs, so they cost in proportion to the
//! writing and not to the page.

mod blocks;
mod clutter;
mod components;
mod render;
mod rules;
mod runs;
mod size;
mod threshold;

use image::GrayImage;

use crate::runs::Runs;

/// Why a page has nothing to describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoWriting {
    /// Nothing stands out from the paper.
    #[error("no writing: the page is blank")]
    Blank,
    /// There are marks, but they are not pen strokes, or not enough for a word.
    #[error("no writing: only specks, lines, borders or a stray mark")]
    Clutter,
}

/// The writing on a page. Positions and lengths are in the page's pixels, and the pixel (x, y)
/// covers the square from there to (x + 1, y + 1).
#[derive(Clone, Debug)]
pub struct Ink {
    rows: Runs,
    columns: Runs,
    light_on_dark: bool,
    stroke_width: f32,
    text_size: f32,
}

/// Finds the writing, dark on light or light on dark, and leaves out stains, borders, ruled lines
/// and specks.
pub fn find(page: &GrayImage) -> Result<Ink, NoWriting> {
    let (marks, light_on_dark) = threshold::marks(page)?;
    let (rows, columns) = clutter::remove(marks)?;
    let stroke_width = size::stroke_width(&rows, &columns);
    let text_size = size::text_size(&rows, &columns, stroke_width);
    Ok(Ink { rows, columns, light_on_dark, stroke_width, text_size })
}

impl Ink {
    /// The page's width and height.
    pub fn dimensions(&self) -> (u32, u32) {
        (self.columns.lines() as u32, self.rows.lines() as u32)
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

    /// The length of the ink's outline.
    pub fn contour_length(&self) -> f32 {
        size::contour_length(self.rows.len(), self.columns.len())
    }

    /// At most `count` points (x, y), spread evenly over the ink's outline, from top to bottom.
    pub fn contour(&self, count: usize) -> Vec<[f32; 2]> {
        let (across, down) = (self.rows.len(), self.columns.len());
        let from_rows = count.min(2 * (across + down)) * across / (across + down);
        let mut points = self.rows.ends(from_rows);
        points.extend(self.columns.ends(count - from_rows).into_iter().map(|[y, x]| [x, y]));
        // The bits of a float that is not negative sort as the float does.
        points.sort_unstable_by_key(|[x, y]| u64::from(y.to_bits()) << 32 | u64::from(x.to_bits()));
        points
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
        render::coverage(&self.rows, scale, corner, size)
    }
}
