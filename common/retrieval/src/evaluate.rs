//! Leave-one-out evaluation: each labelled page is a query against all the others.
//!
//! The scores come a block at a time and are kept only as ranks and histograms, so memory is
//! linear in the pages. Cllr is cross-validated: the writers are split in two, and each half's
//! pairs get their ratios from a calibration on the other half's.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use crate::likelihood::Halves;
use crate::metrics::{Ranks, RocPoint, Trials, interval_by_writer};
use crate::rerank::Reranker;
use crate::scores::{self, Hit};

/// The longest ranking that the CMC curve follows.
const CMC_RANKS: usize = 100;
const SOFT_TOP: [usize; 4] = [1, 2, 5, 10];
const HARD_TOP: [usize; 3] = [2, 3, 4];

/// Why the labels allow no evaluation.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvaluationError {
    /// No page has another by its writer to find.
    #[error("no writer has two labelled pages, so no page has a match to find")]
    NoQueries,
    /// Every ranking is right, whatever the scores.
    #[error("all labelled pages have one writer, so no match can be wrong")]
    OneWriter,
}

/// How one query fared.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The query's row.
    pub page: usize,
    /// Where its writer's other pages came.
    pub ranks: Ranks,
    /// The last of those pages.
    pub worst_right: Hit,
    /// The best page by another writer.
    pub best_wrong: Hit,
}

/// The measures of one archive. Rates are fractions, and intervals are 95%, by writer.
#[derive(Debug, Serialize)]
pub struct Evaluation {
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
    /// The value, or an end of the interval, as people write it.
    pub fn show(&self, value: f64) -> String {
        if self.is_rate { format!("{:.2}%", 100.0 * value) } else { format!("{value:.4}") }
    }
}

impl Evaluation {
    /// The measures that are single numbers.
    pub fn measures(&self) -> Vec<Measure> {
        let rate = |name: &str, value, interval| Measure {
            name: name.into(),
            value,
            interval,
            is_rate: true,
        };
        let plain = |name: &str, value| Measure { is_rate: false, ..rate(name, value, None) };
        let mut measures = vec![
            rate("top-1", self.top1, Some(self.top1_interval)),
            rate("mAP", self.map, Some(self.map_interval)),
        ];
        for (kind, shares) in [("soft", &self.soft_top), ("hard", &self.hard_top)] {
            measures.extend(
                shares.range(2..).map(|(k, &share)| rate(&format!("{kind} top-{k}"), share, None)),
            );
        }
        measures
            .extend([rate("equal error rate", self.eer, None), plain("area under ROC", self.auc)]);
        measures.extend(self.cllr.map(|cllr| plain("Cllr", cllr)));
        measures
    }
}

