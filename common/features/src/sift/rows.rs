//! The rows that enter an octave: doubled from the page, or halved from the octave before.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;
use image::GrayImage;

use super::plane::{COLUMNS, FAINT, MARGIN, ROWS, Strip};

/// Enough rows to mirror the margin and round it up to whole strips.
const KEPT: usize = MARGIN + 2 * ROWS;

/// Hands `take` each row of these columns of the page, less the paper's grey, at twice the size.
///
/// Interpolation is linear with pixel centres at half-integers, so a new pixel is ¾ of the nearest
/// old one and ¼ of the next nearest. The page must not be empty.
#[simd]
pub fn doubled<S: Simd>(
    _: S,
    page: &GrayImage,
    columns: Range<usize>,
    mut take: impl FnMut(&[f32]),
) {
    let (paper, width) = (f32::from(paper(page)), columns.len());
    let mut narrow = vec![0.0; width + 2];
    let [mut above, mut below, mut mixed] = [(); 3].map(|()| vec![0.0; 2 * width]);
    let rows = page.chunks_exact(page.width() as usize).take(page.height() as usize);
    for (y, row) in rows.enumerate() {
        for (value, &grey) in narrow[1..].iter_mut().zip(&row[columns.clone()]) {
            *value = f32::from(grey) - paper;
        }
        (narrow[0], narrow[width + 1]) = (narrow[1], narrow[width]);
        for (pair, near) in below.as_chunks_mut().0.iter_mut().zip(narrow.windows(3)) {
            *pair = [0.75 * near[1] + 0.25 * near[0], 0.75 * near[1] + 0.25 * near[2]];
        }
        if y == 0 {
            take(&below);
        } else {
            for (near, far) in [(&above, &below), (&below, &above)] {
                for ((value, near), far) in mixed.iter_mut().zip(near).zip(far) {
                    *value = 0.75 * near + 0.25 * far;
                }
                take(&mixed);
            }
        }
        std::mem::swap(&mut above, &mut below);
    }
    take(&above);
}

/// The commonest grey in a sample of the page. A wrong guess costs time, not accuracy.
fn paper(page: &GrayImage) -> u8 {
    let mut counts = [0_usize; 256];
    page.iter().step_by(251).for_each(|&grey| counts[usize::from(grey)] += 1);
    (0..=u8::MAX).max_by_key(|&grey| counts[usize::from(grey)]).unwrap_or(u8::MAX)
}

/// Writes every other pixel of one line of a strip, from the margin on, to `row`.
#[simd]
pub fn halve<S: Simd>(simd: S, strip: &Strip, line: usize, row: &mut [[f32; COLUMNS]]) {
    for (index, out) in row.iter_mut().enumerate() {
        let column = MARGIN / COLUMNS + 2 * index;
        let left = f32x16::load_array_ref(simd, &strip.block(column).0[line]);
        let right = f32x16::load_array_ref(simd, &strip.block(column + 1).0[line]);
        left.unzip_low(right).store_array(out);
    }
}

/// Gathers an image's rows into strips, and mirrors them into the margin.
pub struct Inlet {
    width: usize,
    height: usize,
    rows: Vec<Vec<f32>>,
    received: usize,
}

impl Inlet {
    /// An inlet for an image of at least 2 × 2 pixels.
    pub fn new(width: usize, height: usize) -> Self {
        let row = vec![0.0; (width + 2 * MARGIN).next_multiple_of(COLUMNS)];
        Self { width, height, rows: vec![row; KEPT.min(height)], received: 0 }
    }

    /// Takes the next row. Values past the image's width are ignored.
    pub fn push(&mut self, values: &[f32]) {
        let row = &mut self.rows[self.received % KEPT];
        row[MARGIN..][..self.width].copy_from_slice(&values[..self.width]);
        for x in (0..MARGIN).chain(MARGIN + self.width..row.len()) {
            row[x] = values[mirror(x, self.width)];
        }
        self.received += 1;
    }

    /// Whether all the rows of this strip have come.
    pub fn has(&self, strip: usize) -> bool {
        self.received == self.height
            || ((strip + 1) * ROWS).max(2 * MARGIN + 1) <= MARGIN + self.received
    }

    /// Fills the strip with this number. Past the margin it stays blank.
    #[simd]
    pub fn fill<S: Simd>(&self, simd: S, number: usize, strip: &mut Strip) {
        if number * ROWS >= self.height + 2 * MARGIN {
            return;
        }
        let rows: [&[[f32; COLUMNS]]; ROWS] = std::array::from_fn(|line| {
            self.rows[mirror(number * ROWS + line, self.height) % KEPT].as_chunks().0
        });
        for column in 0..rows[0].len() {
            strip.write(
                column,
                #[inline(always)]
                |block| {
                    let mut peak = f32x16::splat(simd, 0.0);
                    for (line, row) in block.0.iter_mut().zip(rows) {
                        let values = f32x16::load_array_ref(simd, &row[column]);
                        values.store_array(line);
                        peak = peak.max(values.abs());
                    }
                    peak.simd_gt(FAINT).any_true()
                },
            );
        }
    }
}

/// The pixel of an image that a plane coordinate shows. The edge itself is not repeated.
fn mirror(coordinate: usize, len: usize) -> usize {
    let period = 2 * (len - 1);
    let phase = coordinate.abs_diff(MARGIN) % period;
    phase.min(period - phase)
}
