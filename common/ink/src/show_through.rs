//! Tells faint writing from writing that shows through from the back of the leaf.
//!
//! Both are faint. But the paper scatters the light that passes through it, so only what lies on
//! the front has sharp edges. The width of an edge is its depth over its steepest slope.

use image::GrayImage;

use crate::blocks::{Blocks, SMALLEST_SIDE};
use crate::limits::Depths;
use crate::smooth::rows_around;

/// What shows through is shallower than this, in 255ths.
const DEEPEST: f32 = 48.0;
/// The widest sharp edge, in pixels of a page with the smallest blocks. Faded copies of eight wills
/// measured 2.1 to 2.7, and mirrored and blurred copies 4.7 to 6.5.
const WIDEST_EDGE: f32 = 3.0;
/// An enlarged scan has wide edges too, so a page is refused only if they also fall by less than
/// this many 255ths a pixel. The blurred copies fell by up to 5.5, and enlarged pale ones by 8.4 or more.
const GENTLEST_SLOPE: f32 = 7.0;
/// The most blocks whose edges are measured.
const SAMPLE: usize = 200;
/// Fewer blocks than this hold less than a few words.
const FEWEST_BLOCKS: usize = 100;
/// Thin strokes on paper are lopsided: pale writing measured 0.6, and noise and cloth up to 0.3.
const LEAST_ASYMMETRY: f64 = 0.35;

/// Whether all of the page's marks show through from its back.
pub(crate) fn is_all(page: &GrayImage, blocks: &Blocks, depths: &Depths) -> bool {
    depths.ink < DEEPEST
        && edge_width(page, blocks, depths, &deep_blocks(depths, depths.ink))
            > widest_edge(blocks).max(depths.ink / GENTLEST_SLOPE)
}

/// Whether the page's pale regions hold writing of their own, beside a darker ink elsewhere.
pub(crate) fn has_pale_writing(page: &GrayImage, blocks: &Blocks, depths: &Depths) -> bool {
    let Some(pale_ink) = depths.pale_ink() else { return false };
    let mut pale = deep_blocks(depths, pale_ink);
    pale.retain(|&block| depths.is_in_pale_region(block));
    depths.stands_out(pale_ink)
        && blocks.asymmetry(|block| depths.is_in_pale_region(block)).abs() > LEAST_ASYMMETRY
        && pale.len() >= FEWEST_BLOCKS
        && edge_width(page, blocks, depths, &pale) < widest_edge(blocks)
}

/// The numbers of the blocks that have at least this depth.
fn deep_blocks(depths: &Depths, least: f32) -> Vec<usize> {
    let depths = &depths.blocks.values;
    (0..depths.len()).filter(|&block| depths[block] >= least as u8).collect()
}

/// The width of the widest edge that is still sharp.
fn widest_edge(blocks: &Blocks) -> f32 {
    // Larger pages tend to have finer pixels, but many are just larger sheets.
    WIDEST_EDGE * (blocks.side as f32 / SMALLEST_SIDE as f32).sqrt()
}

/// The median width of the edges in the `chosen` blocks.
fn edge_width(page: &GrayImage, blocks: &Blocks, depths: &Depths, chosen: &[usize]) -> f32 {
    let mut widths = Vec::new();
    for &block in chosen.iter().step_by(chosen.len() / SAMPLE + 1) {
        let depth = depths.paper.values[block].saturating_sub(blocks.darkest.values[block]);
        widths.push(f32::from(depth) / steepest_slope(page, blocks, block));
    }
    widths.sort_by(f32::total_cmp);
    widths.get(widths.len() / 2).copied().unwrap_or(0.0)
}

/// The greatest gradient in a block by Sobel's operator, in grey levels a pixel.
fn steepest_slope(page: &GrayImage, blocks: &Blocks, block: usize) -> f32 {
    let left = block % blocks.darkest.width * blocks.side;
    let top = block / blocks.darkest.width * blocks.side;
    let mut steepest = 0;
    for y in top..(top + blocks.side).min(page.height() as usize) {
        let rows = rows_around(page, y);
        for x in left.max(1)..(left + blocks.side).min(page.width() as usize - 1) {
            let [a, b, c] = rows.map(|row| [row[x - 1], row[x], row[x + 1]].map(i32::from));
            let across = (a[2] + 2 * b[2] + c[2]) - (a[0] + 2 * b[0] + c[0]);
            let down = (c[0] + 2 * c[1] + c[2]) - (a[0] + 2 * a[1] + a[2]);
            steepest = steepest.max(across * across + down * down);
        }
    }
    (steepest as f32).sqrt() / 8.0
}
