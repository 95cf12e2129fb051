//! The M-step of expectation–maximisation.
//!
//! From [standardised statistics](crate::Statistics) the most likely parameters are
//! w′ = N/M, μ′ = μ + σF/N and σ′² = σ²(S/N − (F/N)²).

use ndarray::{Array2, ArrayView2};

use crate::{Gmm, GmmError, Statistics, Totals, mixture::pooled_moments};

/// A component whose count N is below this is started again elsewhere: it has not drawn even one
/// descriptor's worth, so its mean and variance say nothing.
const LEAST_COUNT: f64 = 0.5;
/// The least number of descriptors that a blend with a prior counts as.
const LEAST_PRIOR_DESCRIPTORS: f64 = 1e5;
/// How far each half of a split component moves, in its deviations. Equal halves would get equal
/// posteriors, and EM could never part them.
const SPLIT_SHIFT: f64 = 0.2;

/// The least variance that a component may have. Without one, a component that sits on repeated
/// descriptors shrinks to a point and its density grows without bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Floor {
    /// As a share of the data's variance in the same dimension.
    pub relative: f64,
    /// For dimensions in which the data does not vary.
    pub absolute: f64,
}

impl Default for Floor {
    fn default() -> Self {
        Self { relative: 1e-3, absolute: 1e-10 }
    }
}

/// A new mixture, and what had to be mended in it.
#[derive(Clone, Debug)]
pub struct Update {
    /// The mixture after the step.
    pub gmm: Gmm,
    /// The mean log-likelihood of a descriptor before the step.
    pub log_likelihood: f64,
    /// How many variances were raised to the floor.
    pub floored: usize,
    /// How many starved components were started again.
    pub reseeded: usize,
}

/// The mixture that best explains `totals`, which were counted under `gmm`.
pub fn update(gmm: &Gmm, totals: &Totals, floor: Floor) -> Result<Update, GmmError> {
    update_with_prior(gmm, totals, floor, None)
}

/// The same as a MAP estimate: as if a share of all descriptors had come from a `prior` mixture,
/// whose components answer to those of `gmm`.
pub fn update_with_prior(
    gmm: &Gmm,
    totals: &Totals,
    floor: Floor,
    prior: Option<(&Gmm, f64)>,
) -> Result<Update, GmmError> {
    let statistics = totals.to_statistics();
    let mut mixtures = prior.iter().map(|(prior, _)| *prior).chain([gmm]);
    if mixtures.any(|mixture| {
        statistics.zeroth.len() != mixture.components()
            || statistics.first.len() != mixture.means().len()
    }) {
        return Err(GmmError::Shape);
    }

    let mut estimate = Estimate::most_likely(gmm, &statistics);
    match prior {
        Some((prior, share)) => estimate.blend_with(prior, share),
        None => require_descriptors(statistics.descriptors as usize, gmm.components())?,
    }
    let floored = estimate.floor_variances(floor);
    let reseeded = estimate.reseed_starved();
    Ok(Update {
        gmm: estimate.into_gmm()?,
        log_likelihood: statistics.log_likelihood / statistics.descriptors as f64,
        floored,
        reseeded,
    })
}

pub(crate) fn require_descriptors(descriptors: usize, components: usize) -> Result<(), GmmError> {
    if descriptors < components {
        return Err(GmmError::TooFewDescriptors { descriptors, components });
    }
    Ok(())
}

/// The new parameters while they are being mended. The matrices have a row for each component.
struct Estimate {
    counts: Vec<f64>,
    means: Array2<f64>,
    variances: Array2<f64>,
}

impl Estimate {
    /// The equations at the top of this file.
    fn most_likely(gmm: &Gmm, statistics: &Statistics) -> Self {
        let mut means = Array2::zeros((gmm.components(), gmm.dim()));
        let mut variances = means.clone();
        for k in 0..gmm.components() {
            let (_, old_means, old_variances) = gmm.component(k);
            let (count, first, second) = statistics.component(k);
            // A component that drew nothing must still get finite values, until it is reseeded.
            let count = count.max(f64::MIN_POSITIVE);
            for d in 0..gmm.dim() {
                let shift = first[d] / count;
                let old_variance = f64::from(old_variances[d]);
                means[[k, d]] = f64::from(old_means[d]) + old_variance.sqrt() * shift;
                variances[[k, d]] = old_variance * (second[d] / count - shift * shift);
            }
        }
        Self { counts: statistics.zeroth.clone(), means, variances }
    }

