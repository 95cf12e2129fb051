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
/// The radius of the widest kernel, which is the one between an octave's last two layers.
const WIDEST: usize = 13;
/// The most strips that a kernel reaches up or down.
const REACH: usize = WIDEST.div_ceil(ROWS);

/// One half of a Gaussian kernel, from its centre out.
pub struct Kernel {
    weights: [f32; WIDEST + 1],
    radius: usize,
}

impl Kernel {
    /// The kernel that takes an image from one blur to a greater one.
    pub fn between(from: f32, to: f32) -> Self {
        let variance = f64::from(to * to - from * from);
        // OpenCV's size for a kernel on floats.
        let radius = (8.0 * variance.sqrt() + 1.0).round() as usize / 2;
        assert!(radius <= WIDEST, "a kernel of radius {radius}");
        let gaussian: [f64; WIDEST + 1] =
            std::array::from_fn(|k| (-0.5 * (k * k) as f64 / variance).exp());
        // Both halves count, but the centre, whose weight is 1, only once.
        let sum = 2.0 * gaussian[..=radius].iter().sum::<f64>() - 1.0;
        Self { weights: gaussian.map(|weight| (weight / sum) as f32), radius }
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
    let number = target.len();
    let radius = kernel.radius;
    let reach = radius.div_ceil(ROWS);
    if number + reach >= source.len() {
        return;
    }
    // A narrow kernel repeats its outermost strips, since those beyond may not have come yet.
    let strips: [_; 2 * REACH + 1] = std::array::from_fn(|index| {
        source.strip((number + index.clamp(REACH - reach, REACH + reach)).wrapping_sub(REACH))
    });
    let columns = strips[0].places().len();
    let target = target.push();
    for start in (0..columns).step_by(RUN) {
        // Slot i of the scratch is column start + i − 1. It is wanted unless all its blocks are blank.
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
                let mut blocks = [strips[REACH].block(start + slot - 1); 2 * REACH + 1];
                for (block, strip) in blocks.iter_mut().zip(strips) {
                    *block = strip.block(start + slot - 1);
                }
                inked[slot] = down(simd, kernel, blocks, scratch, slot);
            } else {
                scratch.0.iter_mut().for_each(|row| row[slot * COLUMNS..][..COLUMNS].fill(0.0));
            }
        }
        for slot in 1..=RUN.min(columns - start) {
            // The neighbours' inked columns that lie within the kernel's reach of this block.
            let left = inked[slot - 1] >> (COLUMNS - radius);
            let right = inked[slot + 1] << (32 - radius);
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

/// Σ wₖ(p₋ₖ + pₖ) for `$rows` rows at once, where `$pixel` gives p for a `$row` and a `$shift`.
///
/// The shifts are written out so that every index is a constant. Going down, the compiler then
/// sees that neighbouring rows share most of their loads.
macro_rules! convolve {
    ($kernel:expr, $rows:expr, |$row:ident, $shift:ident| $pixel:expr) => {
        convolve!($kernel, $rows, |$row, $shift| $pixel, 1 2 3 4 5 6 7 8 9 10 11 12 13)
    };
    ($kernel:expr, $rows:expr, |$row:ident, $shift:ident| $pixel:expr, $($k:literal)*) => {{
        let at = { #[inline(always)] |$row: usize, $shift: isize| $pixel };
        let mut sums = [at(0, 0); $rows];
        for (row, sum) in sums.iter_mut().enumerate() {
            *sum = at(row, 0) * $kernel.weights[0];
        }
        'shifts: {$(
            if $k > $kernel.radius {
                break 'shifts;
            }
            for (row, sum) in sums.iter_mut().enumerate() {
                *sum = (at(row, -$k) + at(row, $k)).mul_add($kernel.weights[$k], *sum);
            }
        )*}
        sums
    }};
}

/// Blurs the middle one of a column of blocks vertically. Returns a bit for each column not blank.
#[inline(always)]
fn down<S: Simd>(
    simd: S,
    kernel: &Kernel,
    blocks: [&Block; 2 * REACH + 1],
    scratch: &mut Scratch,
    slot: usize,
) -> u32 {
    let mut inked = 0;
    for x in (0..COLUMNS).step_by(S::f32s::LEN) {
        let upper = half_down::<S, 0>(simd, kernel, blocks, scratch, slot, x);
        let lower = half_down::<S, { ROWS / 2 }>(simd, kernel, blocks, scratch, slot, x);
        inked |= (upper.max(lower).simd_gt(FAINT).to_bitmask() as u32) << x;
    }
    inked
}

/// Half of the rows, since those and their inputs fit in 16 registers. Returns their magnitude.
#[inline(always)]
fn half_down<S: Simd, const TOP: usize>(
    simd: S,
    kernel: &Kernel,
    blocks: [&Block; 2 * REACH + 1],
    scratch: &mut Scratch,
    slot: usize,
    x: usize,
) -> S::f32s {
    let sums = convolve!(kernel, ROWS / 2, |row, shift| {
        let y = (REACH * ROWS + TOP + row).wrapping_add_signed(shift);
        S::f32s::from_slice(simd, &blocks[y / ROWS].0[y % ROWS][x..x + S::f32s::LEN])
    });
    store(simd, sums, &mut scratch.0[TOP..], slot * COLUMNS + x)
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
    let mut peak = S::f32s::splat(simd, 0.0);
    for x in (0..COLUMNS).step_by(S::f32s::LEN) {
        let start = (slot - 1) * COLUMNS + x;
        let span = start..start + 2 * COLUMNS + S::f32s::LEN;
        let sums = convolve!(kernel, ROWS, |row, shift| {
            let pixels = &scratch.0[row][span.clone()][COLUMNS.wrapping_add_signed(shift)..];
            S::f32s::from_slice(simd, &pixels[..S::f32s::LEN])
        });
        peak = peak.max(store(simd, sums, &mut block.0, x));
    }
    peak.simd_gt(FAINT).any_true()
}

/// Stores a vector in each row, and returns the greatest magnitude in each lane.
#[inline(always)]
fn store<S: Simd, const N: usize, const WIDTH: usize>(
    simd: S,
    sums: [S::f32s; N],
    rows: &mut [[f32; WIDTH]],
    x: usize,
) -> S::f32s {
    let mut peak = S::f32s::splat(simd, 0.0);
    for (sum, row) in sums.iter().zip(rows) {
        sum.store_slice(&mut row[x..x + S::f32s::LEN]);
        peak = peak.max(sum.abs());
    }
    peak
}
