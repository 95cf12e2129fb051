//! RootSIFT on the ink's contour: upright gradient histograms, without a detector or a scale space.
//!
//! The ink is drawn at the scale at which a cell is three pixels wide, and smoothed. Each point of
//! its outline then has a patch of 16 × 16 pixels, from which `histogram` makes a descriptor. So
//! a descriptor costs the same at every size of writing, and blank paper is never drawn.

mod histogram;

use ductus_ink::Ink;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::Descriptors;
use histogram::{CELL, PATCH};

/// The length of a descriptor: 4 × 4 cells of 8 directions.
pub const DIM: usize = 128;

/// The smallest cell, in the page's pixels. Smaller ones would describe the pixel grid.
const SMALLEST_CELL: f32 = 0.75;
/// The ink is drawn in bands of this many rows, which stay in the cache and bound the memory.
const BAND: i32 = 192;

/// Describes at most `count` points of the contour, with cells whose side is `cell` pixels of the
/// page. A byte is 512 times a RootSIFT value.
pub fn describe(ink: &Ink, cell: f32, count: usize) -> Descriptors {
    let scale = CELL as f32 / cell.max(SMALLEST_CELL);
    let corner =
        |point: [f32; 2]| point.map(|place| (place * scale - PATCH as f32 / 2.0).floor() as i32);
    let corners: Vec<_> = ink.contour(count).into_iter().map(corner).collect();
    let mut bytes = Vec::with_capacity(corners.len() * DIM);
    for band in corners.chunk_by(|a, b| a[1].div_euclid(BAND) == b[1].div_euclid(BAND)) {
        describe_band(ductus_numeric::level(), ink, scale, band, &mut bytes);
    }
    Descriptors::new(DIM, bytes)
}

/// Appends the descriptors of the patches with these top left corners, which are sorted by row.
fn describe_band(level: Level, ink: &Ink, scale: f32, corners: &[[i32; 2]], bytes: &mut Vec<u8>) {
    let (top, bottom) = (corners[0][1], corners[corners.len() - 1][1]);
    let (left, right) = corners
        .iter()
        .fold((i32::MAX, i32::MIN), |(low, high), [x, _]| (low.min(*x), high.max(*x)));
    let size = [right - left, bottom - top].map(|span| (span as usize + PATCH + 1) as u32);
    let mut drawing = ink.render_window(scale, [left, top], size);

    let width = size[0] as usize;
    let start = |[x, y]: &[i32; 2]| (y - top) as usize * width + (x - left) as usize;
    let starts: Vec<usize> = corners.iter().map(start).collect();
    dispatch!(level, simd => {
        smooth(simd, &mut drawing, width);
        histogram::describe(simd, &drawing, width, &starts, bytes);
    });
}

/// Averages each pixel with those to its right and below it. The last row and column are left.
#[simd]
fn smooth<S: Simd>(_simd: S, image: &mut [u8], width: usize) {
    let mut sums = vec![0u16; width];
    for y in 1..image.len() / width {
        let (row, below) = image[(y - 1) * width..].split_at_mut(width);
        for ((sum, &upper), &lower) in sums.iter_mut().zip(&*row).zip(&*below) {
            *sum = u16::from(upper) + u16::from(lower);
        }
        for ((pixel, left), right) in row.iter_mut().zip(&sums).zip(&sums[1..]) {
            *pixel = ((left + right + 2) / 4) as u8;
        }
    }
}
