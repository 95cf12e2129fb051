//! Smooths a page, so that single pixels do not speak for a stroke, and undoes dithering.

use image::GrayImage;

/// Neighbours that differ by this much are black and white, even in a JPEG.
const JUMP: u8 = 128;
/// The share of a dithered page's jumps that are at lone pixels.
const LONE_SHARE: f32 = 0.15;
/// Dithering leaves at least one lone pixel in this many. A little dust leaves fewer.
const PIXELS_PER_LONE: usize = 500;
/// The search for dithering reads one row in this many. It is prime, so that it meets every row of
/// an ordered pattern.
const ROW_STEP: usize = 17;
/// The passes that turn dithering back into grey: together a blur of 1.2 pixels.
const UNDITHERING_PASSES: usize = 3;

/// Gives the rows of a page, smoothed by the weights 1, 2, 1 along each axis.
pub(crate) struct SmoothRows<'a> {
    page: &'a GrayImage,
    /// The sums down the columns, with the first and the last repeated.
    sums: Vec<u16>,
    row: Vec<u8>,
}

impl<'a> SmoothRows<'a> {
    pub fn of(page: &'a GrayImage) -> Self {
        let width = page.width() as usize;
        Self { page, sums: vec![0; width + 2], row: vec![0; width] }
    }

    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &[u8] {
        let [above, middle, below] = rows_around(self.page, y);
        for (sum, ((&above, &middle), &below)) in
            self.sums[1..].iter_mut().zip(above.iter().zip(middle).zip(below))
        {
            *sum = u16::from(above) + 2 * u16::from(middle) + u16::from(below);
        }
        let width = self.row.len();
        self.sums[0] = self.sums[1];
        self.sums[width + 1] = self.sums[width];
        let sums = self.sums.iter().zip(&self.sums[1..]).zip(&self.sums[2..]);
        for ((pixel, &before), ((left, centre), right)) in self.row.iter_mut().zip(middle).zip(sums)
        {
            let sum = left + 2 * centre + right;
            // Halves round towards the pixel's old value, so that a negative rounds as its positive.
            *pixel = ((sum + 7 + u16::from(sum < 16 * u16::from(before))) / 16) as u8;
        }
        &self.row
    }
}

/// The row `y` between its neighbours. The first and the last row stand in for those beyond them.
#[inline(always)]
pub(crate) fn rows_around(page: &GrayImage, y: usize) -> [&[u8]; 3] {
    let width = page.width() as usize;
    let last = page.height() as usize - 1;
    [y.saturating_sub(1), y, last.min(y + 1)].map(|y| &page.as_raw()[y * width..][..width])
}

/// The page in grey, if it renders grey as a scatter of black and white pixels.
pub(crate) fn undithered(page: &GrayImage) -> Option<GrayImage> {
    if !is_dithered(page) {
        return None;
    }
    let mut grey = smoothed(page);
    for _ in 1..UNDITHERING_PASSES {
        grey = smoothed(&grey);
    }
    Some(grey)
}

fn smoothed(page: &GrayImage) -> GrayImage {
    let mut rows = SmoothRows::of(page);
    let mut smoothed = GrayImage::new(page.width(), page.height());
    for (y, row) in smoothed.chunks_exact_mut(page.width() as usize).enumerate() {
        row.copy_from_slice(rows.row(y));
    }
    smoothed
}

/// A lone pixel differs from all its four neighbours. A stroke has none, however thin it is.
fn is_dithered(page: &GrayImage) -> bool {
    let mut pixels = 0;
    let mut jumps = 0;
    let mut lone = 0;
    for y in (0..page.height() as usize).step_by(ROW_STEP) {
        let [above, row, below] = rows_around(page, y);
        let sideways = row.iter().zip(&row[1..]).zip(&row[2..]);
        for (((left, &pixel), right), (above, below)) in
            sideways.zip(above[1..].iter().zip(&below[1..]))
        {
            let [left, right, above, below] =
                [left, right, above, below].map(|other| other.abs_diff(pixel));
            jumps += u32::from(left >= JUMP);
            lone += u32::from(left.min(right).min(above).min(below) >= JUMP);
        }
        pixels += row.len();
    }
    lone as usize * PIXELS_PER_LONE > pixels && lone as f32 > LONE_SHARE * jumps as f32
}
