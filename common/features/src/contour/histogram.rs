//! From patches to RootSIFT descriptors.
//!
//! Each 2 × 2 square of a patch has a gradient, which is written as a sum of the two nearest of
//! eight directions: with a = |gx| ≥ b = |gy|, it is a − b along the axis and √2 b along the
//! diagonal. That needs no angle and no root. Each direction's values are pooled into
//! 4 × 4 cells, three pixels apart, with the weights 1 2 3 2 1 along both axes. The histogram h is
//! clipped at a share of its length, as in SIFT, and the descriptor is √(h / Σh).
//!
//! Every lane of a vector holds another patch, so nothing is ever summed across lanes, and all
//! processors give the same bytes.

use std::f32::consts::SQRT_2;

use fearless_simd::{Level, dispatch, f32x16, i16x16, i32x16, prelude::*, u8x16, u16x16};
use fearless_simd_macros::simd;

use super::DIM;

/// A patch's side in pixels.
pub(super) const PATCH: usize = 16;
/// The distance between cells in pixels.
pub(super) const CELL: usize = 3;
/// How many patches are described at once.
pub(super) const BATCH: usize = 16;
/// SIFT's limit on a bin, as a share of the histogram's length.
const CLIP: f32 = 0.2;

pub(super) type Patch = [[u8; PATCH]; PATCH];

/// The descriptor of each patch. A flat patch gives zeros.
pub(super) fn describe(level: Level, patches: &[Patch; BATCH]) -> [[u8; DIM]; BATCH] {
    dispatch!(level, simd => root_sift(simd, &pool(simd, patches)))
}

/// The histograms, by cell row, cell column and direction, without the diagonals' factor √2.
///
/// A row of five gradients can sum to 5 × 510 at most, and nine times that fits 16 bits.
#[simd]
fn pool<S: Simd>(simd: S, patches: &[Patch; BATCH]) -> [i16x16<S>; DIM] {
    let zero = i16x16::splat(simd, 0);
    let mut pooled_rows = [[[zero; 8]; 4]; PATCH - 1];
    let mut above = pixel_row(simd, patches, 0);
    for (y, cells) in pooled_rows.iter_mut().enumerate() {
        let below = pixel_row(simd, patches, y + 1);
        let mut directions = [[zero; 8]; PATCH - 1];
        for (x, bins) in directions.iter_mut().enumerate() {
            let (falling, rising) = (below[x + 1] - above[x], above[x + 1] - below[x]);
            let (gx, gy) = (falling + rising, falling - rising);
            let (east, south) = (gx.max(zero), gy.max(zero));
            let (west, north) = (east - gx, south - gy);
            let (se, sw, nw, ne) =
                (south.min(east), south.min(west), north.min(west), north.min(east));
            let diagonal = se + sw + nw + ne;
            let (east, south) = ((east - diagonal).max(zero), (south - diagonal).max(zero));
            let (west, north) = ((west - diagonal).max(zero), (north - diagonal).max(zero));
            *bins = [east, se, south, sw, west, nw, north, ne];
        }
        for (column, cell) in cells.iter_mut().enumerate() {
            let d = &directions[CELL * column..][..5];
            for (k, bin) in cell.iter_mut().enumerate() {
                *bin = triangle(d[0][k], d[1][k], d[2][k], d[3][k], d[4][k]);
            }
        }
        above = below;
    }
    let mut histograms = [zero; DIM];
    for (row, bins) in histograms.chunks_exact_mut(32).enumerate() {
        let p = &pooled_rows[CELL * row..][..5];
        for (index, bin) in bins.iter_mut().enumerate() {
            let (c, k) = (index / 8, index % 8);
            *bin = triangle(p[0][c][k], p[1][c][k], p[2][c][k], p[3][c][k], p[4][c][k]);
        }
    }
    histograms
}

#[inline(always)]
fn triangle<S: Simd>(
    a: i16x16<S>,
    b: i16x16<S>,
    c: i16x16<S>,
    d: i16x16<S>,
    e: i16x16<S>,
) -> i16x16<S> {
    let middle = b + c + d;
    a + e + c + middle + middle
}

/// Row `y` of every patch, a vector for each column.
#[inline(always)]
fn pixel_row<S: Simd>(simd: S, patches: &[Patch; BATCH], y: usize) -> [i16x16<S>; PATCH] {
    let mut rows = [u8x16::splat(simd, 0); BATCH];
    for (row, patch) in rows.iter_mut().zip(patches) {
        *row = u8x16::from_slice(simd, &patch[y]);
    }
    let mut columns = [i16x16::splat(simd, 0); PATCH];
    for (column, bytes) in columns.iter_mut().zip(transpose(rows)) {
        let (low, high) = bytes.widen();
        *column = low.combine(high).bitcast();
    }
    columns
}

/// Four perfect shuffles transpose 16 × 16 bytes.
#[inline(always)]
fn transpose<S: Simd>(mut rows: [u8x16<S>; 16]) -> [u8x16<S>; 16] {
    for _ in 0..4 {
        let from = rows;
        for i in 0..8 {
            (rows[2 * i], rows[2 * i + 1]) = from[i].interleave(from[i + 8]);
        }
    }
    rows
}

#[simd]
fn root_sift<S: Simd>(simd: S, histograms: &[i16x16<S>; DIM]) -> [[u8; DIM]; BATCH] {
    let zero = f32x16::splat(simd, 0.0);
    let (mut bins, mut squares, mut sum) = ([zero; DIM], zero, zero);
    for (index, (bin, count)) in bins.iter_mut().zip(histograms).enumerate() {
        let (low, high) = count.widen();
        *bin = low.combine(high).to_float::<f32x16<S>>() * [1.0, SQRT_2][index % 2];
        squares += *bin * *bin;
    }
    let limit = squares.sqrt() * CLIP;
    for bin in &mut bins {
        *bin = bin.min(limit);
        sum += *bin;
    }
    let scale = f32x16::splat(simd, 512.0 * 512.0) / sum.max(1e-3);

    let mut descriptors = [[0; DIM]; BATCH];
    for (part, bins) in bins.chunks_exact(16).enumerate() {
        let mut bytes = [u8x16::splat(simd, 0); 16];
        for (bytes, bin) in bytes.iter_mut().zip(bins) {
            let (low, high) = ((*bin * scale).sqrt() + 0.5).to_int::<i32x16<S>>().split();
            let (low, high) = low.saturating_narrow(high).bitcast::<u16x16<S>>().split();
            *bytes = low.saturating_narrow(high);
        }
        for (descriptor, bytes) in descriptors.iter_mut().zip(transpose(bytes)) {
            bytes.store_slice(&mut descriptor[16 * part..][..16]);
        }
    }
    descriptors
}
