//! Gaussian blur, a strip at a time.
//!
//! The kernel is separable and symmetric, so each direction is w₀p₀ + Σₖ wₖ(p₋ₖ + pₖ), with
//! wₖ ∝ exp(−k²/2σ²) up to about 4σ.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::plane::{Block, COLUMNS, FAINT, Plane, ROWS};

/// How many blocks are blurred down before they are blurred across, so that the result of the
/// first pass stays in the first-level cache.
const RUN: usize = 29;
/// The most strips that a kernel reaches up or down.
const REACH: usize = 2;

/// One half of a Gaussian kernel, from its centre out.
pub struct Kernel(Vec<f32>);

impl Kernel {
    /// The kernel that takes an image from one blur to a greater one.
    pub fn between(from: f32, to: f32) -> Self {
        let variance = f64::from(to * to - from * from);
        let radius = (8.0 * variance.sqrt() + 1.0).round() as usize / 2;
        assert!(radius <= COLUMNS.min(REACH * ROWS), "the kernel reaches past a neighbour");
        let bell = |k: usize| (-0.5 * (k * k) as f64 / variance).exp();
        let sum = 2.0 * (0..=radius).map(bell).sum::<f64>() - 1.0;
        Self((0..=radius).map(|k| (bell(k) / sum) as f32).collect())
    }

    fn radius(&self) -> usize {
        self.0.len() - 1
    }
}

/// A run of blocks and its two neighbours, blurred down, as whole rows.
#[repr(align(64))]
pub struct Scratch([[f32; (RUN + 2) * COLUMNS]; ROWS]);

impl Scratch {
    pub fn new() -> Box<Self> {
        Box::new(Self([[0.0; _]; _]))
    }
}

/// Adds the next strip to `target`, if `source` has come far enough for it.
#[simd]
pub fn advance<S: Simd>(
    simd: S,
    kernel: &Kernel,
    source: &Plane,
    target: &mut Plane,
    scratch: &mut Scratch,
) {
    let (number, radius) = (target.len(), kernel.radius());
    let reach = radius.div_ceil(ROWS);
    if number + reach >= source.len() {
        return;
    }
    let strips: [_; 2 * REACH + 1] = std::array::from_fn(|index| {
        source.strip((number + index.clamp(REACH - reach, REACH + reach)).wrapping_sub(REACH))
    });
    let columns = strips[0].places().len();
    let target = target.push();
    for start in (0..columns).step_by(RUN) {
        // Slot i of the scratch is column start + i − 1.
        let mut wanted = [0; RUN + 2];
        let span = start.saturating_sub(1)..columns.min(start + RUN + 1);
        for strip in strips {
            let places = &strip.places()[span.clone()];
            wanted[usize::from(start == 0)..].iter_mut().zip(places).for_each(|(a, b)| *a |= b);
        }
        if wanted == [0; RUN + 2] {
            continue;
        }
        let mut inked = [0_u32; RUN + 2];
        for slot in 0..RUN + 2 {
            if wanted[slot] != 0 {
                let blocks = strips.map(|strip| strip.block(start + slot - 1));
                inked[slot] = down(simd, kernel, blocks, scratch, slot);
            } else {
                scratch.0.iter_mut().for_each(|row| row[slot * COLUMNS..][..COLUMNS].fill(0.0));
            }
        }
        for slot in 1..=RUN.min(columns - start) {
            let (left, right) =
                (inked[slot - 1] >> (COLUMNS - radius), inked[slot + 1] << (32 - radius));
            if left | inked[slot] | right != 0 {
                target.write(
                    start + slot - 1,
                    #[inline(always)]
                    |block| across(simd, kernel, scratch, slot, block),
                );
            }
        }
    }
}

/// Blurs the middle one of a pile of blocks vertically. Returns a bit for each column not blank.
#[inline(always)]
fn down<S: Simd>(
    simd: S,
    kernel: &Kernel,
    blocks: [&Block; 2 * REACH + 1],
    scratch: &mut Scratch,
    slot: usize,
) -> u32 {
    let lanes = S::f32s::LEN;
    let mut inked = 0;
    for x in (0..COLUMNS).step_by(lanes) {
        let mut pile = [S::f32s::splat(simd, 0.0); (2 * REACH + 1) * ROWS];
        for (lines, block) in pile.as_chunks_mut::<ROWS>().0.iter_mut().zip(blocks) {
            for (line, values) in lines.iter_mut().zip(&block.0) {
                *line = S::f32s::from_slice(simd, &values[x..x + lanes]);
            }
        }
        let (sums, peak) = convolve(
            simd,
            kernel,
            #[inline(always)]
            |row, shift| pile[(REACH * ROWS + row).wrapping_add_signed(shift)],
        );
        for (sum, row) in sums.iter().zip(&mut scratch.0) {
            sum.store_slice(&mut row[slot * COLUMNS + x..][..lanes]);
        }
        inked |= (peak.simd_gt(FAINT).to_bitmask() as u32) << x;
    }
    inked
}

/// Blurs one slot of the scratch horizontally into `block`, and says whether that is not blank.
#[inline(always)]
fn across<S: Simd>(
    simd: S,
    kernel: &Kernel,
    scratch: &Scratch,
    slot: usize,
    block: &mut Block,
) -> bool {
    let lanes = S::f32s::LEN;
    let mut inked = false;
    for x in (0..COLUMNS).step_by(lanes) {
        let centre = slot.clamp(1, RUN) * COLUMNS + x;
        let (sums, peak) = convolve(
            simd,
            kernel,
            #[inline(always)]
            |row, shift| {
                S::f32s::from_slice(
                    simd,
                    &scratch.0[row][centre.wrapping_add_signed(shift)..][..lanes],
                )
            },
        );
        for (sum, line) in sums.iter().zip(&mut block.0) {
            sum.store_slice(&mut line[x..x + lanes]);
        }
        inked |= peak.simd_gt(FAINT).any_true();
    }
    inked
}

/// The weighted sums of `at(row, shift)` over all shifts, and their greatest magnitude.
#[inline(always)]
fn convolve<S: Simd>(
    simd: S,
    kernel: &Kernel,
    at: impl Fn(usize, isize) -> S::f32s,
) -> ([S::f32s; ROWS], S::f32s) {
    let mut sums = [S::f32s::splat(simd, kernel.0[0]); ROWS];
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum *= at(row, 0);
    }
    for (shift, &weight) in (1..COLUMNS as isize + 1).zip(&kernel.0[1..]) {
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = (at(row, -shift) + at(row, shift)).mul_add(weight, *sum);
        }
    }
    let mut peak = sums[0].abs();
    for sum in &sums[1..] {
        peak = peak.max(sum.abs());
    }
    (sums, peak)
}
