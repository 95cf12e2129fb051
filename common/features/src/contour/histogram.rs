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

use fearless_simd::{f32x16, i16x16, i32x16, prelude::*, u8x16, u16x16};
use fearless_simd_macros::simd;

use super::DIM;

/// A patch's side in pixels.
pub(super) const PATCH: usize = 16;
/// The distance between cells in pixels.
pub(super) const CELL: usize = 3;
/// How many patches are described at once.
const BATCH: usize = 16;
/// SIFT's limit on a bin, as a share of the histogram's length.
const CLIP: f32 = 0.2;

/// Working memory. Clearing it for each batch would take a fifth of the time.
struct Sums<S: Simd> {
    /// For each gradient of one row, its part in each direction.
    directions: [[i16x16<S>; 8]; PATCH - 1],
    /// For each row of gradients, those parts pooled into four columns of cells.
    rows: [[[i16x16<S>; 8]; 4]; PATCH - 1],
    /// By cell row, cell column and direction.
    bins: [f32x16<S>; DIM],
}

/// Appends the descriptors of the patches that begin at `starts` in an image `width` pixels wide.
/// A flat patch, in a blot or on a lost hairline, gets a row of zeros.
#[simd]
pub(super) fn describe<S: Simd>(
    simd: S,
    image: &[u8],
    width: usize,
    starts: &[usize],
    bytes: &mut Vec<u8>,
) {
    let zero = i16x16::splat(simd, 0);
    let mut sums = Sums {
        directions: [[zero; 8]; PATCH - 1],
        rows: [[[zero; 8]; 4]; PATCH - 1],
        bins: [f32x16::splat(simd, 0.0); DIM],
    };
    let mut descriptors = [[0; DIM]; BATCH];
    for starts in starts.chunks(BATCH) {
        let mut batch = [0; BATCH];
        batch[..starts.len()].copy_from_slice(starts);
        pool(simd, image, width, &batch, &mut sums);
        root_sift(simd, &mut sums.bins, &mut descriptors);
        bytes.extend_from_slice(descriptors[..starts.len()].as_flattened());
    }
}

