//! From a document's statistics to a vector of unit length.
//!
//! All three encodings of Christlein et al. (2014) come from the same N, F and S:
//!
//! - the **supervector** stacks the [adapted](Gmm::adapt) ŵ, μ̂ and σ̂²;
//! - the improved **Fisher vector** stacks F/√w and (S − N)/√(2w), and takes signed roots;
//! - soft **VLAD** stacks the residuals Σγ(x − μ) = σF, each scaled to unit length.

use ductus_numeric::normalise;
use serde::{Deserialize, Serialize};

use crate::{Gmm, Statistics};

/// How statistics become a vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Encoding {
    /// The parameters of the MAP-adapted mixture.
    Supervector {
        /// r: how many descriptors move a component half of the way. Positive.
        relevance: f64,
        /// Which parameters are stacked.
        parts: Parts,
        /// What is done to them before the vector is scaled to unit length.
        normalisation: Normalisation,
    },
    /// The improved Fisher vector of means and variances.
    Fisher,
    /// VLAD with soft assignment and per-component normalisation.
    Vlad,
}

/// A choice of a mixture's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    /// One value a component.
    pub weights: bool,
    /// D values a component.
    pub means: bool,
    /// D values a component.
    pub variances: bool,
}

impl Parts {
    /// Weights, means and variances.
    pub const ALL: Self = Self { weights: true, means: true, variances: true };
    /// The means alone.
    pub const MEANS: Self = Self { weights: false, means: true, variances: false };
}

/// A supervector's normalisation. Each ends by scaling the whole to unit length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Normalisation {
    /// Nothing more.
    L2,
    /// The signed square root of each value.
    Root,
    /// The kernel that bounds the KL divergence: √ŵ, μ̂√w/σ and σ̂²√(w/2)/σ².
    Kl,
    /// The same, less what the background model itself would give. Distances stay as they are, but
    /// a cosine then compares the directions in which two documents leave it, however far they do.
    CentredKl,
    /// Differences from the background model, z₁ = (μ̂ − μ)/σ and z₂ = (σ̂² + (μ̂ − μ)²)/σ² − 1, each
    /// component's divided by its length plus `softness`; and √ŵ − √w for the weights.
    Component {
        /// Keeps a component that drew few descriptors short, as MAP left it.
        softness: f32,
        /// The weight of z₂ beside z₁.
        variance_weight: f32,
    },
}

impl Encoding {
    /// The length of the vectors for a mixture of this size.
    pub fn dimensions(&self, components: usize, dim: usize) -> usize {
        let per_component = match self {
            Self::Supervector { parts, .. } => {
                let rows = usize::from(parts.means) + usize::from(parts.variances);
                usize::from(parts.weights) + rows * dim
            }
            Self::Fisher => 2 * dim,
            Self::Vlad => dim,
        };
        components * per_component
    }

    /// The vector of a document whose statistics were counted under `gmm`.
    pub fn encode(&self, gmm: &Gmm, document: &Statistics) -> Vec<f32> {
        let mut vector = match *self {
            Self::Supervector { relevance, parts, normalisation } => {
                supervector(gmm, document, relevance, parts, normalisation)
            }
            Self::Fisher => fisher(gmm, document),
            Self::Vlad => vlad(gmm, document),
        };
        normalise(&mut vector);
        vector
    }
}

fn supervector(
    gmm: &Gmm,
    document: &Statistics,
    relevance: f64,
    parts: Parts,
    normalisation: Normalisation,
) -> Vec<f32> {
    let crate::Adapted { mut weights, mut means, mut variances } = gmm.adapt(document, relevance);
    let rows = means.chunks_exact_mut(gmm.dim()).zip(variances.chunks_exact_mut(gmm.dim()));
    for (k, (weight, (means, variances))) in weights.iter_mut().zip(rows).enumerate() {
        let mut component = AdaptedComponent { weight, means, variances };
        match normalisation {
            Normalisation::L2 => {}
            Normalisation::Root => component.take_signed_roots(),
            Normalisation::Kl => {
                *component.weight = component.weight.sqrt();
                component.scale_for_kl_kernel(gmm, k);
            }
            Normalisation::CentredKl => {
                component.centre_weight(gmm, k);
                component.centre_means_and_variances(gmm, k);
                component.scale_for_kl_kernel(gmm, k);
            }
            Normalisation::Component { softness, variance_weight } => {
                component.centre_weight(gmm, k);
                component.set_standardised_differences(document, k, relevance);
                soft_normalise(component.means, softness, 1.0);
                soft_normalise(component.variances, softness, variance_weight);
            }
        }
    }
    let chosen = [(parts.weights, weights), (parts.means, means), (parts.variances, variances)];
    chosen.map(|(wanted, values)| if wanted { values } else { Vec::new() }).concat()
}

