//! Re-ranking by query expansion, on both sides of each comparison.
//!
//! A writer's pages in two scripts may score poorly with each other, and yet each scores well with a
//! third page. So each page's vector p is expanded: it becomes the unit vector along p + Σ wⱼ xⱼ,
//! over its nearest neighbours xⱼ. The new score of two pages is mostly that of their expansions.
//!
//! A neighbour's weight says how sure it is that it has the page's writer. With zⱼ its z-score
//! among [strangers](crate::strangers), z₁ the best z-score that either page has with any other,
//! and z₀ that expected of a nearest stranger,
//!
//! ```text
//! confidenceⱼ = (zⱼ / z₁)⁴ / (1 + exp(2 (z₀ − zⱼ)))
//! wⱼ = ½ confidenceⱼ + ¼ if average linkage puts both pages in one group
//! ```
//!
//! The first factor is small if either page has a much better neighbour, and the second if a
//! stranger could score as well by chance. The new score depends on the other pages of the store,
//! so it must never become a likelihood ratio.
//!
//! What each part buys, as mAP in percent with the default recipe fitted on the set itself:
//!
//! | | `icdar2013-train` | `khatt` | `copiste` |
//! |---|---|---|---|
//! | No re-ranking | 95.2 | 96.9 | 95.6 |
//! | Re-ranking as it is | 99.2 | 99.1 | 93.2 |
//! | Without the confidence term | 99.0 | 98.3 | 93.2 |
//! | Without its first factor | 98.7 | 98.2 | 93.1 |
//! | With z₁ from the page alone, not from either page | 99.1 | 98.7 | 93.5 |
//! | Without its second factor | 99.2 | 99.3 | 93.2 |
//! | Without the group term | 98.4 | 98.9 | 93.8 |
//! | Without the plain score's share | 99.2 | 99.1 | 94.0 |
//!
//! Re-ranking harms `copiste`, where most writers have one page and only 65 pages are queries.

use ductus_numeric::normalise;
use rayon::prelude::*;

use crate::cluster::{self, NEIGHBOURS};
use crate::hits::{self, Hit};
use crate::same_writing::SameWriting;
use crate::slices;
use crate::store::{ANY_ROW, StoreError, VectorStore, weighted_sum};
use crate::strangers::StrangerScores;

/// The confidence term buys 0.8 points on `khatt`. With the group term it stays below 1, so no
/// neighbour outweighs the page itself.
const CONFIDENCE_WEIGHT: f32 = 0.5;
/// A power of 1 scores within 0.5 points of this one on each set, but leaves 9 or 10 neighbours
/// above [`LEAST_WEIGHT`] where this leaves 2 to 8.
const RATIO_POWER: i32 = 4;
/// The second factor rises from 0.12 to 0.88 between one deviation below z₀ and one above. It buys
/// no mAP here. It is shared with identification, where a chance neighbour must not be added.
const GATE_STEEPNESS: f32 = 2.0;
/// The group term buys 0.8 points on `icdar2013-train`, whose writers each use two scripts.
const GROUP_WEIGHT: f32 = 0.25;
/// The least linkage of a group, as a multiple of z₀. It is lower than for finding hands, since a
/// wrong merge costs less here. With 1, each set's mAP moves by less than 0.2 points.
const GROUP_THRESHOLD: f32 = 0.8;
/// Lighter neighbours are dropped. That moves no mAP, and leaves 2 to 8 of the 10 to be summed.
const LEAST_WEIGHT: f32 = 0.005;
/// The plain score's share of the new one. It buys no mAP, but re-ranked scores would change
/// without it.
const PLAIN_SHARE: f32 = 0.2;
/// The rows around one query that its search re-ranks. The work grows with the square of this.
const SHORTLIST: usize = 400;

