//! A page summarised in square blocks: small enough to follow stains and shadows, and few enough
//! that work on them is free beside a pass over the pixels.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use image::GrayImage;

use crate::smooth::SmoothRows;
use crate::{Finder, backdrop};

/// A block's side on a page of ordinary size, in pixels: about the widest stroke there.
pub(crate) const SMALLEST_SIDE: usize = 8;
/// Blocks grow by [`SMALLEST_SIDE`] with each this many pixels of the page's mean side, because
/// strokes grow with the resolution and must stay narrower than a few blocks.
const PAGE_SIDE: usize = 2400;
/// Blocks vote on the polarity in squares of this many a side, which hold both ink and paper.
const GROUP: usize = 4;
/// The contrast that earns a full vote on the polarity: a black border must not outshout pale ink.
const FULL_VOTE: f64 = 64.0;
/// With less asymmetry than this, the paper is taken to be whatever most of the page is.
const UNDECIDED: f64 = 0.03;

/// One value a block, row by row.
#[derive(Clone)]
pub(crate) struct Grid {
    pub width: usize,
    pub values: Vec<u8>,
}

impl Grid {
    pub fn mapped(&self, change: impl Fn(u8) -> u8) -> Self {
        Self { width: self.width, values: self.values.iter().copied().map(change).collect() }
    }

    /// A function of each value and the `other` grid's value in the same place.
    pub fn combined(&self, other: &Self, combine: impl Fn(u8, u8) -> u8) -> Self {
        let values = self.values.iter().zip(&other.values).map(|(&a, &b)| combine(a, b)).collect();
        Self { width: self.width, values }
    }

    /// Each value replaced by the `pick` (minimum or maximum) of those within `radius` blocks.
    pub fn spread(&self, radius: usize, pick: impl Fn(u8, u8) -> u8) -> Self {
        let mut across = self.values.clone();
        for (into, from) in across.chunks_mut(self.width).zip(self.values.chunks(self.width)) {
            (1..=radius).for_each(|shift| merge_shifted(into, from, shift, &pick));
        }
        let mut values = across.clone();
        (1..=radius)
            .for_each(|shift| merge_shifted(&mut values, &across, shift * self.width, &pick));
        Self { width: self.width, values }
    }
}

/// Merges into each value those that lie `shift` places before and after it in `from`.
fn merge_shifted(into: &mut [u8], from: &[u8], shift: usize, pick: impl Fn(u8, u8) -> u8) {
    let Some(rest) = from.len().checked_sub(shift) else { return };
    into[..rest].iter_mut().zip(&from[shift..]).for_each(|(a, &b)| *a = pick(*a, b));
    into[shift..].iter_mut().zip(from).for_each(|(a, &b)| *a = pick(*a, b));
}

/// The darkest and lightest pixel of each block, as they would be with dark ink on light paper.
pub(crate) struct Blocks {
    /// A block's side in pixels.
    pub side: usize,
    pub darkest: Grid,
    pub lightest: Grid,
    /// Whether the page had to be inverted.
    pub light_on_dark: bool,
    /// How clearly the extremes are dark, from 0 for noise to nearly 1 for thin strokes.
    pub ink_asymmetry: f64,
    /// The sum of each block's pixels, not inverted.
    sums: Vec<u32>,
    /// The page's width and height.
    page_size: [usize; 2],
}

impl Blocks {
    /// Summarises a page that has at least one pixel.
    pub fn of(page: &GrayImage, finder: Finder) -> Self {
        // The darkest grain of a pencil stroke is far darker than the stroke. Cut at half the depth
        // of that grain, as the first version does, the stroke falls to pieces.
        let smooth = finder >= Finder::V2;
        let mut blocks =
            dispatch!(ductus_numeric::level(), simd => Self::summarise(simd, page, smooth));
        let backdrop = if finder >= Finder::V2 { backdrop::find(&blocks) } else { None };
        blocks.make_ink_dark(|block| backdrop.as_ref().is_none_or(|mask| mask.values[block] == 0));
        if let Some(backdrop) = backdrop {
            // Painted black, it is passed over as a scanner's bed is.
            for grid in [&mut blocks.darkest, &mut blocks.lightest] {
                *grid = grid.combined(&backdrop, |grey, mask| if mask == 0 { grey } else { 0 });
            }
        }
        blocks
    }

