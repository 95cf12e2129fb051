//! From a score to a likelihood ratio.
//!
//! ```text
//! LR = p(score | one writer) / p(score | two writers)        ln LR = a · score + b
//! ```
//!
//! Logistic regression with both kinds of trial weighted equally finds the a and b of least Cllr.
//! A line knows nothing beyond its data, so the ratio is bounded by what W writers can show. A hand
//! that is unlike itself may be as common as one in W and not have been seen. Tested in four folds,
//! the writers make W²/8 pairs, and if none of those looked alike, look-alikes may still be as
//! common as three in that many (the rule of three). So 1/W ≤ LR ≤ max(W, W²/24).

use std::f64::consts::LN_10;

use serde::{Deserialize, Serialize};

use crate::metrics::{Histogram, Level, Trials};

/// Each half of a validation needs a pair of writers.
const FEWEST_WRITERS: usize = 4;
/// The prior's deviation for the slope, in deviations of the score within a kind of trial. It
/// keeps the slope finite when the two kinds do not overlap.
const SLOPE_PRIOR: f64 = 10.0;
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
        let weigh = |level: &Level| Point {
            x: level.score.into(),
            same: level.same as f64 / same as f64 / 2.0,
            different: level.different as f64 / different as f64 / 2.0,
        };
        let mut points: Vec<Point> = trials.levels().iter().map(weigh).collect();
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
pub(crate) struct Halves {
    /// Within the first half, within the second, and across.
    histograms: [Histogram; 3],
}

impl Halves {
    /// Counts a trial between writers in those `halves`, each 0 or 1.
    pub(crate) fn add(&mut self, halves: [usize; 2], cosine: f32, same: bool) {
        self.histograms[if halves[0] == halves[1] { halves[0] } else { 2 }].add(cosine, same);
    }

    pub(crate) fn all(&self) -> Trials {
        self.histograms.iter().flat_map(Histogram::levels).collect()
    }

    /// Each half's log₁₀ ratios by the other half's fit, bounded as those of all `writers` are.
    pub(crate) fn cross_validated_ratios(&self, writers: usize) -> Option<Trials> {
        let mut ratios = Vec::new();
        for (fitted, tested) in [(0, 1), (1, 0)] {
            let likelihood = Likelihood::fit(&self.histograms[fitted].levels().collect(), writers)?;
            let ratio =
                |level: Level| Level { score: likelihood.log10_ratio(level.score) as f32, ..level };
            ratios.extend(self.histograms[tested].levels().map(ratio));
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

/// Puts 0 between the two kinds' means and makes the deviation within a kind 1.
fn standardise(points: &mut [Point]) -> (f64, f64) {
    let sum = |term: &dyn Fn(&Point) -> f64| points.iter().map(term).sum::<f64>();
    let means = [sum(&|p| 2.0 * p.same * p.x), sum(&|p| 2.0 * p.different * p.x)];
    let variance =
        sum(&|p| p.same * (p.x - means[0]).powi(2) + p.different * (p.x - means[1]).powi(2));
    let (centre, deviation) = ((means[0] + means[1]) / 2.0, variance.sqrt().max(1e-6));
    points.iter_mut().for_each(|point| point.x = (point.x - centre) / deviation);
    (centre, deviation)
}

/// Newton's method for the slope and offset, with a `ridge` on the slope.
fn logistic_regression(points: &[Point], ridge: f64) -> (f64, f64) {
    let (mut a, mut b) = (0.0, 0.0);
    for _ in 0..NEWTON_STEPS {
        let (mut da, mut db) = (ridge * a, 0.0);
        let (mut daa, mut dab, mut dbb) = (ridge, 0.0, 1e-12);
        for &Point { x, same, different } in points {
            let p = 1.0 / (1.0 + f64::exp(-(a * x + b)));
            let (error, curvature) =
                ((same + different) * p - same, (same + different) * p * (1.0 - p));
            (da, db) = (da + error * x, db + error);
            (daa, dab, dbb) = (daa + curvature * x * x, dab + curvature * x, dbb + curvature);
        }
        let determinant = daa * dbb - dab * dab;
        let step = [(dbb * da - dab * db) / determinant, (daa * db - dab * da) / determinant];
        // Far from the optimum a whole step can overshoot.
        let length = step[0].hypot(step[1]);
        (a, b) = (a - step[0] / length.max(1.0), b - step[1] / length.max(1.0));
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
        let mut draw = |mean| Normal::new(mean, 0.1).unwrap().sample(&mut rng);
        let trials: Trials = (0..60_000)
            .map(|i| i % 6 == 0)
            .map(|same| (draw(if same { 0.3 } else { 0.0 }), same))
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
