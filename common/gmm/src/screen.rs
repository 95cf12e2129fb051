//! Rules out most components in 16-bit arithmetic.
//!
//! With u a descriptor in units of the mixture's overall spread, a component's log density is
//! bₖ + aₖ·f, where f = (u₁, u₁², u₂, u₂², …). Both aₖ and f are scaled to length Q and rounded to
//! integers. By Cauchy–Schwarz their product fits 32 bits, and rounding moves it by at most
//! ½(‖a‖₁ + ‖f‖₁) + n/4 ≤ Q√n + n/4 for n terms. That gives every score a sure lower and upper
//! bound, and a component is passed over only if its upper bound is far below another's lower
//! one. So the screen saves time and changes no result.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::{
    Gmm,
    posteriors::{BLOCK, CUT, LANES, Lane},
};

/// Q. It leaves room below `i16::MAX` for the rounding.
const LENGTH: f32 = 32_000.0;
/// 1.5 · 2²³. Adding this leaves a small float, rounded, in the low bits of the sum.
const ROUND: f32 = 12_582_912.0;
/// Descriptors scored at once: with two vectors of components, AVX2's registers are just full.
const TILE: usize = 6;

/// A mixture's coefficients, in integers.
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    components: usize,
    centre: Vec<Lane>,
    inverse_spread: Vec<Lane>,
    /// For each [`LANES`] components, for each dimension, their (linear, quadratic) pairs.
    coefficients: Vec<Pairs>,
    /// For each [`LANES`] components: ‖aₖ‖ / Q, and bₖ rounded down and up.
    bounds: Vec<[Lane; 3]>,
    /// The most that rounding can move an integer product.
    error: f32,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Pairs([i16; 2 * LANES]);

/// Working memory for one block of descriptors.
pub(crate) struct Scratch {
    /// For each tile and lane, the bits of the tile's descriptors' features.
    features: Vec<[Lane; TILE]>,
    /// ‖f‖ / Q for each descriptor.
    scales: [f32; BLOCK],
    /// The bits of the integer products at first, and then the upper bounds.
    products: Vec<Lane>,
    /// A bit for each descriptor and component, set if the component cannot matter.
    ruled_out: Vec<[u16; 4]>,
}

impl Screen {
    pub fn new(gmm: &Gmm) -> Self {
        let pooled = gmm.pooled_moments();
        let centre: Vec<f32> = pooled.iter().map(|moments| moments.mean as f32).collect();
        let inverse: Vec<f32> =
            pooled.iter().map(|moments| moments.variance.sqrt().recip() as f32).collect();
        let dim = gmm.dim().next_multiple_of(LANES);
        let padded = gmm.components().next_multiple_of(LANES);
        let mut screen = Self {
            components: gmm.components(),
            centre: Lane::pad(&centre).collect(),
            inverse_spread: Lane::pad(&inverse).collect(),
            coefficients: vec![Pairs([0; 2 * LANES]); padded / LANES * dim],
            // The components that only fill up the last lane score −∞.
            bounds: vec![
                [0.0, f32::NEG_INFINITY, f32::NEG_INFINITY].map(|v| Lane([v; LANES]));
                padded / LANES
            ],
            // The extra hundredth covers n/4 and the rounding of the floats around the product.
            error: 1.01 * LENGTH * (2.0 * dim as f32).sqrt(),
        };
        for k in 0..gmm.components() {
            let (_, means, variances) = gmm.component(k);
            // With the mean m and variance v in units of u, −(u − m)²/2v = −m²/2v + (m/v)u − u²/2v.
            let mut bias = gmm.log_peak(k);
            let mut pairs = Vec::with_capacity(dim);
            for d in 0..gmm.dim() {
                let mean = (f64::from(means[d]) - f64::from(centre[d])) * f64::from(inverse[d]);
                let variance = f64::from(variances[d]) * f64::from(inverse[d]).powi(2);
                bias -= 0.5 * mean * mean / variance;
                pairs.push([mean / variance, -0.5 / variance]);
            }
            let length = pairs.as_flattened().iter().map(|a| a * a).sum::<f64>().sqrt();
            let scale = length / f64::from(LENGTH);
            for (d, pair) in pairs.iter().enumerate() {
                screen.coefficients[k / LANES * dim + d].0[2 * (k % LANES)..][..2]
                    .copy_from_slice(&pair.map(|a| (a / scale).round() as i16));
            }
            // The margin around bₖ covers its rounding to `f32`.
            let bounds = [scale, bias - 1e-6 * bias.abs(), bias + 1e-6 * bias.abs()];
            for (lane, value) in screen.bounds[k / LANES].iter_mut().zip(bounds) {
                lane.0[k % LANES] = value as f32;
            }
        }
        screen
    }