/// Evaluates `rows`, whose `writers` are numbered from 0.
///
/// Re-ranked scores cannot be compared between queries, so the measures of pairs use plain ones.
pub fn evaluate(
    rows: &[&[f32]],
    writers: &[u32],
    reranker: Option<&Reranker>,
) -> Result<Evaluation, EvaluationError> {
    let mut pages_of = vec![0; writers.iter().max().map_or(0, |&last| last as usize + 1)];
    writers.iter().for_each(|&writer| pages_of[writer as usize] += 1);
    if pages_of.iter().all(|&pages| pages < 2) {
        return Err(EvaluationError::NoQueries);
    } else if pages_of.contains(&writers.len()) {
        return Err(EvaluationError::OneWriter);
    }

    let (half_of, mut pairs) = (halves(&pages_of), Halves::default());
    let mut outcomes = Vec::new();
    for (first, mut block) in scores::blocks(rows, rows) {
        for (page, scores) in (first..).zip(block.chunks(rows.len())) {
            for (&other, &score) in writers[..page].iter().zip(scores) {
                let halves = [writers[page], other].map(|writer| half_of[writer as usize]);
                pairs.add(halves, score, writers[page] == other);
            }
        }
        if let Some(reranker) = reranker {
            reranker.rescore(rows, first, &mut block);
        }
        let queries = block.par_chunks(rows.len()).enumerate();
        outcomes
            .par_extend(queries.filter_map(|(at, scores)| outcome(first + at, writers, scores)));
    }
    outcomes.sort_by(|a, b| a.ranks.average_precision.total_cmp(&b.ranks.average_precision));

    let share = |holds: &dyn Fn(&Ranks) -> bool| {
        outcomes.iter().filter(|outcome| holds(&outcome.ranks)).count() as f64
            / outcomes.len() as f64
    };
    let interval = |value: fn(&Ranks) -> f64| {
        let mut sums = vec![(0.0, 0); pages_of.len()];
        for outcome in &outcomes {
            let sum = &mut sums[writers[outcome.page] as usize];
            *sum = (sum.0 + value(&outcome.ranks), sum.1 + 1);
        }
        sums.retain(|&(_, queries)| queries > 0);
        interval_by_writer(&sums)
    };
    let soft_top = |k| share(&|ranks| ranks.first <= k);
    let (all, ratios) = (
        pairs.all(),
        pairs.cross_validated_ratios(pages_of.iter().filter(|&&pages| pages > 1).count()),
    );
    Ok(Evaluation {
        top1: soft_top(1),
        top1_interval: interval(|ranks| f64::from(ranks.first == 1)),
        map: outcomes.iter().map(|o| o.ranks.average_precision).sum::<f64>()
            / outcomes.len() as f64,
        map_interval: interval(|ranks| ranks.average_precision),
        queries: outcomes.len(),
        gallery_only: rows.len() - outcomes.len(),
        writers: pages_of.iter().filter(|&&pages| pages > 0).count(),
        soft_top: SOFT_TOP.map(|k| (k, soft_top(k))).into(),
        hard_top: HARD_TOP.map(|k| (k, share(&|ranks| ranks.leading >= k))).into(),
        eer: all.equal_error_rate(),
        auc: all.area_under_roc(),
        cllr: ratios.as_ref().map(Trials::cllr),
        cmc: (1..rows.len().min(CMC_RANKS + 1)).map(soft_top).collect(),
        roc: all.roc_outline(),
        ratios,
        outcomes,
    })
}

fn outcome(page: usize, writers: &[u32], scores: &[f32]) -> Option<Outcome> {
    // The query is left out by its row: an identical scan may well rank above it.
    let hits = |same: bool| {
        let others = (0..scores.len())
            .filter(move |&other| other != page && (writers[other] == writers[page]) == same);
        others.map(|page| Hit { page, score: scores[page] })
    };
    let by_score = |a: &Hit, b: &Hit| a.score.total_cmp(&b.score);
    let ranks =
        Ranks::new(hits(true).map(|hit| hit.score).collect(), hits(false).map(|hit| hit.score))?;
    Some(Outcome {
        page,
        ranks,
        worst_right: hits(true).min_by(by_score)?,
        best_wrong: hits(false).max_by(by_score)?,
    })
}

/// Splits the writers in two. Those of one page are dealt out apart, so that both halves get
/// same-writer pairs.
fn halves(pages_of: &[usize]) -> Vec<usize> {
    let mut dealt = [0, 0];
    let deal = |&pages: &usize| {
        let count = &mut dealt[usize::from(pages > 1)];
        *count += 1;
        *count % 2
    };
    pages_of.iter().map(deal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Population, exact_dot};

    fn plain(rows: &[&[f32]], writers: &[u32]) -> Result<Evaluation, EvaluationError> {
        evaluate(rows, writers, None)
    }

    #[test]
    fn measures_match_a_full_sort_and_a_count_of_pairs() {
        let pages: Vec<usize> = (0..70).map(|writer| 1 + writer % 5).collect();
        let population = Population::new(5, &pages, 48, 0.35);
        let (rows, writers) = (population.rows(), &population.writers);
        let (mut precisions, mut firsts, mut same, mut different) = (vec![], 0.0, vec![], vec![]);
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
        let (scan, other): (&[f32], &[f32]) = (&[1.0, 0.0], &[0.0, 1.0]);
        assert_eq!(plain(&[scan, scan, other], &[0, 0, 1]).unwrap().map, 1.0);
        assert_eq!(plain(&[scan, scan, other], &[0, 1, 1]).unwrap().top1, 0.0);
    }

    #[test]
    fn labels_that_test_nothing_are_refused() {
        let rows: [&[f32]; 2] = [&[1.0], &[1.0]];
        assert_eq!(plain(&rows, &[0, 1]).unwrap_err(), EvaluationError::NoQueries);
        assert_eq!(plain(&rows, &[0, 0]).unwrap_err(), EvaluationError::OneWriter);
    }
}
