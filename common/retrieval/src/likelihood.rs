//! From a score to a likelihood ratio.
//!
//! ```text
//! LR = p(score | one writer) / p(score | two writers)        ln LR = a · score + b
//! ```
//!
//! Logistic regression with both kinds of trial weighted equally finds the a and b of least Cllr.
//!
//! The line would give any ratio to an extreme score, so the ratio is bounded by what W writers can
//! show. One writer in W may have pages that are unlike each other without the sample holding such
//! a writer, which gives the lower bound. The writers are tested in four folds, and so make W²/8
//! pairs. If none of those looked alike, look-alikes may still be as common as three in that many
//! (the rule of three), which gives the upper bound. So 1/W ≤ LR ≤ max(W, W²/24).

use std::f64::consts::LN_10;

use serde::{Deserialize, Serialize};

use crate::metrics::{Histogram, Level, Trials};

/// Each half of a validation needs a pair of writers.
const FEWEST_WRITERS: usize = 4;
/// The prior's deviation for the slope, in deviations of the score within a kind of trial. It
/// keeps the slope finite when the two kinds do not overlap.
const SLOPE_PRIOR: f64 = 10.0;
/// A limit on the work. The method stops earlier once its steps vanish.
const NEWTON_STEPS: usize = 40;

/// A fitted map from scores to bounded likelihood ratios.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    slope: f64,
    offset: f64,
    /// The least and the greatest log₁₀ ratio that the writers support.
    pub bounds: [f64; 2],
}

impl Likelihood {
    /// Fits the trials of that many `writers`. Nothing, if they are too few or of one kind.
    pub fn fit(trials: &Trials, writers: usize) -> Option<Self> {
        if writers < FEWEST_WRITERS || !trials.has_both_kinds() {
            return None;
        }
        let writers = writers as f64;
        let (same, different) = trials.counts();
        let mut points = Vec::with_capacity(trials.levels().len());
        for level in trials.levels() {
            points.push(Point {
                x: level.score.into(),
                same: level.same as f64 / same as f64 / 2.0,
                different: level.different as f64 / different as f64 / 2.0,
            });
        }
        let (centre, deviation) = standardise(&mut points);
        let (a, b) = logistic_regression(&points, 1.0 / (writers * SLOPE_PRIOR.powi(2)));
        let slope = a / deviation / LN_10;
        let bounds = [1.0 / writers, writers.max(writers * writers / 24.0)].map(f64::log10);
        Some(Self { slope, offset: b / LN_10 - slope * centre, bounds })
    }

    /// The likelihood ratio of a score, in log₁₀.
    pub fn log10_ratio(&self, score: f32) -> f64 {
        self.unbounded(score).clamp(self.bounds[0], self.bounds[1])
    }

    /// The fitted line alone, which may claim more than the writers support.
    pub fn unbounded(&self, score: f32) -> f64 {
        self.slope * f64::from(score) + self.offset
    }
}

/// Trials among writers who are split in two halves, so that a fit can be tested on strangers.
#[derive(Default)]
pub(crate) struct SplitTrials {
    /// Within the first half, within the second, and across.
    histograms: [Histogram; 3],
}

impl SplitTrials {
    /// Counts a trial between writers in those `halves`, each 0 or 1.
    pub(crate) fn add(&mut self, halves: [usize; 2], cosine: f32, same: bool) {
        let histogram = if halves[0] == halves[1] { halves[0] } else { 2 };
        self.histograms[histogram].add(cosine, same);
    }

    pub(crate) fn all(&self) -> Trials {
        self.histograms.iter().flat_map(Histogram::levels).collect()
    }

    /// Each half's log₁₀ ratios by the other half's fit, bounded as those of all `writers` are.
    pub(crate) fn cross_validated_ratios(&self, writers: usize) -> Option<Trials> {
        let mut ratios = Vec::new();
        for (fitted, tested) in [(0, 1), (1, 0)] {
            let likelihood = Likelihood::fit(&self.histograms[fitted].levels().collect(), writers)?;
            for level in self.histograms[tested].levels() {
                ratios.push(Level { score: likelihood.log10_ratio(level.score) as f32, ..level });
            }
        }
        Some(ratios.into_iter().collect())
    }
}

/// A score with the weight of each kind of trial at it. Each kind's weights sum to ½.
struct Point {
    x: f64,
    same: f64,
    different: f64,
}

/// Puts 0 between the two kinds' means and makes the deviation within a kind 1. Returns the centre
/// that it took off and the deviation that it divided by.
fn standardise(points: &mut [Point]) -> (f64, f64) {
    let same_mean: f64 = points.iter().map(|p| 2.0 * p.same * p.x).sum();
    let different_mean: f64 = points.iter().map(|p| 2.0 * p.different * p.x).sum();
    let variance: f64 = points
        .iter()
        .map(|p| p.same * (p.x - same_mean).powi(2) + p.different * (p.x - different_mean).powi(2))
        .sum();
    let centre = (same_mean + different_mean) / 2.0;
    let deviation = variance.sqrt().max(1e-6);
    for point in points {
        point.x = (point.x - centre) / deviation;
    }
    (centre, deviation)
}

/// Newton's method for the slope a and the offset b, with a `ridge` on the slope.
fn logistic_regression(points: &[Point], ridge: f64) -> (f64, f64) {
    let mut a = 0.0;
    let mut b = 0.0;
    for _ in 0..NEWTON_STEPS {
        // The cost's first and second derivatives, starting with those of the ridge.
        let mut da = ridge * a;
        let mut db = 0.0;
        let mut daa = ridge;
        let mut dab = 0.0;
        let mut dbb = 1e-12;
        for &Point { x, same, different } in points {
            let p = 1.0 / (1.0 + f64::exp(-(a * x + b)));
            let error = (same + different) * p - same;
            let curvature = (same + different) * p * (1.0 - p);
            da += error * x;
            db += error;
            daa += curvature * x * x;
            dab += curvature * x;
            dbb += curvature;
        }
        let determinant = daa * dbb - dab * dab;
        let step_a = (dbb * da - dab * db) / determinant;
        let step_b = (daa * db - dab * da) / determinant;
        // Far from the optimum a whole step can overshoot, so none is longer than 1.
        let length = step_a.hypot(step_b);
        a -= step_a / length.max(1.0);
        b -= step_b / length.max(1.0);
        if length < 1e-9 {
            break;
        }
    }
    (a, b)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, Normal};

    use super::*;

    #[test]
    fn two_normals_give_their_true_ratio() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(3);
        let trials: Trials = (0..60_000)
            .map(|trial| {
                let same = trial % 6 == 0;
                let mean = if same { 0.3 } else { 0.0 };
                (Normal::new(mean, 0.1).unwrap().sample(&mut rng), same)
            })
            .collect();
        let likelihood = Likelihood::fit(&trials, 1000).unwrap();
        for score in [0.0, 0.15, 0.3] {
            let truth = (f64::from(score) - 0.15) * 0.3 / 0.01 / LN_10;
            assert!((likelihood.log10_ratio(score) - truth).abs() < 0.06, "{score}");
        }
    }

    #[test]
    fn perfect_separation_is_bounded_by_the_writers() {
        let trials: Trials =
            [(0.9, true), (0.8, true), (0.1, false), (0.0, false)].into_iter().collect();
        let likelihood = Likelihood::fit(&trials, 10).unwrap();
        assert_eq!([-1.0, 1.0].map(|score| likelihood.log10_ratio(score)), [-1.0, 1.0]);
        assert_eq!(Likelihood::fit(&trials, FEWEST_WRITERS - 1), None);
    }
}