    pub fn scratch(&self) -> Scratch {
        Scratch {
            features: vec![Default::default(); BLOCK / TILE * self.centre.len()],
            scales: [0.0; BLOCK],
            products: vec![Lane::default(); BLOCK * self.bounds.len()],
            ruled_out: vec![[0; 4]; BLOCK * self.components.div_ceil(64)],
        }
    }
}

/// Appends a (descriptor, component) pair for every component that may matter to one of `rows`,
/// which are at most [`BLOCK`] padded descriptors.
#[simd]
pub(crate) fn candidates<S: Simd>(
    simd: S,
    screen: &Screen,
    rows: &[[f32; LANES]],
    scratch: &mut Scratch,
    pairs: &mut Vec<(u32, u32)>,
) {
    let count = rows.len() / screen.centre.len();
    quantise(simd, screen, rows, scratch);
    multiply(simd, screen, count, scratch);
    rule_out(simd, screen, count, scratch);

    // The pairs are listed in a loop of their own: its branches are hard to predict, and would hold
    // up the arithmetic above.
    let words = screen.components.div_ceil(64);
    for (row, masks) in (0..).zip(scratch.ruled_out.chunks_exact(words)).take(count) {
        for (word, masks) in masks.iter().enumerate() {
            let ruled_out =
                masks.iter().rev().fold(0, |bits, &mask| bits << LANES | u64::from(mask));
            let components_in_word = (screen.components - 64 * word).min(64);
            let mut remaining = !ruled_out & (u64::MAX >> (64 - components_in_word));
            while remaining != 0 {
                pairs.push((row, 64 * word as u32 + remaining.trailing_zeros()));
                // Clears the lowest set bit.
                remaining &= remaining - 1;
            }
        }
    }
}

/// Marks the components whose upper bound is more than [`CUT`] below another's lower bound. One
/// whose bound overflowed compares as false, and so goes on to the exact pass.
#[simd]
fn rule_out<S: Simd>(simd: S, screen: &Screen, count: usize, scratch: &mut Scratch) {
    let groups = screen.bounds.len();
    let mut thresholds = [0.0; BLOCK];
    let rows = scratch.products.chunks_exact_mut(groups).zip(scratch.scales).zip(&mut thresholds);
    for ((products, row_scale), threshold) in rows.take(count) {
        let mut best = f32x16::splat(simd, f32::NEG_INFINITY);
        for (slot, [scale, low, high]) in products.iter_mut().zip(&screen.bounds) {
            let product: f32x16<S> = slot.load(simd).to_bits().cast_signed().to_float();
            let scale = scale.load(simd) * row_scale;
            best = best.max((product - screen.error).mul_add(scale, low.load(simd)));
            (product + screen.error).mul_add(scale, high.load(simd)).store_slice(&mut slot.0);
        }
        *threshold = best.reduce_max() - CUT;
    }
    let masks = scratch.ruled_out.as_flattened_mut().chunks_exact_mut(groups.next_multiple_of(4));
    for ((uppers, masks), threshold) in
        scratch.products.chunks_exact(groups).zip(masks).zip(thresholds).take(count)
    {
        for (upper, mask) in uppers.iter().zip(masks) {
            *mask = upper.load(simd).simd_lt(threshold).to_bitmask() as u16;
        }
    }
}

