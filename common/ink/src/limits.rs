//! Tells marks from paper.
//!
//! The paper's level P is the morphological closing of the blocks' lightest pixels: it passes over
//! strokes, and follows whatever is wider, such as stains, shadows and borders. A block's depth is
//! (P − darkest pixel) / P, which does not change with the light. The shallowest blocks give the
//! depth of the paper's grain, and the deepest that of the ink. A stroke is cut halfway between the
//! paper and its own depth, which is where a blurred edge really lies, so faint and dark strokes
//! keep their widths.

use crate::blocks::{Blocks, Grid};

/// The radius of the closing, in blocks.
const CLOSING: usize = 2;
/// Depths are in 255ths. Nothing shallower than this is ink, even on flawless paper.
const FAINTEST: f32 = 14.0;
/// A stroke's edge, as a share of its depth: just under half, so that hairlines outlive smoothing.
const EDGE: f32 = 0.46;
/// Marks shallower than this share of the page's ink are taken to show through from the back.
const SHOW_THROUGH: f32 = 0.22;
/// Marks of this depth are not in the paper itself.
const DARK: f32 = 80.0;
/// Mottling strays as far above its middle as below it: its skew is less than this.
const EVEN_SKEW: f64 = 0.1;
/// The radius, in blocks, within which a dark stroke sets the standard for fainter ones.
const REGION: usize = 4;

/// For each block, the grey level below which a pixel is a mark; and whether the page is
/// mottled. A blank page has no limits.
pub(crate) fn limits(blocks: &Blocks) -> Option<(Grid, bool)> {
    // The extra block of erosion keeps the rim of a border from counting as a stroke.
    let paper = blocks.lightest.spread(CLOSING, u8::max).spread(CLOSING + 1, u8::min);
    let pairs = || paper.values.iter().copied().zip(blocks.darkest.values.iter().copied());

    // What is far darker than the paper under the writing is the scanner's bed or a binding.
    let mut written_on = [0; 256];
    for (paper, darkest) in pairs() {
        written_on[usize::from(paper)] += u64::from(paper.saturating_sub(darkest)).pow(2);
    }
    let darkest_paper = (quantile(&written_on, 0.5)? * 2 / 5).max(1) as u8;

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
    // Weighted, or a wide field of faint speckle would outvote a few lines of writing.
    histogram.iter_mut().zip(0..).for_each(|(count, depth)| *count *= depth * depth);
    let ink = quantile(&histogram, 0.5)? as f32;
    let faintest = faintest.max(SHOW_THROUGH * ink) as u8;

    let shares: [u16; 256] = std::array::from_fn(|stroke| {
        let edge = EDGE * (stroke as f32).max(1.6 * SHOW_THROUGH * ink) + grain / 4.0;
        (256.0 - edge.max(grain)) as u16
    });
    let mut limits = depths.spread(1, u8::max);
    let regions = limits.spread(REGION - 1, u8::max);
    for ((limit, region), &paper) in limits.values.iter_mut().zip(regions.values).zip(&paper.values)
    {
        let standard = region.min(ink as u8) / 4 * 3;
        let level = shares[usize::from(standard.max(*limit))] * u16::from(paper) / 256;
        let marked = *limit >= faintest.max(standard / 2) && paper >= darkest_paper;
        *limit = if marked { level as u8 } else { 0 };
    }
    Some((limits, ink < DARK && blocks.skew < EVEN_SKEW))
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
