//! Everything that stands out from the paper, at a resolution that suits its strokes.
//!
//! Strokes are brought to a width of four to eight pixels. A coarse scan is cut on a grid twice as
//! fine, which keeps what its grey levels say about the edges. A fine scan is shrunk first, which
//! closes the pores of pencil and ballpoint. So the outline looks alike at every resolution.

use image::GrayImage;

use crate::NoWriting;
use crate::blocks::Blocks;
use crate::cut::{self, Grain};
use crate::limits::limits;
use crate::runs::Runs;
use crate::size::pen_width;

/// The least stroke width that is cut at the page's own resolution.
const THINNEST: f32 = 4.0;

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

pub(crate) fn find(page: &GrayImage) -> Result<Binarised, NoWriting> {
    if page.width() < 8 || page.height() < 8 {
        return Err(NoWriting::Blank);
    }
    let blocks = Blocks::of(page);
    let (limits, mottled) = limits(&blocks).ok_or(NoWriting::Blank)?;
    let cut = |grain: Grain| cut::runs(ductus_numeric::level(), page, &blocks, &limits, grain);
    let marks = |runs: Runs, step: f32, pen: Option<f32>| {
        let pen = pen.ok_or(NoWriting::Clutter)?;
        Ok(Binarised { runs, step, pen, light_on_dark: blocks.light_on_dark, mottled })
    };
    let Some(runs) = cut(Grain::Same) else { return find_shrunk(page, 2) };
    match pen_width(&runs) {
        Some(pen) if pen >= 2.0 * THINNEST => find_shrunk(page, (pen / THINNEST).min(16.0) as u32),
        Some(pen) if pen >= THINNEST => marks(runs, 1.0, Some(pen)),
        pen => match cut(Grain::Double) {
            Some(finer) => {
                // Hairlines fall apart on the coarser grid, and then mislead its estimate.
                let pen = pen
                    .filter(|&pen| pen >= 2.0)
                    .map(|pen| 2.0 * pen)
                    .or_else(|| pen_width(&finer));
                // What was too thin to measure cannot now be this wide, unless it is all stripes.
                marks(finer, 0.5, pen.filter(|&pen| pen < 16.0 * THINNEST))
            }
            None => marks(runs, 1.0, pen),
        },
    }
}

/// The marks of the page with each `factor` × `factor` pixels averaged.
fn find_shrunk(page: &GrayImage, factor: u32) -> Result<Binarised, NoWriting> {
    let mut shrunk = GrayImage::new(page.width() / factor, page.height() / factor);
    let (width, side) = (page.width() as usize, factor as usize);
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
    let marks = find(&shrunk)?;
    Ok(Binarised { step: marks.step * factor as f32, ..marks })
}

#[inline(always)]
fn average(column_sums: &[u16], side: usize, pixels: &mut [u8]) {
    let share = (1 << 16) / (side * side) as u32;
    for (pixel, sums) in pixels.iter_mut().zip(column_sums.chunks_exact(side)) {
        *pixel = ((u32::from(sums.iter().sum::<u16>()) * share + (1 << 15)) >> 16) as u8;
    }
}