    /// Pools each component with the `prior`'s, which gets this `share` of all the counts.
    fn blend_with(&mut self, prior: &Gmm, share: f64) {
        let descriptors: f64 = self.counts.iter().sum();
        // A prior stands for many descriptors, so that few of our own starve no component.
        let total = descriptors.max(LEAST_PRIOR_DESCRIPTORS);
        for (k, count) in self.counts.iter_mut().enumerate() {
            let (weight, means, variances) = prior.component(k);
            let theirs = share * f64::from(weight) * total;
            *count = (1.0 - share) * *count / descriptors.max(1.0) * total + theirs;
            let their_part = if *count > 0.0 { theirs / *count } else { 1.0 };
            let our_part = 1.0 - their_part;
            for d in 0..prior.dim() {
                let distance = f64::from(means[d]) - self.means[[k, d]];
                self.means[[k, d]] += their_part * distance;
                self.variances[[k, d]] = our_part * self.variances[[k, d]]
                    + their_part * (f64::from(variances[d]) + our_part * distance * distance);
            }
        }
    }

    /// Raises the variances that lie below the floor, and returns how many they were.
    fn floor_variances(&mut self, floor: Floor) -> usize {
        // The components taken together have the data's variance, so no pass over it is needed.
        let pooled = pooled_moments(&self.counts, self.means.view(), self.variances.view());
        let mut floored = 0;
        for ((_, d), variance) in self.variances.indexed_iter_mut() {
            let raised = variance.max(floor.relative * pooled[d].variance).max(floor.absolute);
            floored += usize::from(raised != *variance);
            *variance = raised;
        }
        floored
    }

    /// Gives each starved component half of the heaviest one, so that K never changes. Returns how
    /// many were starved.
    fn reseed_starved(&mut self) -> usize {
        let Self { counts, means, variances } = self;
        let starved: Vec<usize> = (0..counts.len()).filter(|&k| counts[k] < LEAST_COUNT).collect();
        for &k in &starved {
            let heaviest =
                (0..counts.len()).fold(0, |a, b| if counts[b] > counts[a] { b } else { a });
            counts[heaviest] /= 2.0;
            counts[k] = counts[heaviest];
            for d in 0..means.ncols() {
                let mean = means[[heaviest, d]];
                let variance = variances[[heaviest, d]];
                let shift = SPLIT_SHIFT * variance.sqrt();
                means[[k, d]] = mean + shift;
                means[[heaviest, d]] = mean - shift;
                variances[[k, d]] = variance;
            }
        }
        starved.len()
    }

    fn into_gmm(self) -> Result<Gmm, GmmError> {
        let total: f64 = self.counts.iter().sum();
        let weights = self.counts.iter().map(|count| (count / total) as f32).collect();
        Gmm::new(weights, to_f32(self.means.view()), to_f32(self.variances.view()))
    }
}