/// Writes each row's f, with a dimension's two 16-bit values in one 32-bit word.
#[simd]
fn quantise<S: Simd>(simd: S, screen: &Screen, rows: &[[f32; LANES]], scratch: &mut Scratch) {
    let lanes = screen.centre.len();
    // First the length of each f, from ‖f‖² = Σ(u² + u⁴), and then f scaled to length Q.
    for (row, scale) in rows.chunks_exact(lanes).zip(&mut scratch.scales) {
        let mut squares = f32x16::splat(simd, 0.0);
        for ((x, centre), inverse) in row.iter().zip(&screen.centre).zip(&screen.inverse_spread) {
            let u = (f32x16::from_slice(simd, x) - centre.load(simd)) * inverse.load(simd);
            let square = u * u;
            squares += square.mul_add(square, square);
        }
        *scale = squares.reduce_sum().sqrt().max(1.0) / LENGTH;
    }
    for (r, (row, scale)) in rows.chunks_exact(lanes).zip(scratch.scales).enumerate() {
        let features = &mut scratch.features[r / TILE * lanes..];
        let gain = scale.recip();
        let inputs = row.iter().zip(&screen.centre).zip(&screen.inverse_spread);
        for (((x, centre), inverse), words) in inputs.zip(features) {
            let u = (f32x16::from_slice(simd, x) - centre.load(simd)) * inverse.load(simd);
            let scaled = u * gain;
            let linear = (scaled + ROUND).to_bits();
            let quadratic = scaled.mul_add(u, ROUND).to_bits();
            f32x16::from_bits((linear & 0xffff) | (quadratic << 16))
                .store_slice(&mut words[r % TILE].0);
        }
    }
}

/// The integer matrix product of the first `count` rows of features with all coefficients.
#[simd]
fn multiply<S: Simd>(simd: S, screen: &Screen, count: usize, scratch: &mut Scratch) {
    let width = S::i32s::LEN;
    let stride = screen.bounds.len() * LANES;
    for first in (0..screen.components).step_by(2 * width) {
        let features = scratch.features.chunks_exact(screen.centre.len());
        let products =
            bytemuck::cast_slice_mut(&mut scratch.products).chunks_exact_mut(TILE * stride);
        for (features, products) in features.zip(products).take(count.div_ceil(TILE)) {
            if first + width < screen.components {
                tile::<S, 2>(simd, screen, first, features, products);
            } else {
                tile::<S, 1>(simd, screen, first, features, products);
            }
        }
    }
}

/// [`TILE`] descriptors against `VECTORS` vectors of components, from component `first` on.
#[inline(always)]
fn tile<S: Simd, const VECTORS: usize>(
    simd: S,
    screen: &Screen,
    first: usize,
    features: &[[Lane; TILE]],
    products: &mut [i32],
) {
    let width = S::i32s::LEN;
    let dim = screen.centre.len() * LANES;
    // For each vector of components: their coefficients, and where they start in each `Pairs`.
    let mut columns = [(&[][..], 0); VECTORS];
    for (v, column) in columns.iter_mut().enumerate() {
        let k = first + v * width;
        let (lanes, _) = screen.coefficients[k / LANES * dim..].as_chunks::<LANES>();
        *column = (&lanes[..features.len()], k / width % (LANES / width) * 2 * width);
    }
    let mut sums = [[S::i32s::splat(simd, 0); VECTORS]; TILE];
    for (lane, rows) in features.iter().enumerate() {
        for d in 0..LANES {
            let mut coefficients = [S::i16s::splat(simd, 0); VECTORS];
            for (loaded, (pairs, offset)) in coefficients.iter_mut().zip(columns) {
                *loaded = S::i16s::from_slice(simd, &pairs[lane][d].0[offset..][..2 * width]);
            }
            for (sums, row) in sums.iter_mut().zip(rows) {
                let feature: S::i16s = S::u32s::splat(simd, row.0[d].to_bits()).bitcast();
                for (sum, coefficient) in sums.iter_mut().zip(coefficients) {
                    *sum += feature.pairwise_dot_product(coefficient);
                }
            }
        }
    }
    for (r, sums) in sums.iter().enumerate() {
        for (v, sum) in sums.iter().enumerate() {
            sum.store_slice(
                &mut products[r * screen.bounds.len() * LANES + first + v * width..][..width],
            );
        }
    }
}
