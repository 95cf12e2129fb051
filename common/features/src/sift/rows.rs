//! The rows that enter an octave: doubled from the page, or halved from the octave before.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;
use image::GrayImage;

use super::plane::{COLUMNS, FAINT, MARGIN, ROWS, Strip};

/// Enough rows to mirror the margin and round it up to whole strips.
const KEPT: usize = MARGIN + 2 * ROWS;

/// Some columns of a page, less the paper's grey, at twice the size.
///
/// Interpolation is linear with pixel centres at half-integers, so a new pixel is ¾ of the nearest
/// old one and ¼ of the next nearest.
pub struct Doubled<'a> {
    page: &'a GrayImage,
    columns: Range<usize>,
    paper: f32,
    /// A quarter of one row at the page's width, with its end pixels repeated.
    narrow: Vec<f32>,
}

impl<'a> Doubled<'a> {
    pub fn new(page: &'a GrayImage, columns: Range<usize>) -> Self {
        Self { page, narrow: vec![0.0; columns.len() + 2], columns, paper: paper(page).into() }
    }

    /// Writes row `y`.
    #[simd]
    pub fn write<S: Simd>(&mut self, _: S, y: usize, row: &mut [f32]) {
        let width = self.columns.len();
        let last = self.page.height() as usize - 1;
        let next =
            if y.is_multiple_of(2) { (y / 2).saturating_sub(1) } else { last.min(y / 2 + 1) };
        let [nearest, next_nearest] = [y / 2, next]
            .map(|y| &self.page.as_raw()[y * self.page.width() as usize..][self.columns.clone()]);
        // Rows are blended first, and columns below. The division for both is done here.
        let paper = self.paper / 4.0;
        for ((quarter, &near), &far) in self.narrow[1..].iter_mut().zip(nearest).zip(next_nearest) {
            *quarter = (3 * i32::from(near) + i32::from(far)) as f32 / 16.0 - paper;
        }
        self.narrow[0] = self.narrow[1];
        self.narrow[width + 1] = self.narrow[width];
        for (pair, near) in row.as_chunks_mut().0.iter_mut().zip(self.narrow.windows(3)) {
            *pair = [3.0 * near[1] + near[0], 3.0 * near[1] + near[2]];
        }
    }
}

/// The commonest grey in a sample of the page. A wrong guess costs time, not accuracy.
fn paper(page: &GrayImage) -> u8 {
    let mut counts = [0_usize; 256];
    // A prime step, so that the sample seldom keeps to the same few columns.
    page.iter().step_by(251).for_each(|&grey| counts[usize::from(grey)] += 1);
    (0..=u8::MAX).max_by_key(|&grey| counts[usize::from(grey)]).unwrap_or(u8::MAX)
}

/// Writes every other pixel of one line of a strip, from the margin on, to `row`.
#[simd]
pub fn halve<S: Simd>(simd: S, strip: &Strip, line: usize, row: &mut [f32]) {
    for (index, out) in row.as_chunks_mut().0.iter_mut().enumerate() {
        let column = MARGIN / COLUMNS + 2 * index;
        let left = f32x16::load_array_ref(simd, &strip.block(column).0[line]);
        let right = f32x16::load_array_ref(simd, &strip.block(column + 1).0[line]);
        left.unzip_low(right).store_array(out);
    }
}

/// Gathers an image's rows into strips, and mirrors them into the margin.
#[derive(Default)]
pub struct InputRows {
    width: usize,
    height: usize,
    rows: [Vec<f32>; KEPT],
    received: usize,
}

impl InputRows {
    /// Starts on an image of at least 2 × 2 pixels.
    pub fn reset(&mut self, width: usize, height: usize) {
        self.width = width;
        self.height = height;
        self.received = 0;
        for row in self.rows.iter_mut().take(height) {
            row.resize((width + 2 * MARGIN).next_multiple_of(COLUMNS), 0.0);
        }
    }

    /// Lets `write` give the next row. It is offered whole blocks; what is past the image is lost.
    pub fn push(&mut self, write: impl FnOnce(&mut [f32])) {
        let row = &mut self.rows[self.received % KEPT];
        write(&mut row[MARGIN..][..self.width.next_multiple_of(COLUMNS)]);
        for x in (0..MARGIN).chain(MARGIN + self.width..row.len()) {
            row[x] = row[MARGIN + mirror(x, self.width)];
        }
        self.received += 1;
    }

    /// Whether all the rows of this strip have come.
    pub fn has(&self, strip: usize) -> bool {
        // The upper margin mirrors the rows below the first, so even strip 0 needs MARGIN + 1 rows.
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