/// The ŵ, μ̂ and σ̂² of one component, which a normalisation changes in place. The methods are told
/// the background model, `ubm`, and the component's number in it, `k`.
struct AdaptedComponent<'a> {
    weight: &'a mut f32,
    means: &'a mut [f32],
    variances: &'a mut [f32],
}

impl AdaptedComponent<'_> {
    fn take_signed_roots(&mut self) {
        signed_root(std::slice::from_mut(self.weight));
        signed_root(self.means);
        signed_root(self.variances);
    }

    /// √ŵ − √w.
    fn centre_weight(&mut self, ubm: &Gmm, k: usize) {
        *self.weight = self.weight.sqrt() - ubm.weights()[k].sqrt();
    }

    /// μ̂ − μ and σ̂² − σ².
    fn centre_means_and_variances(&mut self, ubm: &Gmm, k: usize) {
        let (_, means, variances) = ubm.component(k);
        self.means.iter_mut().zip(means).for_each(|(new, old)| *new -= old);
        self.variances.iter_mut().zip(variances).for_each(|(new, old)| *new -= old);
    }

    /// Multiplies the means by √w/σ, and the variances by √(w/2)/σ².
    fn scale_for_kl_kernel(&mut self, ubm: &Gmm, k: usize) {
        let (weight, _, old_variances) = ubm.component(k);
        let adapted = self.means.iter_mut().zip(self.variances.iter_mut());
        for ((mean, variance), old_variance) in adapted.zip(old_variances) {
            *mean *= (weight / old_variance).sqrt();
            *variance *= (weight / 2.0).sqrt() / old_variance;
        }
    }

    /// z₁ and z₂ of [`Normalisation::Component`]. They come straight from the statistics, as
    /// F/(N + r) and (S − N)/(N + r), because subtracting μ from μ̂ would lose digits.
    fn set_standardised_differences(&mut self, document: &Statistics, k: usize, relevance: f64) {
        let (count, first, second) = document.component(k);
        let inverse = (count + relevance).recip();
        for (z1, first) in self.means.iter_mut().zip(first) {
            *z1 = (first * inverse) as f32;
        }
        for (z2, second) in self.variances.iter_mut().zip(second) {
            *z2 = ((second - count) * inverse) as f32;
        }
    }
}

fn fisher(gmm: &Gmm, document: &Statistics) -> Vec<f32> {
    let mut by_mean = Vec::new();
    let mut by_variance = Vec::new();
    for (k, &weight) in gmm.weights().iter().enumerate() {
        let (count, first, second) = document.component(k);
        let weight = f64::from(weight);
        by_mean.extend(first.iter().map(|f| (f / weight.sqrt()) as f32));
        by_variance.extend(second.iter().map(|s| ((s - count) / (2.0 * weight).sqrt()) as f32));
    }
    let mut vector = [by_mean, by_variance].concat();
    signed_root(&mut vector);
    vector
}

fn vlad(gmm: &Gmm, document: &Statistics) -> Vec<f32> {
    let mut residuals: Vec<f32> =
        document.first.iter().zip(gmm.variances()).map(|(&f, v)| f as f32 * v.sqrt()).collect();
    for component in residuals.chunks_exact_mut(gmm.dim()) {
        normalise(component);
    }
    residuals
}

fn signed_root(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = value.abs().sqrt().copysign(*value));
}

