//! RootSIFT on the ink's contour: upright gradient histograms, without a detector or a scale space.
//!
//! The ink is drawn at the scale at which a cell is three pixels wide, and smoothed. Each point of
//! its outline then has a patch of 16 × 16 pixels, from which `histogram` makes a descriptor. So
//! a descriptor costs the same at every size of writing, and blank paper is never drawn.

mod histogram;

use ductus_ink::Ink;
use image::GrayImage;

use crate::Descriptors;
use histogram::{BATCH, CELL, PATCH, Patch};

/// The length of a descriptor: 4 × 4 cells of 8 directions.
pub const DIM: usize = 128;

/// The smallest cell, in the page's pixels. Smaller ones would describe the pixel grid.
const SMALLEST_CELL: f32 = 0.75;
/// The ink is drawn in bands of this many rows, which stay in the cache and bound the memory.
const BAND: i32 = 256;
/// How often the drawing is averaged over 2 × 2 pixels.
const SMOOTHING: usize = 1;

/// Describes at most `count` points of the contour, with cells whose side is `cell` pixels of the
/// page. A byte is 512 times a RootSIFT value.
pub fn describe(ink: &Ink, cell: f32, count: usize) -> Descriptors {
    let scale = CELL as f32 / cell.max(SMALLEST_CELL);
    let corner = |point: [f32; 2]| {
        point.map(|place| (place * scale - (PATCH + SMOOTHING - 1) as f32 / 2.0).floor() as i32)
    };
    let corners: Vec<_> = ink.contour(count).into_iter().map(corner).collect();
    let mut bytes = Vec::with_capacity(corners.len() * DIM);
    for band in corners.chunk_by(|a, b| a[1].div_euclid(BAND) == b[1].div_euclid(BAND)) {
        describe_band(ink, scale, band, &mut bytes);
    }
    Descriptors::new(DIM, bytes)
}

/// Appends the descriptors of the patches with these top left corners, which are sorted by row.
fn describe_band(ink: &Ink, scale: f32, corners: &[[i32; 2]], bytes: &mut Vec<u8>) {
    let (top, bottom) = (corners[0][1], corners[corners.len() - 1][1]);
    let (left, right) = corners
        .iter()
        .fold((i32::MAX, i32::MIN), |(low, high), [x, _]| (low.min(*x), high.max(*x)));
    let size = [right - left, bottom - top].map(|span| (span as usize + PATCH + SMOOTHING) as u32);
    let mut drawing = ink.render_window(scale, [left, top], size);
    (0..SMOOTHING).for_each(|_| smooth(&mut drawing));

    let width = size[0] as usize;
    let mut patches = [Patch::default(); BATCH];
    for corners in corners.chunks(BATCH) {
        for (patch, [x, y]) in patches.iter_mut().zip(corners) {
            let start = (y - top) as usize * width + (x - left) as usize;
            for (index, row) in patch.iter_mut().enumerate() {
                row.copy_from_slice(&drawing.as_raw()[start + index * width..][..PATCH]);
            }
        }
        let rows = histogram::describe(ductus_numeric::level(), &patches);
        // The middle of a stroke that is wider than the patch, or a lost hairline, has no gradient.
        rows[..corners.len()]
            .iter()
            .filter(|row| **row != [0; DIM])
            .for_each(|row| bytes.extend(row));
    }
}

/// Averages each pixel with those to its right and below it. The last row and column are left.
fn smooth(image: &mut GrayImage) {
    let width = image.width() as usize;
    let mut sums = vec![0u16; width];
    for y in 1..image.height() as usize {
        let (row, below) = image.as_mut()[(y - 1) * width..].split_at_mut(width);
        for ((sum, &upper), &lower) in sums.iter_mut().zip(&*row).zip(&*below) {
            *sum = u16::from(upper) + u16::from(lower);
        }
        for ((pixel, left), right) in row.iter_mut().zip(&sums).zip(&sums[1..]) {
            *pixel = ((left + right + 2) / 4) as u8;
        }
    }
}
