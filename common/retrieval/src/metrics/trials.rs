//! Comparisons whose truth is known, and the error rates of deciding them by a threshold.
//!
//! A comparison is accepted when its score is at least the threshold. The equal error rate is
//! where the ROC curve, its points joined by straight lines, has as many false accepts as false
//! rejects. For scores that are likelihood ratios,
//!
//! ```text
//! Cllr = ½ (mean of log₂(1 + 1/LR) over same-writer trials + mean of log₂(1 + LR) over the rest)
//! ```
//!
//! which is 0 for a perfect system and 1 for one that always answers LR = 1.

use std::f64::consts::{LN_2, LN_10};

use serde::{Deserialize, Serialize};

/// The trials that share one score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The score.
    pub score: f32,
    /// How many compare a writer with themselves.
    pub same: u64,
    /// How many compare two writers.
    pub different: u64,
}

/// The error rates at one threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RocPoint {
    /// The least score that is accepted.
    pub threshold: f32,
    /// The share of different-writer trials that is accepted.
    pub false_accept: f64,
    /// The share of same-writer trials that is accepted.
    pub true_accept: f64,
}

impl RocPoint {
    /// The false-accept rate less the false-reject rate.
    fn error_difference(&self) -> f64 {
        self.false_accept + self.true_accept - 1.0
    }

    /// The cell of a plot that the point falls in: 200 cells high, and 100 wide on a linear axis
    /// or 20 a decade on a logarithmic one.
    fn plot_cell(&self) -> [f64; 3] {
        [self.true_accept * 200.0, self.false_accept * 100.0, self.false_accept.log10() * 20.0]
            .map(f64::floor)
    }
}

/// Scored comparisons, counted by score.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    levels: Vec<Level>,
}

impl FromIterator<Level> for Trials {
    fn from_iter<I: IntoIterator<Item = Level>>(levels: I) -> Self {
        let mut levels: Vec<Level> = levels.into_iter().collect();
        levels.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
        levels.dedup_by(|next, kept| {
            let equal = next.score == kept.score;
            if equal {
                kept.same += next.same;
                kept.different += next.different;
            }
            equal
        });
        Self { levels }
    }
}

/// From each trial's score and whether it has one writer.
#[cfg(test)]
impl FromIterator<(f32, bool)> for Trials {
    fn from_iter<I: IntoIterator<Item = (f32, bool)>>(trials: I) -> Self {
        let trials = trials.into_iter();
        trials
            .map(|(score, same)| Level { score, same: same.into(), different: (!same).into() })
            .collect()
    }
}

impl Trials {
    /// The counts at each score, highest first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// How many trials have one writer, and how many have two.
    pub fn counts(&self) -> (u64, u64) {
        let same = self.levels.iter().map(|level| level.same).sum();
        let different = self.levels.iter().map(|level| level.different).sum();
        (same, different)
    }

    /// Whether there are trials of both kinds, without which no rate is defined.
    pub fn has_both_kinds(&self) -> bool {
        let (same, different) = self.counts();
        same > 0 && different > 0
    }

    /// The same trials with their scores changed.
    pub fn map(&self, change: impl Fn(f32) -> f32) -> Self {
        self.levels.iter().map(|&level| Level { score: change(level.score), ..level }).collect()
    }

    /// The ROC curve: a point for each score, from the strictest threshold down.
    pub fn roc(&self) -> impl Iterator<Item = RocPoint> {
        let (same, different) = self.counts();
        let mut same_accepted = 0;
        let mut different_accepted = 0;
        self.levels.iter().map(move |level| {
            same_accepted += level.same;
            different_accepted += level.different;
            RocPoint {
                threshold: level.score,
                false_accept: different_accepted as f64 / different as f64,
                true_accept: same_accepted as f64 / same as f64,
            }
        })
    }

    /// Enough of the ROC curve to draw it, with false accepts on a linear or a logarithmic axis.
    pub fn roc_outline(&self) -> Vec<RocPoint> {
        let mut points: Vec<RocPoint> = self.roc().collect();
        points.dedup_by_key(|point| point.plot_cell());
        points
    }

