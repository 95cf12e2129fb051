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
/// page. The drawing is smoothed `passes` times. A byte is 512 times a RootSIFT value. A point whose
/// patch is flat, in a blot or on a lost hairline, is left out.
pub fn describe(ink: &Ink, cell: f32, passes: u8, count: usize) -> Descriptors {
    let mut bytes = describe_each(ink, cell, passes, &ink.contour(count), 0.0);
    let rows = bytes.as_chunks_mut::<DIM>().0;
    let mut kept = 0;
    for index in 0..rows.len() {
        if rows[index] != [0; DIM] {
            rows[kept] = rows[index];
            kept += 1;
        }
    }
    bytes.truncate(kept * DIM);
    Descriptors::new(DIM, bytes)
}

/// A row for every one of these points, all zeros where the patch is flat.
///
/// The patches of [`describe`] lie half a pixel up and to the left of their points, on average.
/// These are centred, so that turning the ink by a right angle only permutes a descriptor.
pub fn describe_centred(ink: &Ink, cell: f32, points: &[[f32; 2]]) -> Descriptors {
    Descriptors::new(DIM, describe_each(ink, cell, 1, points, 0.5))
}

/// A row for every point. Each patch is moved right and down by `shift` of its own pixels.
fn describe_each(ink: &Ink, cell: f32, passes: u8, points: &[[f32; 2]], shift: f32) -> Vec<u8> {
    let scale = CELL as f32 / cell.max(SMALLEST_CELL);
    // Each further pass of smoothing moves the drawing by half a pixel.
    let margin = PATCH as f32 / 2.0 - shift + (f32::from(passes) - 1.0) / 2.0;
    let corners: Vec<[i32; 2]> = points
        .iter()
        .map(|point| point.map(|place| (place * scale - margin).floor() as i32))
        .collect();
    let mut bytes = Vec::with_capacity(corners.len() * DIM);
    for band in corners.chunk_by(|a, b| a[1].div_euclid(BAND) == b[1].div_euclid(BAND)) {
        describe_band(ductus_numeric::level(), ink, scale, passes, band, &mut bytes);
    }
    bytes
}

/// The least and the greatest of the corners' coordinates along one axis.
fn extremes(corners: &[[i32; 2]], axis: usize) -> (i32, i32) {
    let places = corners.iter().map(|corner| corner[axis]);
    places.fold((i32::MAX, i32::MIN), |(low, high), place| (low.min(place), high.max(place)))
}

/// Appends the descriptors of the patches with these top left corners, which lie in one band.
fn describe_band(
    level: Level,
    ink: &Ink,
    scale: f32,
    passes: u8,
    corners: &[[i32; 2]],
    bytes: &mut Vec<u8>,
) {
    let (left, right) = extremes(corners, 0);
    let (top, bottom) = extremes(corners, 1);
    let size = [right - left, bottom - top]
        .map(|span| (span as usize + PATCH + usize::from(passes)) as u32);
    let mut drawing = ink.render_window(scale, [left, top], size);

    let width = size[0] as usize;
    let start = |[x, y]: &[i32; 2]| (y - top) as usize * width + (x - left) as usize;
    let starts: Vec<usize> = corners.iter().map(start).collect();
    dispatch!(level, simd => {
        for _ in 0..passes {
            smooth(simd, &mut drawing, width);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_stay_with_their_points_in_any_order_and_blank_paper_gives_zeros() {
        let ink = ductus_ink::Finder::V2.find(&ductus_synth::page(0, 1, 1)).unwrap();
        let mut points = ink.contour(200);
        let forwards = describe_centred(&ink, 4.0, &points);
        points.push([-100.0, -100.0]);
        points.reverse();
        let backwards = describe_centred(&ink, 4.0, &points);
        assert_eq!(backwards.rows().next(), Some(&[0; DIM][..]));
        assert!(backwards.rows().skip(1).eq(forwards.rows().rev()));
    }
}