/// z ← weight · z / (‖z‖ + softness), and zero stays zero.
fn soft_normalise(values: &mut [f32], softness: f32, weight: f32) {
    let length = ductus_numeric::dot(values, values).sqrt();
    if length > 0.0 {
        let scale = weight / (length + softness);
        values.iter_mut().for_each(|value| *value *= scale);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::{self, assert_close};

    const K: usize = 5;
    const D: usize = 7;

    fn case() -> (Gmm, Vec<f32>) {
        (
            naive::random_mixture(1, K, D, 0.7),
            naive::draw(&naive::random_mixture(2, 9, D, 0.7), 3, 900),
        )
    }

    fn unit(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let values: Vec<f64> = values.into_iter().collect();
        let length = values.iter().map(|v| v * v).sum::<f64>().sqrt();
        values.iter().map(|v| v / length).collect()
    }

    fn root(value: f64) -> f64 {
        value.signum() * value.abs().sqrt()
    }

    fn check(encoding: Encoding, expected: impl IntoIterator<Item = f64>) {
        let (gmm, rows) = case();
        let vector = encoding.encode(&gmm, &gmm.statistics(&rows));
        assert_eq!(vector.len(), encoding.dimensions(K, D));
        assert_close(&vector, &unit(expected), 1e-3);
    }

    #[test]
    fn supervectors_match_their_definitions() {
        let (gmm, rows) = case();
        let ubm = naive::Parameters::of(&gmm);
        let map = naive::map(&gmm, &rows, 16.0);
        let encoding =
            |parts, normalisation| Encoding::Supervector { relevance: 16.0, parts, normalisation };
        let stacked = [&map.weights[..], &map.means, &map.variances].concat();
        check(encoding(Parts::ALL, Normalisation::L2), stacked.clone());
        check(encoding(Parts::ALL, Normalisation::Root), stacked.into_iter().map(root));
        let kl = (0..K * D).map(|i| map.means[i] * (ubm.weights[i / D] / ubm.variances[i]).sqrt());
        check(encoding(Parts::MEANS, Normalisation::Kl), kl);

        let shift = |i: usize| map.means[i] - ubm.means[i];
        let kl = (0..K * D).map(|i| shift(i) * (ubm.weights[i / D] / ubm.variances[i]).sqrt());
        check(encoding(Parts::MEANS, Normalisation::CentredKl), kl);
        let z1 = (0..K)
            .flat_map(|k| unit((k * D..k * D + D).map(|i| shift(i) / ubm.variances[i].sqrt())));
        let z2 = (0..K).flat_map(|k| {
            unit(
                (k * D..k * D + D)
                    .map(|i| (map.variances[i] + shift(i).powi(2)) / ubm.variances[i] - 1.0),
            )
        });
        let normalisation = Normalisation::Component { softness: 0.0, variance_weight: 0.7 };
        check(
            encoding(Parts { weights: false, ..Parts::ALL }, normalisation),
            z1.chain(z2.map(|z| 0.7 * z)),
        );
    }

    #[test]
    fn fisher_and_vlad_match_their_definitions() {
        let (gmm, rows) = case();
        let ubm = naive::Parameters::of(&gmm);
        let sums = |term: &dyn Fn(usize, f64) -> f64| naive::weighted_sums(&gmm, &rows, term);
        let z = |i: usize, x: f64| (x - ubm.means[i]) / ubm.variances[i].sqrt();
        let by_mean = sums(&|i, x| z(i, x) / ubm.weights[i / D].sqrt());
        let by_variance = sums(&|i, x| (z(i, x).powi(2) - 1.0) / (2.0 * ubm.weights[i / D]).sqrt());
        check(Encoding::Fisher, [by_mean, by_variance].concat().into_iter().map(root));
        check(
            Encoding::Vlad,
            sums(&|i, x| x - ubm.means[i]).chunks(D).flat_map(|r| unit(r.to_vec())),
        );
    }

    #[test]
    fn a_component_that_drew_nothing_stays_zero() {
        let gmm = Gmm::new(vec![0.5; 2], vec![0.0, 1e3], vec![1.0; 2]).unwrap();
        let normalisation = Normalisation::Component { softness: 0.0, variance_weight: 1.0 };
        let by_component =
            Encoding::Supervector { relevance: 28.0, parts: Parts::MEANS, normalisation };
        for encoding in [by_component, Encoding::Vlad] {
            assert_close(&encoding.encode(&gmm, &gmm.statistics(&[0.5])), &[1.0, 0.0], 1e-6);
        }
    }
}
