//! How strangers score in one archive: the distribution of scores between different writers.
//!
//! Recipes and archives differ too much for a fixed threshold. So every rule that has no labels to
//! learn from works with z-scores: standard deviations above the strangers' mean. The greatest of
//! N normal values is expected near z = √(2 ln N). That is how well a page's nearest stranger
//! scores by chance among N pages, and only a higher score says something about the hand.

use crate::slices;
use crate::store::{self, StoreError, VectorStore};

/// The rows that are sampled. Half are scored against the other half, which gives 25,600 pairs.
const SAMPLE: usize = 320;

/// A share of the scores, and the z below which a normal distribution has that share.
struct Quantile {
    share: f32,
    z: f32,
}

/// The normal distribution is fitted through two quantiles. Both are below the median, since in an
/// archive of few hands the upper half of the pairs are no strangers.
const LOWER: Quantile = Quantile { share: 0.12, z: -1.175 };
const UPPER: Quantile = Quantile { share: 0.45, z: -0.126 };
/// Keeps z-scores finite when all scores are equal.
const LEAST_DEVIATION: f32 = 1e-4;

/// The normal distribution of the scores between different writers.
#[derive(Clone, Copy, Debug)]
pub struct StrangerScores {
    /// Their mean.
    pub mean: f32,
    /// Their standard deviation.
    pub deviation: f32,
    /// The z-score that a page's nearest stranger is expected to have.
    pub nearest_z: f32,
}

impl StrangerScores {
    /// Estimates it from a sample of the store, without labels.
    pub fn estimate(store: &dyn VectorStore) -> Result<Self, StoreError> {
        Self::from_sample(store, SAMPLE)
    }

    pub(crate) fn from_sample(store: &dyn VectorStore, size: usize) -> Result<Self, StoreError> {
        let mut first_half = store::sample(store, size)?;
        let second_half = first_half.split_off(first_half.len() / 2);
        let mut scores = second_half.score_all(&slices(&first_half))?.concat();
        scores.sort_unstable_by(f32::total_cmp);

        let lower = LOWER.of(&scores);
        let upper = UPPER.of(&scores);
        let deviation = ((upper - lower) / (UPPER.z - LOWER.z)).max(LEAST_DEVIATION);
        Ok(Self {
            mean: upper - UPPER.z * deviation,
            deviation,
            nearest_z: (2.0 * (store.row_count().max(2) as f32).ln()).sqrt(),
        })
    }

    /// How many standard deviations above the strangers' mean a score lies.
    pub fn z(&self, score: f32) -> f32 {
        (score - self.mean) / self.deviation
    }

    /// The score whose z is `factor` times that of a page's nearest stranger.
    pub fn threshold(&self, factor: f32) -> f32 {
        self.mean + factor * self.nearest_z * self.deviation
    }
}

impl Quantile {
    fn of(&self, sorted: &[f32]) -> f32 {
        let place = (self.share * sorted.len() as f32) as usize;
        sorted.get(place).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Subset;
    use crate::testing::Population;

    #[test]
    fn strangers_are_measured_even_if_one_hand_wrote_half() {
        let population = Population::new(17, &[vec![100], vec![1; 100]].concat(), 2500, 0.3);
        let shuffled: Vec<usize> = (0..200).map(|row| row * 77 % 200).collect();
        let store = Subset { store: &population.vectors, rows: &shuffled };
        let strangers = StrangerScores::estimate(&store).unwrap();
        assert!(strangers.mean.abs() < 0.012, "{strangers:?}");
        assert!((strangers.deviation - 0.022).abs() < 0.005, "{strangers:?}");
    }
}
