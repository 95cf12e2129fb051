//! Leave-one-out evaluation: each labelled page is a query against all the others.
//!
//! The scores come a block at a time and are kept only as ranks and histograms, so memory is
//! linear in the pages. Cllr is cross-validated: the writers are split in two, and each half's
//! pairs get their ratios from a calibration on the other half's.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use crate::hits::Hit;
use crate::likelihood::SplitTrials;
use crate::metrics::{Ranks, RocPoint, Trials, interval_by_writer};
use crate::rerank::Reranker;
use crate::store::{self, StoreError, VectorStore};

/// The longest ranking that the CMC curve follows.
const CMC_RANKS: usize = 100;
/// The values of k that the ICDAR competitions report.
const SOFT_TOP: [usize; 4] = [1, 2, 5, 10];
const HARD_TOP: [usize; 3] = [2, 3, 4];

/// Why there is no evaluation.
#[derive(Debug, thiserror::Error)]
pub enum EvaluationError {
    /// No page has another by its writer to find.
    #[error("no writer has two labelled pages, so no page has a match to find")]
    NoQueries,
    /// Every ranking is right, whatever the scores.
    #[error("all labelled pages have one writer, so no match can be wrong")]
    OneWriter,
    /// The vectors cannot be read.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// How one query fared.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The query's row.
    pub row: usize,
    /// Where its writer's other pages came.
    pub ranks: Ranks,
    /// The last of those pages.
    pub worst_right: Hit,
    /// The best page by another writer.
    pub best_wrong: Hit,
}

/// The measures of one archive. Rates are fractions, and intervals are 95%, by writer.
#[derive(Debug, Serialize)]
pub struct Metrics {
    /// The share of queries whose first match has their writer.
    pub top1: f64,
    /// The interval of `top1`.
    pub top1_interval: [f64; 2],
    /// Mean average precision.
    pub map: f64,
    /// The interval of `map`.
    pub map_interval: [f64; 2],
    /// Pages whose writer has another page.
    pub queries: usize,
    /// Pages that are their writer's only one: they are in the gallery, but are no queries.
    pub gallery_only: usize,
    /// How many writers there are.
    pub writers: usize,
    /// By k, the share of queries with their writer among the first k matches.
    pub soft_top: BTreeMap<usize, f64>,
    /// By k, the share of queries whose first k matches all have their writer.
    pub hard_top: BTreeMap<usize, f64>,
    /// The equal error rate over all pairs of pages, by plain cosine.
    pub eer: f64,
    /// The area under the ROC curve of those pairs.
    pub auc: f64,
    /// The cost of the cosine's likelihood ratios, if there are enough writers to calibrate it.
    pub cllr: Option<f64>,
    /// Soft top-k for k = 1, 2 and so on.
    pub cmc: Vec<f64>,
    /// The ROC curve, thinned.
    pub roc: Vec<RocPoint>,
    /// The cross-validated log₁₀ likelihood ratios behind `cllr`.
    #[serde(skip)]
    pub ratios: Option<Trials>,
    /// Every query's outcome, the worst first.
    #[serde(skip)]
    pub outcomes: Vec<Outcome>,
}

/// One line of an evaluation's table.
#[derive(Debug)]
pub struct Measure {
    /// What it is called.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// Its 95% interval, where there is one.
    pub interval: Option<[f64; 2]>,
    is_rate: bool,
}

impl Measure {
    fn rate(name: &str, value: f64, interval: Option<[f64; 2]>) -> Self {
        Self { name: name.into(), value, interval, is_rate: true }
    }

    fn plain(name: &str, value: f64) -> Self {
        Self { name: name.into(), value, interval: None, is_rate: false }
    }

    /// The value, or an end of the interval, as people write it.
    pub fn show(&self, value: f64) -> String {
        if self.is_rate { format!("{:.2}%", 100.0 * value) } else { format!("{value:.4}") }
    }
}

impl Metrics {
    /// The measures that are single numbers.
    pub fn measures(&self) -> Vec<Measure> {
        let mut measures = vec![
            Measure::rate("top-1", self.top1, Some(self.top1_interval)),
            Measure::rate("mAP", self.map, Some(self.map_interval)),
        ];
        for (kind, shares) in [("soft", &self.soft_top), ("hard", &self.hard_top)] {
            for (k, &share) in shares.range(2..) {
                measures.push(Measure::rate(&format!("{kind} top-{k}"), share, None));
            }
        }
        measures.push(Measure::rate("equal error rate", self.eer, None));
        measures.push(Measure::plain("area under ROC", self.auc));
        measures.extend(self.cllr.map(|cllr| Measure::plain("Cllr", cllr)));
        measures
    }
}

