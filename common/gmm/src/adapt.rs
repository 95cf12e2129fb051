//! MAP adaptation of a background model to one document (Reynolds et al., 2000).
//!
//! With relevance r and [standardised statistics](Statistics), in a form that never divides by N:
//!
//! ```text
//! α = N / (N + r)         ŵ ∝ αN/M + (1 − α)w
//! δ = F / (N + r)         μ̂ = μ + σδ
//! q = (S + r) / (N + r)   σ̂² = σ²(q − δ²)
//! ```

use crate::{Gmm, Statistics};

/// The parameters of a mixture adapted to one document.
#[derive(Clone, Debug, PartialEq)]
pub struct Adapted {
    /// ŵ, summing to one.
    pub weights: Vec<f32>,
    /// μ̂, a row for each component.
    pub means: Vec<f32>,
    /// σ̂², a row for each component.
    pub variances: Vec<f32>,
}

impl Gmm {
    /// Moves each component towards the document, the further the more descriptors it drew.
    /// `relevance` must be positive.
    pub fn adapt(&self, document: &Statistics, relevance: f64) -> Adapted {
        let mut weights = Vec::with_capacity(self.components());
        let mut means = Vec::with_capacity(self.means().len());
        let mut variances = Vec::with_capacity(self.means().len());
        for k in 0..self.components() {
            let (weight, old_means, old_variances) = self.component(k);
            let (count, first, second) = document.component(k);
            // Multiplying by the reciprocal saves a division in every dimension.
            let inverse = (count + relevance).recip();
            let alpha = count * inverse;
            let share = count / document.descriptors.max(1) as f64;
            weights.push(alpha * share + (1.0 - alpha) * f64::from(weight));

            let old = old_means.iter().zip(old_variances);
            means.extend(old.zip(first).map(|((mean, variance), first)| {
                let delta = first * inverse;
                mean + variance.sqrt() * delta as f32
            }));
            let moments = first.iter().zip(second);
            variances.extend(old_variances.iter().zip(moments).map(
                |(variance, (first, second))| {
                    let delta = first * inverse;
                    let q = (second + relevance) * inverse;
                    variance * (q - delta.powi(2)) as f32
                },
            ));
        }
        // Each component has an α of its own, so the weights no longer sum to one.
        let total: f64 = weights.iter().sum();
        Adapted { weights: weights.iter().map(|w| (w / total) as f32).collect(), means, variances }
    }
}

#[cfg(test)]
mod tests {
    use crate::naive::{self, assert_close};

    #[test]
    fn matches_the_papers_equations_even_with_fewer_descriptors_than_components() {
        let gmm = naive::random_mixture(1, 32, 9, 1.0);
        for count in [30, 2000] {
            let rows = naive::draw(&naive::random_mixture(2, 4, 9, 1.0), 3, count);
            let got = gmm.adapt(&gmm.statistics(&rows), 28.0);
            let expected = naive::map(&gmm, &rows, 28.0);
            assert_close(&got.weights, &expected.weights, 1e-4);
            assert_close(&got.means, &expected.means, 2e-3);
            assert_close(&got.variances, &expected.variances, 1e-2);
        }
    }
}
