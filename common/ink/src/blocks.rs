//! A page summarised in square blocks: small enough to follow stains and shadows, and few enough
//! that work on them is free beside a pass over the pixels.

use fearless_simd::{Simd, dispatch};
use fearless_simd_macros::simd;
use image::GrayImage;

/// The contrast that earns a full vote on the polarity: a black border must not outshout pale ink.
const FULL_VOTE: f64 = 64.0;
/// With less skew than this, the paper is taken to be whatever most of the page is.
const UNDECIDED: f64 = 0.03;

/// One value a block.
#[derive(Clone)]
pub(crate) struct Grid {
    pub width: usize,
    pub values: Vec<u8>,
}

impl Grid {
    /// Each value replaced by the `pick` (minimum or maximum) of those within `radius` blocks.
    pub fn spread(&self, radius: usize, pick: impl Fn(u8, u8) -> u8) -> Self {
        let merge = |into: &mut [u8], from: &[u8], shift: usize| {
            let Some(rest) = from.len().checked_sub(shift) else { return };
            into[..rest].iter_mut().zip(&from[shift..]).for_each(|(a, &b)| *a = pick(*a, b));
            into[shift..].iter_mut().zip(from).for_each(|(a, &b)| *a = pick(*a, b));
        };
        let mut across = self.values.clone();
        for (into, from) in across.chunks_mut(self.width).zip(self.values.chunks(self.width)) {
            (1..=radius).for_each(|shift| merge(into, from, shift));
        }
        let mut values = across.clone();
        (1..=radius).for_each(|shift| merge(&mut values, &across, shift * self.width));
        Self { width: self.width, values }
    }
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
    pub skew: f64,
}

impl Blocks {
    /// Summarises a page that has at least one pixel.
    pub fn of(page: &GrayImage) -> Self {
        dispatch!(ductus_numeric::level(), simd => Self::summarise(simd, page))
    }

    #[simd]
    fn summarise<S: Simd>(_simd: S, page: &GrayImage) -> Self {
        let (width, height) = (page.width() as usize, page.height() as usize);
        // Strokes grow with the resolution, and must stay narrower than a few blocks.
        let side = 8 * ((width * height).isqrt() / 2400 + 1).min(8);
        let (mut darkest, mut lightest, mut sums) = (Vec::new(), Vec::new(), Vec::new());
        let padded = width.next_multiple_of(side);
        let (mut low, mut high, mut sum) = (vec![0; padded], vec![0; padded], vec![0u16; padded]);
        for band in page.as_raw()[..width * height].chunks(side * width) {
            low.fill(u8::MAX);
            high.fill(0);
            sum.fill(0);
            for row in band.chunks_exact(width) {
                for (((low, high), sum), &pixel) in
                    low.iter_mut().zip(&mut high).zip(&mut sum).zip(row)
                {
                    *low = pixel.min(*low);
                    *high = pixel.max(*high);
                    *sum += u16::from(pixel);
                }
            }
            darkest.extend(low.chunks_exact(side).map(|block| fold(block, u8::MAX, u8::min)));
            lightest.extend(high.chunks_exact(side).map(|block| fold(block, 0, u8::max)));
            sums.extend(sum.chunks_exact(side).map(|b| fold(b, 0u32, |a, b| a + u32::from(b))));
        }
        let grid = |values| Grid { width: padded / side, values };
        let mut blocks = Self {
            side,
            darkest: grid(darkest),
            lightest: grid(lightest),
            light_on_dark: false,
            skew: 0.0,
        };
        let skew = blocks.signed_skew(&sums, width, height);
        blocks.skew = skew.abs();
        let is_dark = || {
            2 * sums.iter().map(|&sum| u64::from(sum)).sum::<u64>() < 255 * (width * height) as u64
        };
        blocks.light_on_dark = if blocks.skew < UNDECIDED { is_dark() } else { skew > 0.0 };
        if blocks.light_on_dark {
            std::mem::swap(&mut blocks.darkest, &mut blocks.lightest);
            let values = blocks.darkest.values.iter_mut().chain(&mut blocks.lightest.values);
            values.for_each(|value| *value = !*value);
        }
        blocks
    }

    /// Positive if the page's extremes are light. Ink is the minority wherever there is contrast,
    /// so the mean of a neighbourhood lies nearer to the paper than to the ink. The edge of a
    /// border votes for either side by chance, and flat areas do not vote, however large they are.
    fn signed_skew(&self, sums: &[u32], width: usize, height: usize) -> f64 {
        const GROUP: usize = 4;
        let (columns, span) = (self.darkest.width, GROUP * self.side);
        let rows = sums.len() / columns;
        let (mut skew, mut most) = (0.0, 1.0);
        for top in (0..rows).step_by(GROUP) {
            for left in (0..columns).step_by(GROUP) {
                let (mut low, mut high, mut sum) = (u8::MAX, 0, 0);
                for row in top..rows.min(top + GROUP) {
                    let group = row * columns + left..row * columns + columns.min(left + GROUP);
                    low = self.darkest.values[group.clone()].iter().copied().fold(low, u8::min);
                    high = self.lightest.values[group.clone()].iter().copied().fold(high, u8::max);
                    sum += sums[group].iter().sum::<u32>();
                }
                let pixels =
                    span.min(width - left * self.side) * span.min(height - top * self.side);
                let (low, high) = (f64::from(low), f64::from(high));
                let contrast = (high - low).max(1.0);
                let weight = contrast.min(FULL_VOTE).powi(3);
                skew += weight * (low + high - 2.0 * f64::from(sum) / pixels as f64) / contrast;
                most += weight;
            }
        }
        skew / most
    }
}

/// A fold over a whole number of eights, which the compiler unrolls.
#[inline(always)]
fn fold<T: Copy, A>(values: &[T], first: A, step: impl Fn(A, T) -> A) -> A {
    let eights = values.as_chunks::<8>().0.iter();
    eights.fold(first, |total, eight| eight.iter().copied().fold(total, &step))
}
