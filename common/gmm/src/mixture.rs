//! The model: p(x) = Σₖ wₖ 𝒩(x; μₖ, diag σₖ²).

use std::sync::OnceLock;

use ndarray::ArrayView2;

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
        // Scoring takes their logarithms and reciprocals, which must be finite too.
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

    /// The mean and variance of the whole mixture, in each dimension.
    pub(crate) fn pooled_moments(&self) -> Vec<Moments> {
        let shape = (self.components(), self.dim());
        let means = ArrayView2::from_shape(shape, &self.means).expect("`new` checked it");
        let variances = ArrayView2::from_shape(shape, &self.variances).expect("`new` checked it");
        pooled_moments(&self.weights, means, variances)
    }

    pub(crate) fn scorer(&self) -> &Scorer {
        self.scorer.get_or_init(|| Scorer::new(self))
    }
}

impl PartialEq for Gmm {
    fn eq(&self, other: &Self) -> bool {
        // The scorer follows from these, and may not have been made yet.
        self.weights == other.weights
            && self.means == other.means
            && self.variances == other.variances
    }
}

/// The mean and variance of one dimension.
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
}

/// The moments, in each dimension, of weighted components taken together. By the law of total
/// variance, that is the mean of their variances plus the variance of their means.
pub(crate) fn pooled_moments<T: Copy + Into<f64>>(
    weights: &[T],
    means: ArrayView2<T>,
    variances: ArrayView2<T>,
) -> Vec<Moments> {
    let mut pooled = Vec::new();
    for (means, variances) in means.columns().into_iter().zip(variances.columns()) {
        let mean = weighted_mean(weights, means.iter().map(|&own| own.into()));
        let squares = means.iter().zip(variances).map(|(&own_mean, &own_variance)| {
            own_variance.into() + (own_mean.into() - mean).powi(2)
        });
        pooled.push(Moments { mean, variance: weighted_mean(weights, squares) });
    }
    pooled
}

fn weighted_mean<T: Copy + Into<f64>>(weights: &[T], values: impl Iterator<Item = f64>) -> f64 {
    let total: f64 = weights.iter().map(|&weight| weight.into()).sum();
    weights.iter().zip(values).map(|(&weight, value)| weight.into() * value).sum::<f64>() / total
}