/// How sure it is, from 0 to 1, that a neighbour with this `score` has the page's writer.
/// `best_score` is what the neighbour is measured against; see [`best_other_score`].
pub(crate) fn confidence(strangers: &StrangerScores, score: f32, best_score: f32) -> f32 {
    let z = strangers.z(score).max(0.0);
    let best_z = strangers.z(best_score).max(z).max(1e-6);
    let chance_odds = (GATE_STEEPNESS * (strangers.nearest_z - z)).exp();
    (z / best_z).powi(RATIO_POWER) / (1.0 + chance_odds)
}

/// The best score among a page's neighbours. Copies of the page are passed over: beside them,
/// every true neighbour would look poor.
pub(crate) fn best_other_score(same_writing: &SameWriting, neighbours: &[Hit]) -> f32 {
    let other = neighbours.iter().find(|hit| !same_writing.decide_by_score(hit.score));
    other.map_or(1.0, |hit| hit.score)
}

/// The expansion of every row of a store.
pub struct Reranker {
    /// For each row, the rows and weights whose sum is its expanded unit vector.
    expansions: Vec<Vec<(usize, f32)>>,
}

impl Reranker {
    /// Expands every row.
    pub fn new(store: &dyn VectorStore) -> Result<Self, StoreError> {
        Self::with_strangers(store, &StrangerScores::estimate(store)?)
    }

    fn with_strangers(
        store: &dyn VectorStore,
        strangers: &StrangerScores,
    ) -> Result<Self, StoreError> {
        let neighbours = store.neighbours(NEIGHBOURS)?;
        let threshold = strangers.threshold(GROUP_THRESHOLD);
        let group_of = cluster::average_linkage(store, &neighbours, threshold)?;
        let same_writing = SameWriting::new(strangers);
        let best: Vec<f32> =
            neighbours.iter().map(|hits| best_other_score(&same_writing, hits)).collect();

        let expansions = neighbours.par_iter().enumerate().map(|(row, hits)| {
            let mut terms = Vec::new();
            for hit in hits {
                let best_score = best[row].max(best[hit.row]);
                let mut weight = CONFIDENCE_WEIGHT * confidence(strangers, hit.score, best_score);
                if group_of[row] == group_of[hit.row] {
                    weight += GROUP_WEIGHT;
                }
                if weight > LEAST_WEIGHT {
                    terms.push((hit.row, weight));
                }
            }
            terms.push((row, 1.0));
            scaled_to_unit_length(store, terms)
        });
        Ok(Self { expansions: expansions.collect::<Result<_, _>>()? })
    }

    /// Turns plain scores into re-ranked ones. For each of the `rows`, `scores` holds its scores
    /// against the whole `store`, which must be the one that was expanded.
    pub fn rescore(
        &self,
        store: &dyn VectorStore,
        rows: &[usize],
        scores: &mut [Vec<f32>],
    ) -> Result<(), StoreError> {
        let expanded = rows
            .par_iter()
            .map(|&row| weighted_sum(store, &self.expansions[row]))
            .collect::<Result<Vec<_>, _>>()?;
        // The other side is never expanded as a vector. A score is linear, so the score against an
        // expansion is the same weighted sum of the scores against its rows.
        let against_rows = store.score_all(&slices(&expanded))?;
        scores.par_iter_mut().zip(against_rows).for_each(|(scores, against_rows)| {
            for (score, terms) in scores.iter_mut().zip(&self.expansions) {
                let expanded_score: f32 =
                    terms.iter().map(|&(row, weight)| weight * against_rows[row]).sum();
                *score = PLAIN_SHARE * *score + (1.0 - PLAIN_SHARE) * expanded_score;
            }
        });
        Ok(())
    }
}

/// The terms, with their weights scaled so that their sum is a unit vector.
fn scaled_to_unit_length(
    store: &dyn VectorStore,
    mut terms: Vec<(usize, f32)>,
) -> Result<Vec<(usize, f32)>, StoreError> {
    let length = normalise(&mut weighted_sum(store, &terms)?).max(f32::MIN_POSITIVE);
    for (_, weight) in &mut terms {
        *weight /= length;
    }
    Ok(terms)
}

