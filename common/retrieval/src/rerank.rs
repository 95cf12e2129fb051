//! Re-ranking: lets the pages that are surely by one hand speak for each other.
//!
//! Each page p is replaced by its context, the unit vector along p + Σ wⱼ xⱼ over its shortlist of
//! neighbours. With z a score in deviations above the strangers', and z₁ the best score of either
//! page,
//!
//! ```text
//! wⱼ = ½ (zⱼ / z₁)⁴ / (1 + exp(2 (chance − zⱼ)))  +  ¼ if average linkage groups p with j
//! ```
//!
//! A neighbour so counts only if it stands out and neither page has a much better one, which is why
//! writers of one or two pages come to no harm. The new score is mostly that of the two contexts.
//! It depends on the gallery, and must never become a likelihood ratio.

use ductus_numeric::normalise;
use rayon::prelude::*;

use crate::background::Background;
use crate::cluster::{self, NEIGHBOURS};
use crate::gallery::Gallery;
use crate::scores::{self, Hit};
use crate::weighted_sum;

const STANDING_WEIGHT: f32 = 0.5;
const GROUP_WEIGHT: f32 = 0.25;
/// The least linkage of a group, as a multiple of [`Background::chance`]. A wrong merge costs less
/// here than in an answer about hands.
const STRICTNESS: f32 = 0.8;
/// The plain score's share of the new one.
const PLAIN_SHARE: f32 = 0.2;
/// The pages around one query that its search re-ranks.
const SHORTLIST: usize = 400;

/// How far a neighbour is to be trusted, from 0 to 1, given the `best` score of either page.
pub(crate) fn trust(background: &Background, score: f32, best: f32) -> f32 {
    let (z, best) = (background.deviations(score).max(0.0), background.deviations(best));
    (z / best.max(z).max(1e-6)).powi(4) / (1.0 + (2.0 * (background.chance - z)).exp())
}

/// The best score among neighbours, leaving aside other scans of the same page.
pub(crate) fn best_score(background: &Background, hits: &[Hit]) -> f32 {
    hits.iter().map(|hit| hit.score).find(|&score| !background.is_duplicate(score)).unwrap_or(1.0)
}

/// The context of every page of a gallery.
pub struct Reranker {
    /// For each page, the pages and weights that sum to its context.
    contexts: Vec<Vec<(usize, f32)>>,
}

impl Reranker {
    /// Finds every page's context.
    pub fn new(gallery: Gallery) -> Self {
        Self::within(gallery, &Background::of(gallery.rows))
    }

    fn within(gallery: Gallery, background: &Background) -> Self {
        let rows = gallery.rows;
        let neighbours = gallery.neighbours(NEIGHBOURS);
        let groups = cluster::link(rows, &neighbours, background.threshold(STRICTNESS));
        let best: Vec<f32> = neighbours.iter().map(|hits| best_score(background, hits)).collect();
        let context = |(page, hits): (usize, &Vec<Hit>)| {
            let weigh = |hit: &Hit| {
                let standing = trust(background, hit.score, best[page].max(best[hit.page]));
                let grouped = f32::from(groups[page] == groups[hit.page]);
                (hit.page, STANDING_WEIGHT * standing + GROUP_WEIGHT * grouped)
            };
            let mut terms: Vec<(usize, f32)> =
                hits.iter().map(weigh).filter(|term| term.1 > 0.005).collect();
            terms.push((page, 1.0));
            let length = normalise(&mut sum(rows, &terms)).max(f32::MIN_POSITIVE);
            terms.iter_mut().for_each(|term| term.1 /= length);
            terms
        };
        Self { contexts: neighbours.par_iter().enumerate().map(context).collect() }
    }

    /// Re-ranks a block of plain scores: those of the pages from `first` on, against all the
    /// gallery's `rows`.
    pub fn rescore(&self, rows: &[&[f32]], first: usize, block: &mut [f32]) {
        let pages = rows.len();
        let contexts = self.contexts[first..][..block.len() / pages].par_iter();
        let queries: Vec<Vec<f32>> = contexts.map(|terms| sum(rows, terms)).collect();
        let against_pages = scores::matrix(&crate::slices(&queries), rows);
        block.par_chunks_mut(pages).zip(against_pages.par_chunks(pages)).for_each(
            |(scores, against)| {
                for (score, terms) in scores.iter_mut().zip(&self.contexts) {
                    let of_contexts: f32 =
                        terms.iter().map(|&(page, weight)| weight * against[page]).sum();
                    *score = PLAIN_SHARE * *score + (1.0 - PLAIN_SHARE) * of_contexts;
                }
            },
        );
    }
}

fn sum(rows: &[&[f32]], terms: &[(usize, f32)]) -> Vec<f32> {
    weighted_sum(terms.iter().map(|&(page, weight)| (rows[page], weight)))
}

/// The `count` best `wanted` pages for one query, after re-ranking the shortlist around it. Any
/// beyond that follow with their plain scores.
pub fn nearest(
    gallery: Gallery,
    background: &Background,
    query: &[f32],
    count: usize,
    wanted: impl Fn(usize) -> bool + Sync,
) -> Vec<Hit> {
    let mut shortlist =
        gallery.nearest(&[query], count.max(SHORTLIST), |_, page| wanted(page)).concat();
    // The work grows with the square of the shortlist.
    let beyond = shortlist.split_off(SHORTLIST.min(shortlist.len()));
    // Pages that are not to be shown may still vouch for the query.
    let others =
        gallery.nearest(&[query], NEIGHBOURS, |_, page| gallery.rows[page] != query).concat();
    shortlist.extend(others.into_iter().filter(|hit| !wanted(hit.page)));

    let rows: Vec<&[f32]> =
        shortlist.iter().map(|hit| gallery.rows[hit.page]).chain([query]).collect();
    let mut scores: Vec<f32> = shortlist.iter().map(|hit| hit.score).chain([1.0]).collect();
    Reranker::within(Gallery { rows: &rows, index: None }, background).rescore(
        &rows,
        shortlist.len(),
        &mut scores,
    );
    let best = scores::best(&scores[..shortlist.len()], count, |at| wanted(shortlist[at].page));
    best.into_iter()
        .map(|hit| Hit { page: shortlist[hit.page].page, ..hit })
        .chain(beyond)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::evaluate;
    use crate::testing::Population;

    fn gain(population: &Population) -> f64 {
        let rows = population.rows();
        let reranker = Reranker::new(Gallery { rows: &rows, index: None });
        let map = |reranker| evaluate(&rows, &population.writers, reranker).unwrap().map;
        map(Some(&reranker)) - map(None)
    }

    #[test]
    fn it_helps_writers_of_several_pages_and_spares_the_others() {
        assert!(gain(&Population::new(37, &[5; 60], 1000, 0.115)) > 0.04);
        assert!(gain(&Population::new(41, &[1, 2].repeat(100), 1000, 0.14)) > -0.005);
    }

    #[test]
    fn a_search_reranks_as_an_evaluation_does() {
        let population = Population::new(43, &[4; 30], 500, 0.2);
        let rows = population.rows();
        let gallery = Gallery { rows: &rows, index: None };
        let mut scores = scores::matrix(&rows[7..8], &rows);
        Reranker::new(gallery).rescore(&rows, 7, &mut scores);
        let found = nearest(gallery, &Background::of(&rows), rows[7], 5, |page| page != 7);
        assert_eq!(found.len(), 5);
        for (found, expected) in found.iter().zip(scores::best(&scores, 5, |page| page != 7)) {
            assert!(found.page == expected.page && (found.score - expected.score).abs() < 1e-5);
        }
    }
}
