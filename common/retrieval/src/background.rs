//! What scores between strangers look like in one archive.
//!
//! Recipes and archives differ too much for a fixed threshold, so every rule that has no labels
//! to learn from measures scores in deviations above the strangers' centre. The greatest of N
//! normal values lies near √(2 ln N) deviations, which is so where a score starts to stand out.

use crate::{scores, spread};

/// The pages whose pairs are looked at.
const SAMPLE: usize = 320;
/// Enough to place the centre, when the deviation does not matter.
const SMALL_SAMPLE: usize = 32;
/// Two quantiles, and where a standard normal has them. Both are low, since in an archive of few
/// hands the upper half of the pairs are no strangers.
const QUANTILES: [(f32, f32); 2] = [(0.12, -1.175), (0.45, -0.126)];
/// How far from the centre towards 1 only two scans of one page lie, and how far they lie at least.
const SURE_DUPLICATE: f32 = 0.997;
const POSSIBLE_DUPLICATE: f32 = 0.3;

/// The centre and spread of the scores between different writers.
#[derive(Clone, Copy, Debug)]
pub struct Background {
    /// Their typical score.
    pub centre: f32,
    /// Their standard deviation.
    pub deviation: f32,
    /// The deviations that a page's nearest stranger is expected at.
    pub chance: f32,
}

impl Background {
    /// Estimates it from the pairs of a sample of the rows.
    pub fn of(rows: &[&[f32]]) -> Self {
        Self::of_sample(rows, SAMPLE)
    }

    /// A quick estimate, good enough for [`is_duplicate`](Self::is_duplicate).
    pub fn rough(rows: &[&[f32]]) -> Self {
        Self::of_sample(rows, SMALL_SAMPLE)
    }

    fn of_sample(rows: &[&[f32]], most: usize) -> Self {
        let sample: Vec<&[f32]> = spread(rows.len(), most).map(|page| rows[page]).collect();
        let mut pairs = scores::matrix(&sample[..sample.len() / 2], &sample[sample.len() / 2..]);
        pairs.sort_unstable_by(f32::total_cmp);
        let quantile = |share: f32| pairs.get((share * pairs.len() as f32) as usize).copied();
        let [(low, low_at), (high, high_at)] =
            QUANTILES.map(|(share, at)| (quantile(share).unwrap_or(0.0), at));
        let deviation = ((high - low) / (high_at - low_at)).max(1e-4);
        let chance = (2.0 * (rows.len().max(2) as f32).ln()).sqrt();
        Self { centre: high - high_at * deviation, deviation, chance }
    }

    /// How many deviations above the centre a score lies.
    pub fn deviations(&self, score: f32) -> f32 {
        (score - self.centre) / self.deviation
    }

    /// The score that lies `factor` times as far out as a page's nearest stranger.
    pub fn threshold(&self, factor: f32) -> f32 {
        self.centre + factor * self.chance * self.deviation
    }

    /// Whether a score is so high that the two scans probably show one page.
    pub fn is_duplicate(&self, score: f32) -> bool {
        score >= self.towards_one(SURE_DUPLICATE)
    }

    /// Whether a score is high enough for two scans of one page.
    pub fn may_be_duplicate(&self, score: f32) -> bool {
        score >= self.towards_one(POSSIBLE_DUPLICATE)
    }

    fn towards_one(&self, share: f32) -> f32 {
        (self.centre + share * (1.0 - self.centre)).min(0.9999)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn strangers_are_measured_even_if_one_hand_wrote_half() {
        let population = Population::new(17, &[vec![100], vec![1; 100]].concat(), 2500, 0.3);
        let rows = population.rows();
        let mixed: Vec<&[f32]> = (0..200).map(|page| rows[page * 77 % 200]).collect();
        let background = Background::of(&mixed);
        assert!(
            background.centre.abs() < 0.012 && (background.deviation - 0.022).abs() < 0.005,
            "{background:?}"
        );
    }
}
