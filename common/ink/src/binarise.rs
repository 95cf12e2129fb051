//! Everything that stands out from the paper, at a resolution that suits its strokes.
//!
//! A coarse scan is cut on a grid twice as fine, which keeps what its grey levels say about the edges.
//! A fine scan is shrunk first, which closes the pores of pencil and ballpoint. So strokes end 4 to 16
//! pixels wide, or 4 to 8 by the first version, and the outline looks alike at every resolution.

use image::GrayImage;

use crate::blocks::{Blocks, SMALLEST_SIDE};
use crate::cut::{self, Grain};
use crate::limits::Depths;
use crate::runs::Runs;
use crate::size::pen_width;
use crate::{Finder, NoWriting, show_through, smooth};

/// The least stroke width that is cut at the page's own resolution, by the first version and on a
/// bilevel scan, which has no grey levels to tell more.
const THINNEST: f32 = 4.0;
/// The same otherwise. At 4, pages in changed pens lose 8 points of mAP, and skewed ones 1.3.
const THINNEST_GREY: f32 = 8.0;
/// Strokes thinner than this fall apart at the page's own resolution.
const HAIRLINE: f32 = 2.0;
/// The most by which a page is shrunk at once. The sum of 16 × 16 pixels still fits 16 bits.
const MOST_SHRINKING: f32 = 16.0;

/// So many rows cannot all miss the writing.
const SAMPLED_ROWS: usize = 100;

pub(crate) struct Binarised {
    pub runs: Runs,
    /// The page's pixels in one pixel of the runs.
    pub step: f32,
    /// A first estimate of the stroke width, in pixels of the runs.
    pub pen: f32,
    pub light_on_dark: bool,
    /// Whether the marks are no stronger than the unevenness of the paper between them.
    pub mottled: bool,
}

pub(crate) fn find(page: &GrayImage, finder: Finder) -> Result<Binarised, NoWriting> {
    let is_tiny = (page.width().min(page.height()) as usize) < SMALLEST_SIDE;
    let undithered = if finder >= Finder::V2 && !is_tiny { smooth::undithered(page) } else { None };
    Binariser { finder, has_pale_writing: None }.binarise(undithered.as_ref().unwrap_or(page))
}

#[derive(Clone, Copy)]
struct Binariser {
    finder: Finder,
    /// It is decided once, at the scan's own resolution: shrinking makes every edge look sharp.
    has_pale_writing: Option<bool>,
}

impl Binariser {
    fn binarise(mut self, page: &GrayImage) -> Result<Binarised, NoWriting> {
        if (page.width().min(page.height()) as usize) < SMALLEST_SIDE {
            return Err(NoWriting::Blank);
        }
        let blocks = Blocks::of(page, self.finder);
        let depths = Depths::of(&blocks, self.finder).ok_or(NoWriting::Blank)?;
        if self.finder >= Finder::V2 && self.has_pale_writing.is_none() {
            if show_through::is_all(page, &blocks, &depths) {
                return Err(NoWriting::ShowThrough);
            }
            self.has_pale_writing = Some(show_through::has_pale_writing(page, &blocks, &depths));
        }
        let pale_ink = if self.has_pale_writing == Some(true) { depths.pale_ink() } else { None };
        let limits = depths.limits(pale_ink);
        let level = ductus_numeric::level();

        let Some(runs) = cut::runs(level, page, &blocks, &limits, Grain::Same) else {
            return self.binarise_shrunk(page, 2);
        };
        let pen = pen_width(&runs);
        let thinnest = if self.finder == Finder::V1 { THINNEST } else { THINNEST_GREY };
        if let Some(pen) = pen.filter(|&pen| pen >= 2.0 * thinnest) {
            return self.binarise_shrunk(page, (pen / thinnest).min(MOST_SHRINKING) as u32);
        }
        let has_grey_edges = self.finder >= Finder::V2 && !is_bilevel(page);
        let thinnest = if has_grey_edges { thinnest } else { THINNEST };
        let is_coarse = pen.is_none_or(|pen| pen < thinnest);
        let finer = is_coarse.then(|| cut::runs(level, page, &blocks, &limits, Grain::Double));
        let (runs, step, pen) = match finer.flatten() {
            Some(finer) => {
                let doubled = pen.filter(|&pen| pen >= HAIRLINE).map(|pen| 2.0 * pen);
                let pen = doubled.or_else(|| pen_width(&finer));
                // What was too thin to measure cannot now be this wide, unless it is all stripes.
                (finer, 0.5, pen.filter(|&pen| pen < MOST_SHRINKING * THINNEST))
            }
            None => (runs, 1.0, pen),
        };
        Ok(Binarised {
            runs,
            step,
            pen: pen.ok_or(NoWriting::Clutter)?,
            light_on_dark: blocks.light_on_dark,
            mottled: depths.is_mottled(&blocks, self.finder),
        })
    }

    fn binarise_shrunk(self, page: &GrayImage, factor: u32) -> Result<Binarised, NoWriting> {
        let marks = self.binarise(&shrunk(page, factor))?;
        Ok(Binarised { step: marks.step * factor as f32, ..marks })
    }
}

/// Whether the page has only two grey levels, going by a few of its rows.
fn is_bilevel(page: &GrayImage) -> bool {
    let rows = page.as_raw().chunks_exact(page.width() as usize);
    let mut levels = [u8::MAX, 0];
    rows.step_by(page.height() as usize / SAMPLED_ROWS + 1).all(|row| {
        levels = row.iter().fold(levels, |[low, high], &grey| [low.min(grey), high.max(grey)]);
        row.iter().fold(true, |all, grey| all & levels.contains(grey))
    })
}

/// The page with each `factor` × `factor` pixels averaged.
fn shrunk(page: &GrayImage, factor: u32) -> GrayImage {
    let mut shrunk = GrayImage::new(page.width() / factor, page.height() / factor);
    let width = page.width() as usize;
    let side = factor as usize;
    let mut sums = vec![0u16; width];
    let bands = page.as_raw().chunks_exact(side * width);
    for (pixels, band) in shrunk.chunks_exact_mut((width / side).max(1)).zip(bands) {
        sums.fill(0);
        for row in band.chunks_exact(width) {
            sums.iter_mut().zip(row).for_each(|(sum, &pixel)| *sum += u16::from(pixel));
        }
        // With the usual factors as constants, the compiler vectorises the loop.
        match side {
            2 => average(&sums, 2, pixels),
            3 => average(&sums, 3, pixels),
            _ => average(&sums, side, pixels),
        }
    }
    shrunk
}

#[inline(always)]
fn average(column_sums: &[u16], side: usize, pixels: &mut [u8]) {
    let share = (1 << 16) / (side * side) as u32;
    for (pixel, sums) in pixels.iter_mut().zip(column_sums.chunks_exact(side)) {
        *pixel = ((u32::from(sums.iter().sum::<u16>()) * share + (1 << 15)) >> 16) as u8;
    }
}