/// Evaluates a store, given the writer of each row. Writers are numbered from 0.
///
/// Re-ranked scores cannot be compared between queries, so the measures of pairs use plain ones.
pub fn evaluate(
    store: &dyn VectorStore,
    writers: &[u32],
    reranker: Option<&Reranker>,
) -> Result<Metrics, EvaluationError> {
    let page_counts = page_counts(writers);
    let writers_with_queries = page_counts.iter().filter(|&&pages| pages > 1).count();
    if writers_with_queries == 0 {
        return Err(EvaluationError::NoQueries);
    }
    if page_counts.contains(&writers.len()) {
        return Err(EvaluationError::OneWriter);
    }

    let half_of = split_writers(&page_counts);
    let mut pairs = SplitTrials::default();
    let mut outcomes = Vec::new();
    for rows in store::blocks(store.row_count()) {
        let mut scores = store::score_rows(store, &rows)?;
        for (&row, scores) in rows.iter().zip(&scores) {
            // Each pair is counted once, at its later row.
            for (&other_writer, &score) in writers[..row].iter().zip(scores) {
                let halves = [half_of[writers[row] as usize], half_of[other_writer as usize]];
                pairs.add(halves, score, writers[row] == other_writer);
            }
        }
        if let Some(reranker) = reranker {
            reranker.rescore(store, &rows, &mut scores)?;
        }
        let queries = rows.par_iter().zip(&scores);
        outcomes.par_extend(queries.filter_map(|(&row, scores)| outcome(row, writers, scores)));
    }
    outcomes.sort_by(|a, b| a.ranks.average_precision.total_cmp(&b.ranks.average_precision));

    let trials = pairs.all();
    let ratios = pairs.cross_validated_ratios(writers_with_queries);
    let longest_rank = CMC_RANKS.min(writers.len() - 1);
    Ok(Metrics {
        top1: soft_top(&outcomes, 1),
        top1_interval: interval(&outcomes, writers, |ranks| f64::from(ranks.first == 1)),
        map: mean(&outcomes, |ranks| ranks.average_precision),
        map_interval: interval(&outcomes, writers, |ranks| ranks.average_precision),
        queries: outcomes.len(),
        gallery_only: writers.len() - outcomes.len(),
        writers: page_counts.iter().filter(|&&pages| pages > 0).count(),
        soft_top: SOFT_TOP.map(|k| (k, soft_top(&outcomes, k))).into(),
        hard_top: HARD_TOP.map(|k| (k, hard_top(&outcomes, k))).into(),
        eer: trials.equal_error_rate(),
        auc: trials.area_under_roc(),
        cllr: ratios.as_ref().map(Trials::cllr),
        cmc: (1..=longest_rank).map(|k| soft_top(&outcomes, k)).collect(),
        roc: trials.roc_outline(),
        ratios,
        outcomes,
    })
}

/// How many pages each writer has.
fn page_counts(writers: &[u32]) -> Vec<usize> {
    let mut counts = vec![0; writers.iter().max().map_or(0, |&last| last as usize + 1)];
    for &writer in writers {
        counts[writer as usize] += 1;
    }
    counts
}

/// Each writer's half, 0 or 1. Writers of one page and writers of several each alternate on their
/// own, so that both halves get same-writer pairs.
fn split_writers(page_counts: &[usize]) -> Vec<usize> {
    let mut with_one = 0;
    let mut with_several = 0;
    let mut halves = Vec::with_capacity(page_counts.len());
    for &pages in page_counts {
        let seen = if pages > 1 { &mut with_several } else { &mut with_one };
        *seen += 1;
        halves.push(*seen % 2);
    }
    halves
}

/// How the `query` fares with these scores. Nothing, if its writer has no other page.
fn outcome(query: usize, writers: &[u32], scores: &[f32]) -> Option<Outcome> {
    // The query is left out by its row: an identical scan may well rank above it.
    let others = (0..scores.len()).filter(|&row| row != query);
    let others = others.map(|row| Hit { row, score: scores[row] });
    let right = others.clone().filter(|hit| writers[hit.row] == writers[query]);
    let wrong = others.filter(|hit| writers[hit.row] != writers[query]);
    let right_scores = right.clone().map(|hit| hit.score).collect();
    Some(Outcome {
        row: query,
        ranks: Ranks::new(right_scores, wrong.clone().map(|hit| hit.score))?,
        worst_right: right.min_by(|a, b| a.score.total_cmp(&b.score))?,
        best_wrong: wrong.max_by(|a, b| a.score.total_cmp(&b.score))?,
    })
}

