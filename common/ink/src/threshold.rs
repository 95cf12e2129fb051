//! Tells marks from paper.
//!
//! The paper's level P is the morphological closing of the blocks' lightest pixels: it passes over
//! strokes, and follows whatever is wider, such as stains, shadows and borders. A block's depth is
//! (P − darkest pixel) / P, which does not change with the light. The shallowest blocks give the
//! depth of the paper's grain, and the deepest that of the ink. A stroke is cut halfway between the
//! paper and its own depth, which is where a blurred edge really lies, so faint and dark strokes
//! keep their widths.

use fearless_simd::{dispatch, prelude::*, u8x64};
use fearless_simd_macros::simd;
use image::GrayImage;

use crate::NoWriting;
use crate::blocks::{Blocks, Grid};
use crate::runs::{Run, Runs};

/// The radius of the closing, in blocks.
const CLOSING: usize = 2;
/// Depths are in 255ths. Nothing shallower than this is ink, even on flawless paper.
const FAINTEST: f32 = 14.0;
/// Marks shallower than this share of the page's ink are taken to show through from the back.
const SHOW_THROUGH: f32 = 0.35;

/// The runs of everything that stands out from the paper, and whether the page is a negative.
pub(crate) fn marks(page: &GrayImage) -> Result<(Runs, bool), NoWriting> {
    if page.width() == 0 || page.height() == 0 {
        return Err(NoWriting::Blank);
    }
    let blocks = Blocks::of(page);
    let limits = limits(&blocks).ok_or(NoWriting::Blank)?;
    let runs = dispatch!(ductus_numeric::level(), simd => cut(simd, page, &blocks, &limits));
    Ok((runs.ok_or(NoWriting::Clutter)?, blocks.light_on_dark))
}

/// For each block, the grey level below which a pixel is a mark.
fn limits(blocks: &Blocks) -> Option<Grid> {
    // The extra block of erosion keeps the rim of a border from counting as a stroke.
    let paper = blocks.lightest.spread(CLOSING, u8::max).spread(CLOSING + 1, u8::min);
    let pairs = || paper.values.iter().copied().zip(blocks.darkest.values.iter().copied());

    // What is far darker than the paper under the writing is the scanner's bed or a binding.
    let mut written_on = [0; 256];
    for (paper, darkest) in pairs() {
        written_on[usize::from(paper)] += u64::from(paper.saturating_sub(darkest)).pow(2);
    }
    let darkest_paper = (quantile(&written_on, 0.5)? / 3).max(1) as u8;

    let mut histogram = [0; 256];
    let depth = |(paper, darkest): (u8, u8)| {
        if paper < darkest_paper {
            return 0;
        }
        let depth = (255.0 * f32::from(paper.saturating_sub(darkest)) / f32::from(paper)) as u8;
        histogram[usize::from(depth)] += 1;
        depth
    };
    let depths = Grid { width: paper.width, values: pairs().map(depth).collect() };

    let grain = (quantile(&histogram, 0.15)? as f32).min(64.0);
    let faintest = FAINTEST + 1.8 * grain;
    histogram[..faintest as usize].fill(0);
    let ink = quantile(&histogram, 0.7)? as f32;
    let faintest = faintest.max(SHOW_THROUGH * ink);

    let shares: [u16; 256] = std::array::from_fn(|nearby| {
        let stroke = (nearby as f32).max(0.6 * ink);
        let edge = ((stroke + grain / 2.0) / 2.0).max(1.3 * grain);
        if (nearby as f32) < faintest { 0 } else { (256.0 - edge) as u16 }
    });
    let mut limits = depths.spread(1, u8::max);
    for (limit, &paper) in limits.values.iter_mut().zip(&paper.values) {
        let level = (shares[usize::from(*limit)] * u16::from(paper) / 256) as u8;
        *limit = if paper < darkest_paper { 0 } else { level };
    }
    Some(limits)
}

/// The first bin at which more than `share` of the histogram is reached, unless it is empty.
fn quantile(histogram: &[u64; 256], share: f64) -> Option<usize> {
    let wanted = (histogram.iter().sum::<u64>() as f64 * share) as u64;
    let mut sum = 0;
    histogram.iter().position(|count| {
        sum += count;
        sum > wanted
    })
}

/// The runs of pixels below their block's limit, unless there are more than any writing has.
#[simd]
fn cut<S: Simd>(simd: S, page: &GrayImage, blocks: &Blocks, limits: &Grid) -> Option<Runs> {
    let (width, height) = (page.width() as usize, page.height() as usize);
    let most_runs = (2 << 20) + width * height / 24;
    let flip = u8x64::splat(simd, if blocks.light_on_dark { u8::MAX } else { 0 });
    let mut runs = Runs::new(page.width());
    // Limits of zero lie beyond the row's end, and close its last run.
    let mut row_limits = vec![0; (width + 1).next_multiple_of(64)];
    let bands = page.as_raw()[..width * height].chunks(blocks.side * width);
    for (band, limits) in bands.zip(limits.values.chunks(limits.width)) {
        for (pixels, &limit) in row_limits[..width].chunks_mut(blocks.side).zip(limits) {
            pixels.fill(limit);
        }
        for row in band.chunks_exact(width) {
            let (whole, rest) = row.as_chunks::<64>();
            let mut last = [0; 64];
            last[..rest.len()].copy_from_slice(rest);
            let mut open = None;
            for (word, limits) in row_limits.as_chunks::<64>().0.iter().enumerate() {
                let pixels = u8x64::from_slice(simd, whole.get(word).unwrap_or(&last)) ^ flip;
                let marked = pixels.simd_lt(u8x64::from_slice(simd, limits)).to_bitmask();
                let mut edges = marked ^ (marked << 1 | u64::from(open.is_some()));
                while edges != 0 {
                    let x = 64 * word as u32 + edges.trailing_zeros();
                    edges &= edges - 1;
                    match open.take() {
                        Some(start) => runs.push(Run { start, end: x }),
                        None => open = Some(x),
                    }
                }
            }
            runs.end_line();
            if runs.len() > most_runs {
                return None;
            }
        }
    }
    Some(runs)
}
