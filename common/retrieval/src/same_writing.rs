//! Is this the same piece of writing, or other writing by the same hand?
//!
//! A second scan of a page is no discovery in a search, and no evidence in an identification, a
//! verification or a calibration. All of them ask [`SameWriting`].
//!
//! Nearly equal vectors settle it. But a dense page is described from a sample of its strokes, so
//! two scans of it may score no higher than two leaves of one book. A fairly high score therefore
//! counts too if the ink lies in the same places, which a caller who has the scans can measure.

use crate::store::{ANY_ROW, StoreError, VectorStore};
use crate::strangers::StrangerScores;

/// Both are shares of the way from the strangers' mean score to 1. Only copies of one scan reach
/// the first. Below the second, the layouts are not worth the decoding of two scans.
const CERTAIN: f32 = 0.997;
const POSSIBLE: f32 = 0.3;
/// Rounding keeps the score of equal vectors a little below 1, so no threshold may be higher.
const HIGHEST_THRESHOLD: f32 = 0.9999;
/// Shifted, turned and shrunk copies mostly reach 0.6 to 0.9, and other pages stay below 0.45.
const SAME_LAYOUT: f32 = 0.5;
/// Only the strangers' mean is needed here, and so few rows place it.
const SAMPLE: usize = 32;

/// The rule that tells a copy from other writing, for the scores of one store.
#[derive(Clone, Copy, Debug)]
pub struct SameWriting {
    certain_score: f32,
    possible_score: f32,
}

impl SameWriting {
    /// The rule for vectors whose strangers score like this.
    pub fn new(strangers: &StrangerScores) -> Self {
        Self::for_strangers_at(strangers.mean)
    }

    /// The rule for vectors whose strangers have this `mean` score.
    pub fn for_strangers_at(mean: f32) -> Self {
        Self {
            certain_score: score_towards_one(mean, CERTAIN),
            possible_score: score_towards_one(mean, POSSIBLE),
        }
    }

    /// The rule for a store, from a small sample of it.
    pub fn estimate(store: &dyn VectorStore) -> Result<Self, StoreError> {
        Ok(Self::new(&StrangerScores::from_sample(store, SAMPLE)?))
    }

    /// Whether two vectors with this `score` come from the same writing.
    ///
    /// `layout_similarity` gives the cosine of the two ink layouts, or nothing if a scan is out of
    /// reach. It is called only if the score leaves the question open.
    pub fn decide(&self, score: f32, layout_similarity: impl FnOnce() -> Option<f32>) -> bool {
        if self.needs_layouts(score) {
            return layout_similarity().is_some_and(|similarity| similarity >= SAME_LAYOUT);
        }
        score >= self.certain_score
    }

    /// Whether this score leaves the question open, so that [`decide`](Self::decide) would ask
    /// for the layouts.
    pub fn needs_layouts(&self, score: f32) -> bool {
        (self.possible_score..self.certain_score).contains(&score)
    }

    /// The decision of a caller who has only the vectors.
    pub fn decide_by_score(&self, score: f32) -> bool {
        self.decide(score, || None)
    }

    /// For each vector, the row of the store that holds the same writing, by the scores alone.
    pub fn find_copies(
        &self,
        store: &dyn VectorStore,
        vectors: &[&[f32]],
    ) -> Result<Vec<Option<usize>>, StoreError> {
        let mut copies = Vec::with_capacity(vectors.len());
        for hits in store.nearest(vectors, 1, ANY_ROW)? {
            let copy = hits.first().filter(|hit| self.decide_by_score(hit.score));
            copies.push(copy.map(|hit| hit.row));
        }
        Ok(copies)
    }
}

fn score_towards_one(from: f32, share: f32) -> f32 {
    (from + share * (1.0 - from)).min(HIGHEST_THRESHOLD)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn a_copy_is_found_and_another_page_by_its_hand_is_not() {
        let mut vectors = Population::new(73, &[2; 30], 500, 0.6).vectors;
        let other_page = vectors.pop().unwrap();
        let rule = SameWriting::estimate(&vectors).unwrap();
        let copies = rule.find_copies(&vectors, &[&vectors[17], &other_page]).unwrap();
        assert_eq!(copies, [Some(17), None]);
    }

    #[test]
    fn the_layouts_are_read_only_when_the_score_leaves_it_open() {
        let rule = SameWriting::new(&StrangerScores { mean: 0.0, deviation: 0.02, nearest_z: 3.0 });
        assert!(rule.decide(0.999, || unreachable!("the score settles it")));
        assert!(!rule.decide(0.2, || unreachable!("the score settles it")));
        assert!(rule.decide(0.5, || Some(0.7)));
        assert!(!rule.decide(0.5, || Some(0.3)));
        assert!(!rule.decide(0.5, || None));
    }
}