fn to_f32(matrix: ArrayView2<f64>) -> Vec<f32> {
    matrix.iter().map(|&value| value as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::naive::{self, assert_close};

    fn step(gmm: &Gmm, documents: &[&[f32]], floor: Floor) -> Update {
        let totals = Totals::of_documents(gmm, documents, |rows| gmm.statistics(rows)).unwrap();
        update(gmm, &totals, floor).unwrap()
    }

    fn train(rows: &[f32], dim: usize, components: usize, floor: Floor) -> Gmm {
        let start = Gmm::initialise(rows, dim, components, 0, floor).unwrap();
        (0..20).fold(start, |gmm, _| step(&gmm, &[rows], floor).gmm)
    }

    fn sorted(values: &[f32]) -> Vec<f32> {
        let mut values = values.to_vec();
        values.sort_by(f32::total_cmp);
        values
    }

    #[test]
    fn a_step_matches_the_textbook_sums() {
        let gmm = naive::random_mixture(3, 6, 19, 0.4);
        let rows = naive::draw(&naive::random_mixture(4, 6, 19, 0.4), 5, 3000);
        let got = step(&gmm, &[&rows], Floor::default());
        let expected = naive::em_step(&gmm, &rows);
        assert_eq!((got.floored, got.reseeded), (0, 0));
        assert_close(got.gmm.weights(), &expected.weights, 1e-4);
        assert_close(got.gmm.means(), &expected.means, 1e-3);
        assert_close(got.gmm.variances(), &expected.variances, 2e-3);
    }

    #[test]
    fn a_prior_counts_as_its_share_of_the_descriptors() {
        let prior = Gmm::new(vec![0.5; 2], vec![0.0, 1e3], vec![1.0; 2]).unwrap();
        let blend = |rows: &[f32], share| {
            let totals = Totals::of_documents(&prior, &[rows], |rows| prior.statistics(rows));
            update_with_prior(
                &prior,
                &totals.unwrap(),
                Floor { relative: 0.0, absolute: 0.0 },
                Some((&prior, share)),
            )
            .unwrap()
            .gmm
        };
        // The last four have the prior's own moments, and are a third of all.
        let pooled = step(
            &prior,
            &[&[2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, -1.0, 1.0, 999.0, 1001.0]],
            Floor { relative: 0.0, absolute: 0.0 },
        )
        .gmm;
        let blended = blend(&[2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], 1.0 / 3.0);
        assert_close(blended.weights(), pooled.weights(), 1e-5);
        assert_close(blended.means(), pooled.means(), 1e-3);
        assert_close(blended.variances(), pooled.variances(), 1e-3);
        assert_eq!(blend(&[5.0], 1.0), prior);
    }

    #[test]
    fn a_known_mixture_is_recovered() {
        let truth =
            Gmm::new(vec![0.2, 0.3, 0.5], vec![-9.0, 0.0, 7.0], vec![0.5, 1.0, 2.0]).unwrap();
        let gmm = train(&naive::draw(&truth, 1, 20_000), 1, 3, Floor::default());
        assert_close(&sorted(gmm.weights()), truth.weights(), 0.01);
        assert_close(&sorted(gmm.means()), truth.means(), 0.05);
        assert_close(&sorted(gmm.variances()), truth.variances(), 0.08);
    }

    #[test]
    fn points_far_from_the_origin_get_the_floor() {
        let gmm = train(&[9999.0, 0.0], 1, 2, Floor { relative: 0.0, absolute: 0.1 });
        assert_eq!(gmm.variances(), [0.1, 0.1]);
        assert_eq!(sorted(gmm.means()), [0.0, 9999.0]);
    }

    #[test]
    fn repeated_points_keep_their_share() {
        let normal = Gmm::new(vec![1.0], vec![0.0], vec![1.0]).unwrap();
        let rows = [naive::draw(&normal, 2, 100), vec![10.0; 10]].concat();
        let gmm = train(&rows, 1, 2, Floor::default());
        assert_close(&sorted(gmm.weights()), &[1.0 / 11.0, 10.0 / 11.0], 1e-3);
        assert_close(&sorted(gmm.variances())[..1], &[0.009], 0.001);
    }

    #[test]
    fn equal_points_leave_every_component_alive() {
        let gmm = train(&[3.0; 200], 2, 4, Floor::default());
        assert_close(gmm.weights(), &[0.25; 4], 0.2);
        assert_close(gmm.means(), &[3.0; 8], 1e-4);
    }

    #[test]
    fn a_starved_component_takes_half_of_the_heaviest() {
        let gmm = Gmm::new(vec![0.5; 2], vec![0.0, 1e3], vec![1.0; 2]).unwrap();
        let update = step(&gmm, &[&[-1.0, 1.0]], Floor::default());
        assert_eq!(update.reseeded, 1);
        assert_eq!(update.gmm, Gmm::new(vec![0.5; 2], vec![-0.2, 0.2], vec![1.0; 2]).unwrap());
    }

    #[test]
    fn too_few_descriptors_are_refused_with_both_numbers() {
        let error =
            Gmm::initialise(&[0.5; 30], 1, 32, 0, Floor::default()).unwrap_err().to_string();
        assert!(
            error.contains("32 components on 30 descriptors") && error.contains("fewer components")
        );
    }

    #[test]
    fn shards_with_different_means_give_the_unsharded_model_and_the_likelihood_never_falls() {
        let shards =
            [1, 2].map(|seed| naive::draw(&naive::random_mixture(seed, 3, 4, 1.5), seed, 500));
        let whole = shards.concat();
        let mut gmm = Gmm::initialise(&whole, 4, 6, 0, Floor::default()).unwrap();
        let mut likelihood = f64::NEG_INFINITY;
        for _ in 0..15 {
            let sharded = step(&gmm, &[&shards[0], &shards[1]], Floor::default());
            let unsharded = step(&gmm, &[&whole], Floor::default()).gmm;
            assert_close(sharded.gmm.means(), unsharded.means(), 1e-5);
            assert_close(sharded.gmm.variances(), unsharded.variances(), 1e-5);
            assert!(sharded.log_likelihood >= likelihood - 1e-6);
            gmm = sharded.gmm;
            likelihood = sharded.log_likelihood;
        }
    }
}