/// Fills the histograms' bins.
///
/// A row of five gradients can sum to 5 × 510 at most, and nine times that fits 16 bits.
#[simd]
fn pool<S: Simd>(simd: S, image: &[u8], width: usize, starts: &[usize; BATCH], sums: &mut Sums<S>) {
    let Sums { directions, rows: pooled_rows, bins } = sums;
    let zero = i16x16::splat(simd, 0);
    let mut above = pixel_row(simd, image, starts);
    for (y, cells) in pooled_rows.iter_mut().enumerate() {
        let below = pixel_row(simd, &image[(y + 1) * width..], starts);
        for (x, bins) in directions.iter_mut().enumerate() {
            let falling = below[x + 1] - above[x];
            let rising = above[x + 1] - below[x];
            let gx = falling + rising;
            let gy = falling - rising;
            let east = gx.max(zero);
            let south = gy.max(zero);
            let west = east - gx;
            let north = south - gy;
            let se = south.min(east);
            let sw = south.min(west);
            let nw = north.min(west);
            let ne = north.min(east);
            let diagonal = se + sw + nw + ne;
            let east = (east - diagonal).max(zero);
            let south = (south - diagonal).max(zero);
            let west = (west - diagonal).max(zero);
            let north = (north - diagonal).max(zero);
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
    for (row, bins) in bins.chunks_exact_mut(32).enumerate() {
        let p = &pooled_rows[CELL * row..][..5];
        for (c, cell) in bins.chunks_exact_mut(8).enumerate() {
            for (k, bin) in cell.iter_mut().enumerate() {
                let (low, high) =
                    triangle(p[0][c][k], p[1][c][k], p[2][c][k], p[3][c][k], p[4][c][k]).widen();
                *bin = low.combine(high).to_float::<f32x16<S>>() * [1.0, SQRT_2][k % 2];
            }
        }
    }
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

/// The 16 pixels from each of `starts`, a vector for each column.
#[inline(always)]
fn pixel_row<S: Simd>(simd: S, image: &[u8], starts: &[usize; BATCH]) -> [i16x16<S>; PATCH] {
    let mut rows = [u8x16::splat(simd, 0); BATCH];
    for (row, &start) in rows.iter_mut().zip(starts) {
        *row = u8x16::from_slice(simd, &image[start..start + PATCH]);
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
fn root_sift<S: Simd>(simd: S, bins: &mut [f32x16<S>; DIM], descriptors: &mut [[u8; DIM]; BATCH]) {
    let mut squares = f32x16::splat(simd, 0.0);
    let mut sum = f32x16::splat(simd, 0.0);
    // Summed in pairs first, which shortens the chain of additions.
    for pair in bins.chunks_exact(2) {
        squares += pair[0] * pair[0] + pair[1] * pair[1];
    }
    let limit = squares.sqrt() * CLIP;
    for pair in bins.chunks_exact_mut(2) {
        (pair[0], pair[1]) = (pair[0].min(limit), pair[1].min(limit));
        sum += pair[0] + pair[1];
    }
    let scale = f32x16::splat(simd, 512.0 * 512.0) / sum.max(1e-3);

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
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_4;

    use fearless_simd::dispatch;

    use super::*;

    const WIDTH: usize = 40;

    /// The same descriptor from angles and the law of sines.
    fn naive(image: &[u8], start: usize) -> Vec<f64> {
        let pixel = |x: usize, y: usize| f64::from(image[start + y * WIDTH + x]);
        let mut bins = vec![0.0; DIM];
        for (x, y) in (0..15 * 15).map(|i| (i % 15, i / 15)) {
            let gx = pixel(x + 1, y) + pixel(x + 1, y + 1) - pixel(x, y) - pixel(x, y + 1);
            let gy = pixel(x, y + 1) + pixel(x + 1, y + 1) - pixel(x, y) - pixel(x + 1, y);
            for (index, bin) in bins.iter_mut().enumerate() {
                let window = |place: usize, cell: usize| {
                    3usize.saturating_sub(place.abs_diff(3 * cell + 2)) as f64
                };
                let apart = (gy.atan2(gx) - (index % 8) as f64 * FRAC_PI_4).cos().acos();
                let part = gx.hypot(gy) * (FRAC_PI_4 - apart).max(0.0).sin() / FRAC_PI_4.sin();
                *bin += window(x, index / 8 % 4) * window(y, index / 32) * part;
            }
        }
        let limit = 0.2 * bins.iter().map(|bin| bin * bin).sum::<f64>().sqrt();
        let sum: f64 = bins.iter().map(|bin| bin.min(limit)).sum();
        bins.iter().map(|bin| (512.0 * (bin.min(limit) / sum).sqrt()).min(255.0)).collect()
    }

    #[test]
    fn every_level_matches_the_naive_descriptor_and_gives_flat_patches_zeros() {
        // Noise, then the stripes that give the largest sums, then blank paper.
        let pixel = |i: usize| match i / WIDTH {
            0..24 => (i * i % 251) as u8,
            24..44 => 255 * (i % 2) as u8,
            _ => 0,
        };
        let image: Vec<u8> = (0..60 * WIDTH).map(pixel).collect();
        let mut starts: Vec<usize> = (0..21).map(|i| 2 * i * WIDTH + i).collect();
        let mut expected: Vec<f64> =
            starts.iter().flat_map(|&start| naive(&image, start)).collect();
        starts.insert(5, 44 * WIDTH);
        expected.splice(5 * DIM..5 * DIM, [0.0; DIM]);
        let mut first = None;
        for (name, level) in ductus_numeric::available_levels() {
            let mut bytes = Vec::new();
            dispatch!(level, simd => describe(simd, &image, WIDTH, &starts, &mut bytes));
            assert_eq!(bytes.len(), expected.len(), "{name}");
            assert!(
                bytes
                    .iter()
                    .zip(&expected)
                    .all(|(&got, want)| (f64::from(got) - want).abs() < 0.51),
                "{name}"
            );
            assert_eq!(first.get_or_insert_with(|| bytes.clone()), &bytes, "{name}");
        }
    }
}
