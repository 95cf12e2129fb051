//! Cuts out the pixels that are darker than their block's limit.
//!
//! The page is smoothed on the way, by three weights along each axis. Two sets of weights, centred
//! a quarter of a pixel to either side, give a grid twice as fine. The smoothed page is never
//! stored, and is computed only where a block has a limit.

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u16x32};
use fearless_simd_macros::simd;
use image::GrayImage;

use crate::blocks::{Blocks, Grid};
use crate::runs::{Run, Runs};

/// Ten times as many as on a crowded page. It bounds the memory of all later steps.
pub(crate) const MOST_RUNS: usize = 2 << 20;
/// Pixels compared at once.
const WORD: usize = 32;

/// The resolution of the runs, beside the page's.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Grain {
    Same,
    Double,
}

/// The marks, unless they have more than [`MOST_RUNS`].
pub(crate) fn runs(
    level: Level,
    page: &GrayImage,
    blocks: &Blocks,
    limits: &Grid,
    grain: Grain,
) -> Option<Runs> {
    dispatch!(level, simd => match grain {
        Grain::Same => cut(simd, page, blocks, limits, [[3, 10, 3]]),
        Grain::Double => cut(simd, page, blocks, limits, [[5, 10, 1], [1, 10, 5]]),
    })
}

/// Each of the `phases` gives a row for a row and a pixel for a pixel. Its weights sum to 16.
#[simd]
fn cut<S: Simd, const PHASES: usize>(
    simd: S,
    page: &GrayImage,
    blocks: &Blocks,
    limits: &Grid,
    phases: [[u16; 3]; PHASES],
) -> Option<Runs> {
    let width = page.width() as usize;
    let height = page.height() as usize;
    let padded = (width + 1).next_multiple_of(WORD);
    let flip = if blocks.light_on_dark { u8::MAX } else { 0 };
    // A row with its first and last pixel repeated, so that every pixel has two neighbours.
    let load = |y: usize, row: &mut Vec<u8>| {
        let pixels = &page.as_raw()[y.min(height - 1) * width..][..width];
        row[1..].iter_mut().zip(pixels).for_each(|(to, from)| *to = from ^ flip);
        (row[0], row[width + 1]) = (row[1], row[width]);
    };
    let mut rows = [(); 3].map(|()| vec![0; padded + 2]);
    let mut runs = Runs::new((PHASES * width) as u32);
    // Limits of zero lie beyond the row's end, and close its last run.
    let mut row_limits = vec![0u16; padded];
    let mut words = Vec::new();
    for (top, limits) in (0..height).step_by(blocks.side).zip(limits.values.chunks(limits.width)) {
        for (pixels, &limit) in row_limits[..width].chunks_mut(blocks.side).zip(limits) {
            pixels.fill(u16::from(limit) << 8);
        }
        // A word is looked at if it has a limit, or if a run may be open at its start.
        let has_limit = |x: &usize| {
            row_limits[x.saturating_sub(1)..x + WORD].iter().fold(0, |any, l| any | l) != 0
        };
        words.clear();
        words.extend((0..padded).step_by(WORD).filter(has_limit));
        load(top.saturating_sub(1), &mut rows[1]);
        load(top, &mut rows[2]);
        for y in top..height.min(top + blocks.side) {
            if !words.is_empty() {
                rows.rotate_left(1);
                load(y + 1, &mut rows[2]);
            }
            for down in phases {
                let mut open = None;
                for &x in &words {
                    let limits = u16x32::from_slice(simd, &row_limits[x..][..WORD]);
                    let marked = marked(&rows, x, down, phases, limits);
                    let edges = marked ^ (marked << 1 | u64::from(open.is_some()));
                    let mut edges = edges & (u64::MAX >> (64 - PHASES * WORD));
                    while edges != 0 {
                        let edge = (PHASES * x) as u32 + edges.trailing_zeros();
                        edges &= edges - 1;
                        match open.take() {
                            Some(start) => runs.push(Run { start, end: edge }),
                            None => open = Some(edge),
                        }
                    }
                }
                runs.end_line();
            }
            if runs.len() > MOST_RUNS {
                return None;
            }
        }
    }
    Some(runs)
}

/// A bit for each smoothed pixel of the word at `x`, set if it lies below its limit.
#[inline(always)]
fn marked<S: Simd, const PHASES: usize>(
    rows: &[Vec<u8>; 3],
    x: usize,
    down: [u16; 3],
    phases: [[u16; 3]; PHASES],
    limits: u16x32<S>,
) -> u64 {
    let mut columns = [u16x32::splat(limits.simd, 0); 3];
    for (row, weight) in rows.iter().zip(down) {
        let row = &row[x..][..WORD + 2];
        for (shift, column) in columns.iter_mut().enumerate() {
            let (low, high) = u8x32::from_slice(limits.simd, &row[shift..][..WORD]).widen();
            *column += low.combine(high) * weight;
        }
    }
    let mut marked = 0;
    for (phase, [left, middle, right]) in phases.into_iter().enumerate() {
        let smoothed = columns[0] * left + columns[1] * middle + columns[2] * right;
        let bits = smoothed.simd_lt(limits).to_bitmask();
        marked |= if PHASES == 1 { bits } else { every_other(bits) << phase };
    }
    marked
}

/// Moves bit i of the lower 32 to bit 2i.
#[inline(always)]
fn every_other(mut bits: u64) -> u64 {
    for shift in [16, 8, 4, 2, 1] {
        bits = (bits | bits << shift) & (u64::MAX / ((1 << shift) + 1));
    }
    bits
}
