//! The second convolution, backwards.
//!
//! An error reaches a response only if it won its pool and passed the ReLU: one in twenty or so. For
//! each such error e, of filter f at position p,
//!
//! ∂L/∂w(f, ·) += e · cells(p + ·)  and  ∂L/∂cells(p + ·) += e · w(f, ·).
//!
//! Both are weighted sums of 5 × 5 squares of vectors. The errors are listed by filter for the
//! first and by position for the second, so that either sum can stay in registers.

use ductus_numeric::has_many_registers;
use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::pool::winner;
use crate::architecture::{Architecture, FILTERS, KERNEL};
use crate::matrix::{LANES, Lanes};
use crate::parameters::Layer;

/// An error, and where the square that it weights begins.
type Term = (u32, f32);

/// The errors that got through the second pool.
pub(crate) struct Errors {
    /// For a stack of patches.
    by_filter: Vec<Vec<Term>>,
    /// For one patch.
    by_position: Vec<Vec<Term>>,
    /// Each window's candidates, as positions within a patch.
    candidates: Vec<[usize; LANES]>,
    stride: usize,
}

impl Errors {
    /// For maps in which a patch is a square of `stride` cells.
    pub fn new(architecture: Architecture, stride: usize) -> Self {
        let pool = architecture.pool();
        let across = architecture.windows().isqrt();
        let mut candidates = Vec::new();
        for y in 0..across {
            for x in 0..across {
                let corner = pool * (y * stride + x);
                candidates.push(std::array::from_fn(|number| {
                    corner + number / pool * stride + number % pool
                }));
            }
        }
        Self {
            by_filter: vec![Vec::new(); FILTERS],
            by_position: vec![Vec::new(); stride * stride],
            candidates,
            stride,
        }
    }
}

/// Takes the errors of a patch's `windows` back through the pool, and notes where they land.
#[simd]
pub(crate) fn unpool<S: Simd>(
    simd: S,
    patch: usize,
    windows: &[Lanes],
    window_errors: &[Lanes],
    errors: &mut Errors,
) {
    let origin = patch * errors.stride.pow(2);
    let count = errors.candidates.len();
    let blocks = windows.chunks_exact(count).zip(window_errors.chunks_exact(count));
    for (block, (windows, window_errors)) in blocks.enumerate() {
        for ((window, error), places) in windows.iter().zip(window_errors).zip(&errors.candidates) {
            // A bit for each filter whose value passed the ReLU. The loop takes them one by one.
            let mut active = window.load(simd).simd_gt(0.0).to_bitmask();
            while active != 0 {
                let lane = active.trailing_zeros() as usize % LANES;
                active &= active - 1;
                let filter = block * LANES + lane;
                let error = error.0[lane];
                let position = places[winner(window.0[lane])];
                errors.by_filter[filter].push(((origin + position) as u32, error));
                errors.by_position[position].push(((filter * KERNEL * KERNEL) as u32, error));
            }
        }
    }
}

/// The errors of the cells of the patch that was unpooled last.
#[simd]
pub(crate) fn backward<S: Simd>(
    simd: S,
    layer: &Layer,
    errors: &mut Errors,
    cell_errors: &mut [Lanes],
) {
    cell_errors.fill(Lanes::default());
    for (position, terms) in errors.by_position.iter_mut().enumerate() {
        let target = &mut cell_errors[position..];
        add_squares(simd, terms, (&layer.weight.lanes, KERNEL), (target, errors.stride));
        terms.clear();
    }
}

/// Adds the shares of all unpooled patches to the layer's `gradient`, and forgets them.
#[simd]
pub(crate) fn add_gradient<S: Simd>(
    simd: S,
    cells: &[Lanes],
    errors: &mut Errors,
    gradient: &mut Layer,
) {
    let filters = gradient.weight.lanes.chunks_exact_mut(KERNEL * KERNEL);
    let biases = gradient.bias.values_mut();
    for ((terms, filter), bias) in errors.by_filter.iter_mut().zip(filters).zip(biases) {
        add_squares(simd, terms, (cells, errors.stride), (filter, KERNEL));
        *bias += terms.drain(..).map(|(_, error)| error).sum::<f32>();
    }
}

/// Adds the weighted squares of the `source` map to the square at the start of the `target` map.
#[inline(always)]
fn add_squares<S: Simd>(
    simd: S,
    terms: &[Term],
    source: (&[Lanes], usize),
    target: (&mut [Lanes], usize),
) {
    match terms {
        [] => {}
        _ if has_many_registers::<S>() => add_bands::<S, KERNEL>(simd, terms, source, target),
        _ => add_bands::<S, 1>(simd, terms, source, target),
    }
}

/// [`add_squares`], `ROWS` rows of the squares at a time.
#[inline(always)]
fn add_bands<S: Simd, const ROWS: usize>(
    simd: S,
    terms: &[Term],
    (source, source_stride): (&[Lanes], usize),
    (target, target_stride): (&mut [Lanes], usize),
) {
    for top in (0..KERNEL).step_by(ROWS) {
        let mut sums = [[f32x16::splat(simd, 0.0); KERNEL]; ROWS];
        for &(start, error) in terms {
            for (y, sums) in (top..).zip(&mut sums) {
                let row = &source[start as usize + y * source_stride..][..KERNEL];
                for (sum, value) in sums.iter_mut().zip(row) {
                    *sum = value.load(simd).mul_add(error, *sum);
                }
            }
        }
        for (y, sums) in (top..).zip(sums) {
            for (value, sum) in target[y * target_stride..][..KERNEL].iter_mut().zip(sums) {
                value.store(value.load(simd) + sum);
            }
        }
    }
}