    /// The two ends of each straight piece of the ROC curve, from the origin on.
    fn segments(&self) -> impl Iterator<Item = [RocPoint; 2]> {
        let mut last = RocPoint { threshold: f32::INFINITY, false_accept: 0.0, true_accept: 0.0 };
        self.roc().map(move |point| [std::mem::replace(&mut last, point), point])
    }

    /// The rate at which false accepts and false rejects are equal.
    pub fn equal_error_rate(&self) -> f64 {
        let Some([from, to]) = self.segments().find(|[_, to]| to.error_difference() >= 0.0) else {
            return f64::NAN;
        };
        let width = to.false_accept - from.false_accept;
        let change = from.error_difference() - to.error_difference();
        from.false_accept + width * from.error_difference() / change
    }

    /// The area under the ROC curve.
    pub fn area_under_roc(&self) -> f64 {
        let mut area = 0.0;
        for [from, to] in self.segments() {
            let width = to.false_accept - from.false_accept;
            area += width * (from.true_accept + to.true_accept) / 2.0;
        }
        area
    }

    /// The most lenient threshold whose false-accept rate is at most `rate`, if there is one.
    pub fn at_false_accept(&self, rate: f64) -> Option<RocPoint> {
        self.roc().take_while(|point| point.false_accept <= rate).last()
    }

    /// The cost of the scores, taken as likelihood ratios in log₁₀.
    pub fn cllr(&self) -> f64 {
        let (same, different) = self.counts();
        let mut cost = 0.0;
        for level in &self.levels {
            let same_cost = bits_lost(-level.score) * level.same as f64 / same as f64;
            let different_cost = bits_lost(level.score) * level.different as f64 / different as f64;
            cost += same_cost + different_cost;
        }
        cost / 2.0
    }
}

/// log₂(1 + odds): the cost of giving those odds to what is false.
fn bits_lost(log10_odds: f32) -> f64 {
    (f64::from(log10_odds) * LN_10).exp().ln_1p() / LN_2
}

/// Counts any number of cosines in constant memory, to within 4 × 10⁻⁶.
pub struct Histogram {
    /// For each bin from −1 to 1, the trials with two writers and those with one.
    counts: Vec<[u64; 2]>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: vec![[0; 2]; 2 * Self::STEPS as usize + 1] }
    }
}

impl Histogram {
    /// Bins in each unit of score.
    const STEPS: f32 = 131_072.0;

    /// Counts one trial.
    pub fn add(&mut self, cosine: f32, same: bool) {
        let bin = (cosine.clamp(-1.0, 1.0) * Self::STEPS + (Self::STEPS + 0.5)) as usize;
        self.counts[bin][usize::from(same)] += 1;
    }

    /// The scores that were seen.
    pub fn levels(&self) -> impl Iterator<Item = Level> {
        let seen = self.counts.iter().enumerate().filter(|(_, counts)| **counts != [0; 2]);
        seen.map(|(bin, &[different, same])| Level {
            score: bin as f32 / Self::STEPS - 1.0,
            same,
            different,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trials(same: &[f32], different: &[f32]) -> Trials {
        same.iter().map(|&s| (s, true)).chain(different.iter().map(|&s| (s, false))).collect()
    }

    #[test]
    fn rates_of_a_small_case() {
        let trials = trials(&[0.9, 0.7, 0.5, 0.2], &[0.6, 0.3, 0.1, 0.0]);
        assert_eq!((trials.equal_error_rate(), trials.area_under_roc()), (0.25, 13.0 / 16.0));
        assert_eq!(trials.at_false_accept(0.3).unwrap().threshold, 0.5);
    }

    #[test]
    fn equal_scores_are_chance() {
        let trials = trials(&[0.0], &[0.0; 9_999]);
        assert_eq!((trials.equal_error_rate(), trials.area_under_roc()), (0.5, 0.5));
        assert!((trials.cllr() - 1.0).abs() < 1e-12);
        assert_eq!(trials.at_false_accept(0.5), None);
    }
}
