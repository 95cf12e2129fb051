//! The E-step for a block of descriptors.
//!
//! With z = (x − μₖ)/σₖ, component k scores sₖ = log wₖ − ½ Σ log 2πσₖ² − ½‖z‖², and its posterior
//! is γₖ = exp(sₖ) / Σⱼ exp(sⱼ). Posteriors are sparse, so only the components that pass the
//! [screen](crate::screen) are scored, and only those within [`CUT`] of the best are counted.
//! Differences are taken before they are squared, which keeps `f32` accurate far from the origin.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::{
    Gmm,
    screen::{self, Screen},
};

/// Rows are padded to a multiple of this many values, whatever the processor's vector width.
pub(crate) const LANES: usize = 16;
/// Descriptors handled at once. Their features stay in the first-level cache.
pub(crate) const BLOCK: usize = 36;
/// ln 10⁴: a posterior below a ten-thousandth of the largest counts as zero.
pub(crate) const CUT: f32 = 9.210_34;

/// One cache line of floats.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lane(pub [f32; LANES]);

impl Lane {
    /// `values` in lanes, the last one filled up with zeros.
    pub fn pad(values: &[f32]) -> impl Iterator<Item = Self> {
        values.chunks(LANES).map(|chunk| {
            let mut lane = Self::default();
            lane.0[..chunk.len()].copy_from_slice(chunk);
            lane
        })
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0)
    }
}

/// A mixture laid out for scoring.
#[derive(Clone, Debug)]
pub(crate) struct Scorer {
    screen: Screen,
    /// Lanes in a padded descriptor.
    pub lanes: usize,
    /// μ and 1/σ, for each component and lane.
    parameters: Vec<[Lane; 2]>,
    log_peaks: Vec<f32>,
}

/// Running `f32` sums, and the working memory to add to them.
pub(crate) struct Sums {
    /// Σγ for each component.
    pub counts: Vec<f32>,
    /// Σγz and Σγz², for each component and lane.
    pub moments: Vec<[Lane; 2]>,
    screen: screen::Scratch,
    /// The descriptors and components that passed the screen, and a score for each such pair.
    pairs: Vec<(u32, u32)>,
    scores: Vec<f32>,
}

impl Scorer {
    pub fn new(gmm: &Gmm) -> Self {
        let mut parameters = Vec::new();
        for k in 0..gmm.components() {
            let (_, means, variances) = gmm.component(k);
            let inverse: Vec<f32> = variances.iter().map(|v| v.sqrt().recip()).collect();
            parameters.extend(Lane::pad(means).zip(Lane::pad(&inverse)).map(<[Lane; 2]>::from));
        }
        Self {
            screen: Screen::new(gmm),
            lanes: gmm.dim().div_ceil(LANES),
            parameters,
            log_peaks: (0..gmm.components()).map(|k| gmm.log_peak(k) as f32).collect(),
        }
    }

    /// The lanes of descriptor `row` among `rows`, each with μ and 1/σ of component `k`.
    #[inline(always)]
    fn operands<'a>(
        &'a self,
        rows: &'a [[f32; LANES]],
        (row, k): (u32, u32),
    ) -> impl Iterator<Item = (&'a [f32; LANES], &'a [Lane; 2])> {
        let parameters = &self.parameters[k as usize * self.lanes..][..self.lanes];
        rows[row as usize * self.lanes..][..self.lanes].iter().zip(parameters)
    }

    pub fn sums(&self) -> Sums {
        Sums {
            counts: vec![0.0; self.log_peaks.len()],
            moments: vec![Default::default(); self.parameters.len()],
            screen: self.screen.scratch(),
            pairs: Vec::new(),
            scores: Vec::new(),
        }
    }
}

/// Adds at most [`BLOCK`] padded descriptors to `sums`, and returns their log-likelihood.
#[simd]
pub(crate) fn accumulate<S: Simd>(
    simd: S,
    scorer: &Scorer,
    rows: &[[f32; LANES]],
    sums: &mut Sums,
) -> f64 {
    let Sums { counts, moments, screen, pairs, scores } = sums;
    let lanes = scorer.lanes;
    pairs.clear();
    screen::candidates(simd, &scorer.screen, rows, screen, pairs);

    // Each step below is one flat loop over all pairs, so that the processor can overlap them.
    scores.clear();
    let mut best = [f32::NEG_INFINITY; BLOCK];
    for &pair in pairs.iter() {
        let mut distance = f32x16::splat(simd, 0.0);
        for (x, [mean, inverse]) in scorer.operands(rows, pair) {
            let z = (f32x16::from_slice(simd, x) - mean.load(simd)) * inverse.load(simd);
            distance = z.mul_add(z, distance);
        }
        let (row, k) = pair;
        let score = scorer.log_peaks[k as usize] - 0.5 * distance.reduce_sum();
        best[row as usize] = best[row as usize].max(score);
        scores.push(score);
    }

    // Keeps the pairs within CUT of their descriptor's best. Every pair is written and only the kept
    // ones are counted, which needs no branch.
    let mut kept = 0;
    for i in 0..pairs.len() {
        let below = scores[i] - best[pairs[i].0 as usize];
        pairs[kept] = pairs[i];
        scores[kept] = below;
        kept += usize::from(below >= -CUT);
    }
    pairs.truncate(kept);

    // The scores become densities beside the best one's, so no exponential can overflow.
    scores.resize(kept.next_multiple_of(LANES), 0.0);
    for lane in scores.chunks_exact_mut(LANES) {
        exp(f32x16::from_slice(simd, lane)).store_slice(lane);
    }
    let mut mass = [0.0; BLOCK];
    for (&(row, _), density) in pairs.iter().zip(scores.iter()) {
        mass[row as usize] += density;
    }

    for (&(row, k), density) in pairs.iter().zip(scores.iter()) {
        let posterior = density / mass[row as usize];
        counts[k as usize] += posterior;
        let moments = &mut moments[k as usize * lanes..];
        for ((x, [mean, inverse]), [first, second]) in scorer.operands(rows, (row, k)).zip(moments)
        {
            let z = (f32x16::from_slice(simd, x) - mean.load(simd)) * inverse.load(simd);
            let weighted = z * posterior;
            (first.load(simd) + weighted).store_slice(&mut first.0);
            weighted.mul_add(z, second.load(simd)).store_slice(&mut second.0);
        }
    }

    // Each mass lies between 1 and K, so a block's product fits an f64 and needs one logarithm.
    let count = rows.len() / lanes;
    let product: f64 = mass[..count].iter().map(|&mass| f64::from(mass)).product();
    best[..count].iter().map(|&score| f64::from(score)).sum::<f64>() + product.ln()
}

/// eˣ for −[`CUT`] ≤ x ≤ 0, as 2ⁿ times the Taylor series of what is left; good to 2 · 10⁻⁷.
#[inline(always)]
fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let n = (x * std::f32::consts::LOG2_E).round_ties_even();
    let rest = n.mul_add(-std::f32::consts::LN_2, x);
    let mut series = rest * (1.0 / 720.0) + 1.0 / 120.0;
    for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    // After this addition the low bits hold n + 127, which is 2ⁿ's exponent field.
    series * f32x16::from_bits((n + (8_388_608.0 + 127.0)).to_bits() << 23)
}