/// The mean of a measure over the queries.
fn mean(outcomes: &[Outcome], measure: impl Fn(&Ranks) -> f64) -> f64 {
    outcomes.iter().map(|outcome| measure(&outcome.ranks)).sum::<f64>() / outcomes.len() as f64
}

fn soft_top(outcomes: &[Outcome], k: usize) -> f64 {
    mean(outcomes, |ranks| f64::from(ranks.first <= k))
}

fn hard_top(outcomes: &[Outcome], k: usize) -> f64 {
    mean(outcomes, |ranks| f64::from(ranks.leading >= k))
}

/// The 95% interval of a measure's [`mean`].
fn interval(outcomes: &[Outcome], writers: &[u32], measure: fn(&Ranks) -> f64) -> [f64; 2] {
    let mut by_writer: BTreeMap<u32, (f64, usize)> = BTreeMap::new();
    for outcome in outcomes {
        let (sum, queries) = by_writer.entry(writers[outcome.row]).or_default();
        *sum += measure(&outcome.ranks);
        *queries += 1;
    }
    interval_by_writer(&by_writer.into_values().collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, exact_dot};

    fn plain(rows: &[&[f32]], writers: &[u32]) -> Result<Metrics, EvaluationError> {
        evaluate(&rows.to_vec(), writers, None)
    }

    #[test]
    fn measures_match_a_full_sort_and_a_count_of_pairs() {
        let pages: Vec<usize> = (0..70).map(|writer| 1 + writer % 5).collect();
        let population = Population::new(5, &pages, 48, 0.35);
        let rows = crate::slices(&population.vectors);
        let writers = &population.writers;
        let mut precisions = Vec::new();
        let mut firsts = 0.0;
        let mut same = Vec::new();
        let mut different = Vec::new();
        for query in 0..rows.len() {
            let mut ranking: Vec<(f64, bool)> = (0..rows.len())
                .filter(|&page| page != query)
                .map(|page| (exact_dot(rows[query], rows[page]), writers[page] == writers[query]))
                .collect();
            for &(score, is_same) in &ranking[..query] {
                if is_same { &mut same } else { &mut different }.push(score);
            }
            ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
            let ranks: Vec<usize> = (0..ranking.len()).filter(|&rank| ranking[rank].1).collect();
            if !ranks.is_empty() {
                let sum: f64 =
                    (1..).zip(&ranks).map(|(i, &rank)| f64::from(i) / (rank + 1) as f64).sum();
                precisions.push(sum / ranks.len() as f64);
                firsts += f64::from(ranks[0] == 0);
            }
        }
        let wins: usize = same.iter().map(|s| different.iter().filter(|&d| s > d).count()).sum();

        let got = plain(&rows, writers).unwrap();
        let queries = precisions.len() as f64;
        assert!((got.map - precisions.iter().sum::<f64>() / queries).abs() < 1e-6);
        assert_eq!(got.top1, firsts / queries);
        assert!((got.auc - wins as f64 / (same.len() * different.len()) as f64).abs() < 1e-5);
        assert!(got.map_interval[0] < got.map && got.map < got.map_interval[1]);
        assert!((0.2..0.6).contains(&got.cllr.unwrap()), "{:?}", got.cllr);
    }

    #[test]
    fn a_writer_of_one_page_is_in_the_gallery_but_no_query() {
        let got = plain(&[&[1.0, 0.0], &[0.0, 1.0], &[0.8, 0.6]], &[0, 0, 1]).unwrap();
        assert_eq!((got.queries, got.gallery_only, got.top1, got.map), (2, 1, 0.0, 0.5));
    }

    #[test]
    fn the_query_is_left_out_by_identity() {
        let scan: &[f32] = &[1.0, 0.0];
        let other: &[f32] = &[0.0, 1.0];
        assert_eq!(plain(&[scan, scan, other], &[0, 0, 1]).unwrap().map, 1.0);
        assert_eq!(plain(&[scan, scan, other], &[0, 1, 1]).unwrap().top1, 0.0);
    }

    #[test]
    fn labels_that_test_nothing_are_refused() {
        let rows: [&[f32]; 2] = [&[1.0], &[1.0]];
        assert!(matches!(plain(&rows, &[0, 1]), Err(EvaluationError::NoQueries)));
        assert!(matches!(plain(&rows, &[0, 0]), Err(EvaluationError::OneWriter)));
    }
}