/// The `count` best `wanted` rows for one query, after re-ranking the shortlist around it. Any
/// beyond the shortlist follow with their plain scores.
pub fn nearest(
    store: &dyn VectorStore,
    strangers: &StrangerScores,
    query: &[f32],
    count: usize,
    wanted: impl Fn(usize) -> bool + Sync,
) -> Result<Vec<Hit>, StoreError> {
    let mut shortlist =
        store.nearest(&[query], count.max(SHORTLIST), &|_, row| wanted(row))?.concat();
    let beyond = shortlist.split_off(SHORTLIST.min(shortlist.len()));
    // Rows that are not to be shown, such as the rest of the query's volume, still expand it.
    shortlist.extend(neighbours_of(store, query)?.into_iter().filter(|hit| !wanted(hit.row)));

    // The shortlist becomes a small store, with the query as its last row.
    let mut vectors = store.fetch(&hits::rows(&shortlist))?;
    vectors.push(query.into());
    let query_row = shortlist.len();
    let mut scores = [shortlist.iter().map(|hit| hit.score).chain([1.0]).collect()];
    Reranker::with_strangers(&vectors, strangers)?.rescore(&vectors, &[query_row], &mut scores)?;

    let mut best = hits::best(&scores[0][..query_row], count, |at| wanted(shortlist[at].row));
    for hit in &mut best {
        hit.row = shortlist[hit.row].row;
    }
    best.extend(beyond);
    Ok(best)
}

/// The query's nearest rows, without those that hold the query's very vector.
fn neighbours_of(store: &dyn VectorStore, query: &[f32]) -> Result<Vec<Hit>, StoreError> {
    // Usually at most one row does: the page that was named by its id.
    let mut asked = NEIGHBOURS + 1;
    loop {
        let hits = store.nearest(&[query], asked, ANY_ROW)?.concat();
        let vectors = store.fetch(&hits::rows(&hits))?;
        let others = hits.iter().zip(&vectors).filter(|(_, vector)| **vector != query);
        let others: Vec<Hit> = others.map(|(&hit, _)| hit).take(NEIGHBOURS).collect();
        if others.len() == NEIGHBOURS || hits.len() < asked {
            return Ok(others);
        }
        asked *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::evaluate;
    use crate::store::score_rows;
    use crate::testing::Population;

    /// What re-ranking adds to the mean average precision.
    fn gain(Population { vectors, writers }: &Population) -> f64 {
        let reranker = Reranker::new(vectors).unwrap();
        let reranked = evaluate(vectors, writers, Some(&reranker)).unwrap();
        let plain = evaluate(vectors, writers, None).unwrap();
        reranked.map - plain.map
    }

    #[test]
    fn it_helps_writers_of_several_pages_and_spares_the_others() {
        assert!(gain(&Population::new(37, &[5; 60], 1000, 0.115)) > 0.04);
        assert!(gain(&Population::new(41, &[1, 2].repeat(100), 1000, 0.14)) > -0.005);
    }

    #[test]
    fn a_search_reranks_as_an_evaluation_does() {
        let store = Population::new(43, &[4; 30], 500, 0.2).vectors;
        let mut scores = score_rows(&store, &[7]).unwrap();
        Reranker::new(&store).unwrap().rescore(&store, &[7], &mut scores).unwrap();
        let strangers = StrangerScores::estimate(&store).unwrap();
        let found = nearest(&store, &strangers, &store[7], 5, |row| row != 7).unwrap();
        assert_eq!(found.len(), 5);
        for (found, expected) in found.iter().zip(hits::best(&scores[0], 5, |row| row != 7)) {
            assert!(found.row == expected.row && (found.score - expected.score).abs() < 1e-5);
        }
    }

    #[test]
    fn many_copies_of_the_query_do_not_crowd_out_its_neighbours() {
        let mut store = Population::new(43, &[20], 50, 0.2).vectors;
        let query = store.pop().unwrap();
        let expected = store.nearest(&[&query], NEIGHBOURS, ANY_ROW).unwrap().concat();
        store.extend(vec![query.clone(); 30]);
        assert_eq!(neighbours_of(&store, &query).unwrap(), expected);
    }
}