    #[simd]
    fn summarise<S: Simd>(_simd: S, page: &GrayImage, smooth: bool) -> Self {
        let width = page.width() as usize;
        let height = page.height() as usize;
        // Up to 64 rows, a column's sum fits 16 bits.
        let side = SMALLEST_SIDE * ((width * height).isqrt() / PAGE_SIDE + 1).min(8);
        let padded = width.next_multiple_of(side);
        let mut darkest = Grid { width: padded / side, values: Vec::new() };
        let mut lightest = darkest.clone();
        let mut sums = Vec::new();
        // The least, the greatest and the sum of each column in one row of blocks.
        let mut low = vec![0; padded];
        let mut high = vec![0; padded];
        let mut sum = vec![0u16; padded];
        let mut smooth_rows = SmoothRows::of(page);
        for top in (0..height).step_by(side) {
            low.fill(u8::MAX);
            high.fill(0);
            sum.fill(0);
            for y in top..height.min(top + side) {
                let row =
                    if smooth { smooth_rows.row(y) } else { &page.as_raw()[y * width..][..width] };
                for (((low, high), sum), &pixel) in
                    low.iter_mut().zip(&mut high).zip(&mut sum).zip(row)
                {
                    *low = pixel.min(*low);
                    *high = pixel.max(*high);
                    *sum += u16::from(pixel);
                }
            }
            darkest.values.extend(low.chunks_exact(side).map(|b| fold(b, u8::MAX, u8::min)));
            lightest.values.extend(high.chunks_exact(side).map(|b| fold(b, 0, u8::max)));
            sums.extend(sum.chunks_exact(side).map(|b| fold(b, 0u32, |a, b| a + u32::from(b))));
        }
        let page_size = [width, height];
        Self { side, darkest, lightest, light_on_dark: false, ink_asymmetry: 0.0, sums, page_size }
    }

    /// Inverts the extremes if the blocks that are `on_sheet` show light ink on dark paper.
    fn make_ink_dark(&mut self, on_sheet: impl Fn(usize) -> bool) {
        let asymmetry = self.asymmetry(on_sheet);
        self.ink_asymmetry = asymmetry.abs();
        self.light_on_dark =
            if self.ink_asymmetry < UNDECIDED { self.is_mostly_dark() } else { asymmetry > 0.0 };
        if self.light_on_dark {
            let darkest = self.lightest.mapped(|grey| !grey);
            self.lightest = self.darkest.mapped(|grey| !grey);
            self.darkest = darkest;
        }
    }

    fn is_mostly_dark(&self) -> bool {
        let total: u64 = self.sums.iter().map(|&sum| u64::from(sum)).sum();
        2 * total < 255 * (self.page_size[0] * self.page_size[1]) as u64
    }

    /// From −1 to 1, and positive if the extremes are light, among the blocks whose numbers are
    /// `included`. Ink is the minority wherever there is contrast, so the mean of a neighbourhood
    /// lies nearer to the paper than to the ink. The edge of a border votes for either side by
    /// chance, and flat areas do not vote, however large they are.
    pub fn asymmetry(&self, included: impl Fn(usize) -> bool) -> f64 {
        let columns = self.darkest.width;
        let rows = self.sums.len() / columns;
        let [width, height] = self.page_size;
        let span = GROUP * self.side;
        let mut votes = 0.0;
        let mut weights = 1.0;
        for top in (0..rows).step_by(GROUP) {
            for left in (0..columns).step_by(GROUP) {
                let mut low = u8::MAX;
                let mut high = 0;
                let mut sum = 0;
                let mut is_included = true;
                for row in top..rows.min(top + GROUP) {
                    let group = row * columns + left..row * columns + columns.min(left + GROUP);
                    low = self.darkest.values[group.clone()].iter().copied().fold(low, u8::min);
                    high = self.lightest.values[group.clone()].iter().copied().fold(high, u8::max);
                    sum += self.sums[group.clone()].iter().sum::<u32>();
                    is_included &= group.into_iter().all(&included);
                }
                if !is_included {
                    continue;
                }
                let pixels =
                    span.min(width - left * self.side) * span.min(height - top * self.side);
                let [low, high] = [low, high].map(f64::from);
                let contrast = (high - low).max(1.0);
                let weight = contrast.min(FULL_VOTE).powi(3);
                votes += weight * (low + high - 2.0 * f64::from(sum) / pixels as f64) / contrast;
                weights += weight;
            }
        }
        votes / weights
    }
}

/// A fold over a whole number of eights, which the compiler unrolls.
#[inline(always)]
fn fold<T: Copy, A>(values: &[T], first: A, step: impl Fn(A, T) -> A) -> A {
    let eights = values.as_chunks::<8>().0.iter();
    eights.fold(first, |total, eight| eight.iter().copied().fold(total, &step))
}
