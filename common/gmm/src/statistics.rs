//! One document's zeroth, first and second order statistics.
//!
//! They are kept around each component's mean and in units of its deviation: with
//! z = (x − μₖ)/σₖ, Nₖ = Σγₖ, Fₖ = Σγₖz and Sₖ = Σγₖz². These say the same as the sums of x and
//! x², but lose no digits when the variance is taken, and have one scale whatever the features.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use crate::{
    Gmm,
    posteriors::{self, BLOCK, LANES, Sums},
};

/// Descriptors summed in `f32` before the sums move on to `f64`. The kernels are quicker in `f32`,
/// but a whole page's sum would lose digits in it.
const RUN: usize = 2048;

/// What a mixture counted in one document.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    /// M, the number of descriptors.
    pub descriptors: u64,
    /// Σ log p(x). It is not finite if a descriptor was not.
    pub log_likelihood: f64,
    /// N, for each component.
    pub zeroth: Vec<f64>,
    /// F, a row for each component.
    pub first: Vec<f64>,
    /// S, a row for each component.
    pub second: Vec<f64>,
}

impl Statistics {
    /// N, F and S of component `k`.
    pub fn component(&self, k: usize) -> (f64, &[f64], &[f64]) {
        let dim = self.first.len() / self.zeroth.len();
        (self.zeroth[k], &self.first[k * dim..][..dim], &self.second[k * dim..][..dim])
    }
}

impl Gmm {
    /// The statistics of a document whose descriptors are the rows of `rows`.
    pub fn statistics(&self, rows: &[f32]) -> Statistics {
        let mut accumulator = Accumulator::new(self);
        accumulator.add(rows);
        accumulator.finish()
    }
}

/// Gathers one document's statistics piece by piece, so that its rows need never all be floats.
pub struct Accumulator<'a> {
    gmm: &'a Gmm,
    level: Level,
    sums: Sums,
    /// Descriptors in `sums`.
    pending: usize,
    statistics: Statistics,
}

impl<'a> Accumulator<'a> {
    /// Starts with no descriptor.
    pub fn new(gmm: &'a Gmm) -> Self {
        let statistics = Statistics {
            descriptors: 0,
            log_likelihood: 0.0,
            zeroth: vec![0.0; gmm.components()],
            first: vec![0.0; gmm.means().len()],
            second: vec![0.0; gmm.means().len()],
        };
        Self {
            gmm,
            level: ductus_numeric::level(),
            sums: gmm.scorer().sums(),
            pending: 0,
            statistics,
        }
    }

    /// Counts more descriptors. Multiples of 36 rows are the quickest.
    ///
    /// # Panics
    /// If `rows` is not whole rows of the mixture's dimension.
    pub fn add(&mut self, rows: &[f32]) {
        let dim = self.gmm.dim();
        let scorer = self.gmm.scorer();
        assert!(rows.len().is_multiple_of(dim), "not whole rows of {dim} values");
        let mut padded = Vec::new();
        for mut block in rows.chunks(BLOCK * dim) {
            let count = block.len() / dim;
            // The kernels read whole lanes. The zeros that fill up a row add nothing to any sum.
            if !dim.is_multiple_of(LANES) {
                padded.resize(count * scorer.lanes * LANES, 0.0);
                for (to, from) in padded.chunks_mut(scorer.lanes * LANES).zip(block.chunks(dim)) {
                    to[..dim].copy_from_slice(from);
                }
                block = &padded;
            }
            let block = block.as_chunks().0;
            let sums = &mut self.sums;
            self.statistics.log_likelihood +=
                dispatch!(self.level, simd => posteriors::accumulate(simd, scorer, block, sums));
            self.statistics.descriptors += count as u64;
            self.pending += count;
            if self.pending >= RUN {
                self.flush();
            }
        }
    }

    /// The statistics of all that was added.
    pub fn finish(mut self) -> Statistics {
        self.flush();
        self.statistics
    }

    fn flush(&mut self) {
        dispatch!(self.level, simd => drain(simd, &mut self.sums, &mut self.statistics));
        self.pending = 0;
    }
}

/// Moves the `f32` sums into the statistics.
#[simd]
fn drain<S: Simd>(_: S, sums: &mut Sums, statistics: &mut Statistics) {
    let Statistics { zeroth, first, second, .. } = statistics;
    let dim = first.len() / zeroth.len();
    let lanes = sums.moments.len() / zeroth.len();
    // A component that drew nothing has nothing to move, and nothing to clear.
    for (k, count) in sums.counts.iter_mut().enumerate().filter(|(_, count)| **count > 0.0) {
        zeroth[k] += f64::from(std::mem::take(count));
        let moments = &mut sums.moments[k * lanes..][..lanes];
        for (order, totals) in [&mut *first, &mut *second].into_iter().enumerate() {
            let (whole, rest) = totals[k * dim..][..dim].as_chunks_mut::<LANES>();
            for (totals, lane) in whole.iter_mut().zip(&*moments) {
                let lane = lane[order].0;
                for (total, sum) in totals.iter_mut().zip(lane) {
                    *total += f64::from(sum);
                }
            }
            for (total, sum) in rest.iter_mut().zip(moments[lanes - 1][order].0) {
                *total += f64::from(sum);
            }
        }
        moments.fill(Default::default());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::naive::{self, assert_close};

    proptest! {
        #![proptest_config(naive::cases(48))]

        #[test]
        fn every_simd_level_matches_the_naive_sums(
            seed: u64,
            components in 1..140usize,
            dim in 1..70usize,
            count in 0..120usize,
            separation in 0.05..30.0f32,
        ) {
            let gmm = naive::random_mixture(seed, components, dim, separation);
            let rows = naive::draw(&gmm, seed, count);
            let expected = naive::statistics(&gmm, &rows);
            for (_, level) in ductus_numeric::available_levels() {
                let mut accumulator = Accumulator { level, ..Accumulator::new(&gmm) };
                accumulator.add(&rows);
                let got = accumulator.finish();
                prop_assert_eq!(got.descriptors, count as u64);
                assert_close(&[got.log_likelihood], &[expected.log_likelihood], 0.002 * count as f64);
                assert_close(&got.zeroth, &expected.zeroth, 0.004);
                assert_close(&got.first, &expected.first, 0.01);
                assert_close(&got.second, &expected.second, 0.03);
            }
        }
    }

    #[test]
    fn a_long_document_keeps_its_digits() {
        let gmm = Gmm::new(vec![1.0], vec![0.0], vec![1.0]).unwrap();
        let statistics = gmm.statistics(&vec![0.1; 1_000_000]);
        assert_close(&statistics.first, &[100_000.0], 5.0);
    }

    #[test]
    fn tiny_variances_give_finite_posteriors_that_sum_to_one() {
        let means = [[0.5; 70], [0.6; 70]].concat();
        let gmm = Gmm::new(vec![0.5; 2], means, vec![1e-10; 140]).unwrap();
        for (point, expected) in [(0.5, [1.0, 0.0]), (1e9, [0.5, 0.5])] {
            let statistics = gmm.statistics(&[point; 70]);
            assert_eq!(statistics.zeroth, expected);
            assert!(statistics.log_likelihood.is_finite());
        }
    }
}
