//! The model: p(x) = Σₖ wₖ 𝒩(x; μₖ, diag σₖ²).

use std::sync::OnceLock;

use crate::{GmmError, posteriors::Scorer};

/// A Gaussian mixture with diagonal covariances. All its values are finite.
#[derive(Clone, Debug)]
pub struct Gmm {
    weights: Vec<f32>,
    means: Vec<f32>,
    variances: Vec<f32>,
    /// The same parameters laid out for the kernels, made on first use.
    scorer: OnceLock<Scorer>,
}

impl Gmm {
    /// Builds a mixture from K weights, and K rows each of means and variances.
    pub fn new(weights: Vec<f32>, means: Vec<f32>, variances: Vec<f32>) -> Result<Self, GmmError> {
        if means.is_empty()
            || !means.len().is_multiple_of(weights.len())
            || variances.len() != means.len()
        {
            return Err(GmmError::Shape);
        }
        let positive = weights.iter().chain(&variances).all(|v| v.is_normal() && *v > 0.0);
        if !positive || !means.iter().all(|mean| mean.is_finite()) {
            return Err(GmmError::Parameters);
        }
        Ok(Self { weights, means, variances, scorer: OnceLock::new() })
    }

    /// K, the number of components.
    pub fn components(&self) -> usize {
        self.weights.len()
    }

    /// D, the length of a descriptor.
    pub fn dim(&self) -> usize {
        self.means.len() / self.weights.len()
    }

    /// The K weights.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The means, a row of D for each component.
    pub fn means(&self) -> &[f32] {
        &self.means
    }

    /// The variances, a row of D for each component.
    pub fn variances(&self) -> &[f32] {
        &self.variances
    }

    /// The weight, mean and variance of component `k`.
    pub fn component(&self, k: usize) -> (f32, &[f32], &[f32]) {
        let row = k * self.dim()..(k + 1) * self.dim();
        (self.weights[k], &self.means[row.clone()], &self.variances[row])
    }

    /// The log of component `k`'s weighted density at its own mean.
    pub(crate) fn log_peak(&self, k: usize) -> f64 {
        let (weight, _, variances) = self.component(k);
        let log_volume: f64 =
            variances.iter().map(|&v| (std::f64::consts::TAU * f64::from(v)).ln()).sum();
        f64::from(weight).ln() - 0.5 * log_volume
    }

    pub(crate) fn scorer(&self) -> &Scorer {
        self.scorer.get_or_init(|| Scorer::new(self))
    }
}

impl PartialEq for Gmm {
    fn eq(&self, other: &Self) -> bool {
        (&self.weights, &self.means, &self.variances)
            == (&other.weights, &other.means, &other.variances)
    }
}

/// The mean and variance, in each dimension, of weighted components taken together.
pub(crate) fn pooled_moments<T: Copy + Into<f64>>(
    weights: &[T],
    means: &[T],
    variances: &[T],
) -> Vec<(f64, f64)> {
    let dim = means.len() / weights.len();
    let total: f64 = weights.iter().map(|&w| w.into()).sum();
    let average = |value: &dyn Fn(usize) -> f64| {
        weights.iter().enumerate().map(|(k, &w)| w.into() * value(k * dim)).sum::<f64>() / total
    };
    (0..dim)
        .map(|d| {
            let mean = average(&|row| means[row + d].into());
            let spread = |row: usize| (means[row + d].into() - mean).powi(2);
            (mean, average(&|row| variances[row + d].into() + spread(row)))
        })
        .collect()
}
