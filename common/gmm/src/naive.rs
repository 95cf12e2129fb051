//! The textbook formulas, dense and in `f64`, for the tests to compare against.

use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng, distr::weighted::WeightedIndex};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

use crate::{Gmm, Statistics};

pub struct Parameters {
    pub weights: Vec<f64>,
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

impl Parameters {
    pub fn of(gmm: &Gmm) -> Self {
        Self {
            weights: to_f64(gmm.weights()),
            means: to_f64(gmm.means()),
            variances: to_f64(gmm.variances()),
        }
    }
}

fn to_f64(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_close<A: Copy + Into<f64>, B: Copy + Into<f64>>(got: &[A], expected: &[B], by: f64) {
    assert_eq!(got.len(), expected.len());
    for (i, (&got, &expected)) in got.iter().zip(expected).enumerate() {
        let got: f64 = got.into();
        let expected: f64 = expected.into();
        assert!((got - expected).abs() <= by, "value {i} is {got}, not {expected}");
    }
}

pub fn random_mixture(seed: u64, components: usize, dim: usize, separation: f32) -> Gmm {
    let mut random = Pcg64::seed_from_u64(seed);
    let weights: Vec<f32> = (0..components).map(|_| random.random_range(0.2..1.0)).collect();
    let total: f32 = weights.iter().sum();
    let values = components * dim;
    let means =
        (0..values).map(|_| random.random_range(3.0 - separation..3.0 + separation)).collect();
    let variances = (0..values).map(|_| random.random_range(0.3..2.0)).collect();
    Gmm::new(weights.iter().map(|w| w / total).collect(), means, variances).unwrap()
}

pub fn draw(gmm: &Gmm, seed: u64, count: usize) -> Vec<f32> {
    let mut random = Pcg64::seed_from_u64(!seed);
    let choice = WeightedIndex::new(gmm.weights()).unwrap();
    let mut rows = Vec::new();
    for _ in 0..count {
        let (_, means, variances) = gmm.component(random.sample(&choice));
        for (mean, variance) in means.iter().zip(variances) {
            rows.push(mean + variance.sqrt() * random.sample::<f32, _>(StandardNormal));
        }
    }
    rows
}

/// The posteriors of `row`, and its log-likelihood.
fn posteriors(gmm: &Gmm, row: &[f32]) -> (Vec<f64>, f64) {
    let scores: Vec<f64> = (0..gmm.components())
        .map(|k| {
            let (weight, means, variances) = gmm.component(k);
            let terms = (0..row.len()).map(|d| {
                let gap = f64::from(row[d]) - f64::from(means[d]);
                let variance = f64::from(variances[d]);
                gap * gap / variance + (std::f64::consts::TAU * variance).ln()
            });
            f64::from(weight).ln() - 0.5 * terms.sum::<f64>()
        })
        .collect();
    let best = scores.iter().copied().fold(f64::MIN, f64::max);
    let likelihood = best + scores.iter().map(|s| (s - best).exp()).sum::<f64>().ln();
    (scores.iter().map(|s| (s - likelihood).exp()).collect(), likelihood)
}

/// Σγₖ · term(k·D + d, x_d) for every component k and dimension d.
pub fn weighted_sums(gmm: &Gmm, rows: &[f32], term: &dyn Fn(usize, f64) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; gmm.means().len()];
    for row in rows.chunks(gmm.dim()) {
        let (posteriors, _) = posteriors(gmm, row);
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum += posteriors[i / row.len()] * term(i, f64::from(row[i % row.len()]));
        }
    }
    sums
}

pub fn statistics(gmm: &Gmm, rows: &[f32]) -> Statistics {
    let ubm = Parameters::of(gmm);
    let z = |i: usize, x: f64| (x - ubm.means[i]) / ubm.variances[i].sqrt();
    Statistics {
        descriptors: (rows.len() / gmm.dim()) as u64,
        log_likelihood: rows.chunks(gmm.dim()).map(|row| posteriors(gmm, row).1).sum(),
        zeroth: weighted_sums(gmm, rows, &|_, _| 1.0).into_iter().step_by(gmm.dim()).collect(),
        first: weighted_sums(gmm, rows, &z),
        second: weighted_sums(gmm, rows, &|i, x| z(i, x).powi(2)),
    }
}

/// Equations 3 to 6 of the 2014 paper.
pub fn map(gmm: &Gmm, rows: &[f32], relevance: f64) -> Parameters {
    let [n, f, s] = [0, 1, 2].map(|power| weighted_sums(gmm, rows, &|_, x| x.powi(power)));
    let dim = gmm.dim();
    let mut new = Parameters::of(gmm);
    for i in 0..n.len() {
        let alpha = n[i] / (n[i] + relevance);
        let square =
            alpha * s[i] / n[i] + (1.0 - alpha) * (new.variances[i] + new.means[i].powi(2));
        new.means[i] = alpha * f[i] / n[i] + (1.0 - alpha) * new.means[i];
        new.variances[i] = square - new.means[i].powi(2);
        if i % dim == 0 {
            let weight = &mut new.weights[i / dim];
            *weight = alpha * n[i] / (rows.len() / dim) as f64 + (1.0 - alpha) * *weight;
        }
    }
    let total: f64 = new.weights.iter().sum();
    new.weights.iter_mut().for_each(|weight| *weight /= total);
    new
}

/// With no relevance, MAP is the maximum-likelihood step.
pub fn em_step(gmm: &Gmm, rows: &[f32]) -> Parameters {
    map(gmm, rows, 0.0)
}
