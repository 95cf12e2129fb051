//! Open-set identification: which known writer, if any, wrote a page.
//!
//! A writer's template is the unit vector along the sum of their pages. The query is first expanded
//! as in [re-ranking](crate::rerank): unlabelled pages that very probably share its writer are added
//! to it, which gives more writing to go by. It is then scored against every template.
//!
//! A high score alone says little, since some pages are near everyone. What decides is the best
//! writer's lead over the runners-up,
//!
//! ```text
//! lead = (best score − m) / (mean of the next ten − m)       m: the mean of all but the best
//! ```
//!
//! The labelled pages show how large a stranger's lead gets: each is tried with its own writer
//! left out. The greatest of many values follows Gumbel's distribution, which is fitted to those
//! leads by its moments and gives the threshold for a false-accept rate.

use std::f64::consts::{EULER_GAMMA, PI};

use ductus_numeric::{dot, normalise, spread};
use rayon::prelude::*;

use crate::cluster::NEIGHBOURS;
use crate::hits::{self, Hit};
use crate::same_writing::SameWriting;
use crate::store::{self, StoreError, VectorStore, weighted_sum};
use crate::strangers::StrangerScores;
use crate::{add_scaled, rerank, slices};

/// The runners-up that the best writer is measured against: enough for a steady mean, and few
/// enough that all are hands like the query.
const RUNNERS_UP: usize = 10;
/// Among few writers the runners-up may lie at the mean, and any lead would be huge. So they are
/// taken to lie at least this many of the strangers' standard deviations above it.
const LEAST_RUNNERS_UP_Z: f32 = 1.0;
/// The weight in the expanded query of a neighbour that is certain. It is a little below the
/// query's own 1, so that the query still leads.
const EXPANSION_WEIGHT: f32 = 0.85;
/// A wrong neighbour can make a stranger look known. So it must stand out by this many standard
/// deviations more than in re-ranking.
const EXPANSION_MARGIN_Z: f32 = 1.0;
/// The most labelled pages that are tried as strangers. They place the leads' mean to within a
/// twentieth of their standard deviation.
const MOST_TRIAL_PAGES: usize = 500;
/// A fit needs a few leads, and each lead needs a runner-up beside the best of the other writers.
const FEWEST_TRIAL_PAGES: usize = 6;
const FEWEST_WRITERS: usize = 3;
/// The trials of W writers understate how far a new stranger's lead may go, so their spread is
/// widened by this over W − 1. With 3 writers of `icdar2013-train` and a rate of 4% asked for, that
/// takes the strangers who are named from 16% to 4%, and still names every known page.
const FEW_WRITERS: f64 = 3.0;
/// A threshold for when the labels are too few to fit one. It is rough, so callers warn of it.
pub const USUAL_THRESHOLD: f32 = 3.0;

/// A vector to identify.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// The vector.
    pub vector: &'a [f32],
    /// The store's row that holds the same writing, if one does. That row's label is then ignored.
    pub row: Option<usize>,
}

/// The known writers ranked for one query.
#[derive(Clone, Debug)]
pub struct Identification {
    /// The best writers first. Each hit's `row` is a writer's number.
    pub candidates: Vec<Hit>,
    /// How far the first is ahead of the rest.
    pub lead: f32,
}

/// What to leave out when the probe is itself a labelled page.
#[derive(Clone, Copy)]
enum LeaveOut {
    /// The page, from its writer's template.
    Page,
    /// Its writer, so that the page plays a stranger.
    Writer,
}

/// The known writers of a store.
pub struct Enrolment<'a> {
    store: &'a dyn VectorStore,
    strangers: StrangerScores,
    writer_of: &'a [Option<u32>],
    rows_of: Vec<Vec<usize>>,
    templates: Vec<Vec<f32>>,
}

impl<'a> Enrolment<'a> {
    /// Enrols the writers, numbered from 0 without gaps, that the store's rows have.
    pub fn new(
        store: &'a dyn VectorStore,
        writer_of: &'a [Option<u32>],
    ) -> Result<Self, StoreError> {
        let rows_of = crate::rows_by_writer(writer_of);
        let templates =
            rows_of.par_iter().map(|rows| template(store, rows)).collect::<Result<_, _>>()?;
        let strangers = StrangerScores::estimate(store)?;
        Ok(Self { store, strangers, writer_of, rows_of, templates })
    }

    /// Ranks the writers for each probe, and keeps the first `count`.
    pub fn identify(
        &self,
        probes: &[Probe],
        count: usize,
    ) -> Result<Vec<Identification>, StoreError> {
        self.rank(probes, count, LeaveOut::Page)
    }

    /// The lead that this share of strangers' pages exceeds, unless the labels are too few to tell.
    pub fn threshold(&self, false_accept: f64) -> Result<Option<f32>, StoreError> {
        let labelled = self.rows_of.concat();
        if labelled.len() < FEWEST_TRIAL_PAGES || self.rows_of.len() < FEWEST_WRITERS {
            return Ok(None);
        }
        let rows: Vec<usize> =
            spread(labelled.len(), MOST_TRIAL_PAGES).map(|at| labelled[at]).collect();
        let vectors = self.store.fetch(&rows)?;
        let probes: Vec<Probe> = vectors
            .iter()
            .zip(rows)
            .map(|(vector, row)| Probe { vector, row: Some(row) })
            .collect();
        let as_strangers = self.rank(&probes, 0, LeaveOut::Writer)?;
        let leads: Vec<f64> = as_strangers.iter().map(|found| found.lead.into()).collect();
        let widening = 1.0 + FEW_WRITERS / (self.templates.len() - 1) as f64;
        Ok(Some(gumbel_upper_quantile(&leads, widening, false_accept) as f32))
    }

    fn rank(
        &self,
        probes: &[Probe],
        count: usize,
        leave_out: LeaveOut,
    ) -> Result<Vec<Identification>, StoreError> {
        let mut identifications = Vec::with_capacity(probes.len());
        for probes in probes.chunks(store::block_height(self.templates.len())) {
            let vectors = self.expanded(probes)?;
            let scores = self.templates.score_all(&slices(&vectors))?;
            let ranked =
                (probes, &vectors, scores).into_par_iter().map(|(probe, vector, scores)| {
                    let candidates = self.candidates(probe, vector, &scores, leave_out)?;
                    Ok(self.identification(candidates, count))
                });
            identifications.extend(ranked.collect::<Result<Vec<_>, StoreError>>()?);
        }
        Ok(identifications)
    }

    /// The writers with their `scores` against the probe's expanded `vector`, corrected so that a
    /// labelled page is not compared with itself.
    fn candidates(
        &self,
        probe: &Probe,
        vector: &[f32],
        scores: &[f32],
        leave_out: LeaveOut,
    ) -> Result<Vec<Hit>, StoreError> {
        let mut candidates: Vec<Hit> =
            scores.iter().enumerate().map(|(row, &score)| Hit { row, score }).collect();
        let Some(own_writer) = probe.row.and_then(|row| self.writer_of[row]) else {
            return Ok(candidates);
        };
        let own_writer = own_writer as usize;
        let mut kept_rows = match leave_out {
            LeaveOut::Page => self.rows_of[own_writer].clone(),
            LeaveOut::Writer => Vec::new(),
        };
        kept_rows.retain(|&row| Some(row) != probe.row);
        if kept_rows.is_empty() {
            candidates.remove(own_writer);
        } else {
            candidates[own_writer].score = dot(vector, &template(self.store, &kept_rows)?);
        }
        Ok(candidates)
    }

    /// Each probe's vector, expanded by its unlabelled neighbours.
    fn expanded(&self, probes: &[Probe]) -> Result<Vec<Vec<f32>>, StoreError> {
        let vectors: Vec<&[f32]> = probes.iter().map(|probe| probe.vector).collect();
        if self.writer_of.iter().all(Option::is_some) {
            return Ok(vectors.into_iter().map(<[f32]>::to_vec).collect());
        }
        let neighbours = self
            .store
            .nearest(&vectors, NEIGHBOURS, &|probe, row| probes[probe].row != Some(row))?;
        vectors
            .par_iter()
            .zip(neighbours)
            .map(|(vector, hits)| self.expand(vector, &hits))
            .collect()
    }

    fn expand(&self, vector: &[f32], neighbours: &[Hit]) -> Result<Vec<f32>, StoreError> {
        let nearest_z = self.strangers.nearest_z + EXPANSION_MARGIN_Z;
        let strangers = StrangerScores { nearest_z, ..self.strangers };
        let same_writing = SameWriting::new(&strangers);
        let best_score = rerank::best_other_score(&same_writing, neighbours);
        let mut terms = Vec::new();
        for hit in neighbours {
            if self.writer_of[hit.row].is_none() && !same_writing.decide_by_score(hit.score) {
                let confidence = rerank::confidence(&strangers, hit.score, best_score);
                terms.push((hit.row, EXPANSION_WEIGHT * confidence));
            }
        }
        let mut sum = weighted_sum(self.store, &terms)?;
        add_scaled(&mut sum, vector, 1.0);
        normalise(&mut sum);
        Ok(sum)
    }

    /// The first `count` of all the candidates, and the lead of the best.
    fn identification(&self, mut candidates: Vec<Hit>, count: usize) -> Identification {
        let writers = candidates.len();
        let total: f32 = candidates.iter().map(|hit| hit.score).sum();
        hits::keep_best(&mut candidates, count.max(1 + RUNNERS_UP));
        let Some((best, rest)) = candidates.split_first() else {
            return Identification { candidates, lead: 0.0 };
        };
        // The mean of few writers would be unsteady, so some average strangers are counted too.
        let strangers_total = RUNNERS_UP as f32 * self.strangers.mean;
        let mean = (total - best.score + strangers_total) / (writers - 1 + RUNNERS_UP) as f32;
        let excess: f32 = rest.iter().take(RUNNERS_UP).map(|hit| hit.score - mean).sum();
        let least_excess = LEAST_RUNNERS_UP_Z * self.strangers.deviation;
        let lead = (best.score - mean) / (excess / RUNNERS_UP as f32).max(least_excess);

        candidates.truncate(count);
        candidates.shrink_to_fit();
        Identification { candidates, lead }
    }
}

/// The unit vector along the sum of the rows.
fn template(store: &dyn VectorStore, rows: &[usize]) -> Result<Vec<f32>, StoreError> {
    let terms: Vec<(usize, f32)> = rows.iter().map(|&row| (row, 1.0)).collect();
    let mut sum = weighted_sum(store, &terms)?;
    normalise(&mut sum);
    Ok(sum)
}

/// The value that a `share` exceeds, in the Gumbel distribution with the values' mean and
/// `widening` times their standard deviation.
fn gumbel_upper_quantile(values: &[f64], widening: f64, share: f64) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let variance = squares / (values.len() - 1) as f64;
    let scale = widening * (6.0 * variance).sqrt() / PI;
    let log_of_rest = (-share).ln_1p();
    mean - scale * (EULER_GAMMA + (-log_of_rest).ln())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    const DIMENSIONS: usize = 400;

    fn outside_probes(vectors: &[Vec<f32>]) -> Vec<Probe<'_>> {
        vectors.iter().map(|vector| Probe { vector, row: None }).collect()
    }

    /// Three pages by each writer, of which the first two are labelled.
    fn known_writers(seed: u64, writers: usize) -> (Vec<Vec<f32>>, Vec<Option<u32>>) {
        let population = Population::new(seed, &vec![3; writers], DIMENSIONS, 0.4);
        let labels = population.writers.iter().enumerate();
        let writer_of = labels.map(|(row, &writer)| (row % 3 < 2).then_some(writer)).collect();
        (population.vectors, writer_of)
    }

    /// The share of strangers who get a name, averaged over several sets of known writers.
    fn false_accept_rate(writers: usize, sets: u64, asked: f64) -> f64 {
        let strangers = Population::new(1000, &[1; 1000], DIMENSIONS, 0.0).vectors;
        let mut named = 0;
        for seed in 0..sets {
            let (store, writer_of) = known_writers(seed, writers);
            let enrolment = Enrolment::new(&store, &writer_of).unwrap();
            let threshold = enrolment.threshold(asked).unwrap().unwrap();
            let found = enrolment.identify(&outside_probes(&strangers), 1).unwrap();
            named += found.iter().filter(|found| found.lead > threshold).count();
        }
        named as f64 / (sets as f64 * strangers.len() as f64)
    }

    #[test]
    fn strangers_are_named_at_the_chosen_rate() {
        for (writers, sets) in [(150, 4), (30, 12)] {
            for (asked, most) in [(0.01, 0.02), (0.05, 0.07), (0.2, 0.24)] {
                let rate = false_accept_rate(writers, sets, asked);
                assert!((0.8 * asked..most).contains(&rate), "{writers} writers, {asked}: {rate}");
            }
        }
        // Four writers give only a rough rate. Without the widening it is 0.28.
        let rate = false_accept_rate(4, 40, 0.05);
        assert!((0.04..0.15).contains(&rate), "{rate}");
    }

    #[test]
    fn known_writers_are_named() {
        for writers in [4, 150] {
            let (store, writer_of) = known_writers(47, writers);
            let enrolment = Enrolment::new(&store, &writer_of).unwrap();
            let threshold = enrolment.threshold(0.05).unwrap().unwrap();
            let unlabelled = (2..store.len()).step_by(3);
            let probes: Vec<_> =
                unlabelled.map(|row| Probe { vector: &store[row], row: Some(row) }).collect();
            for (writer, found) in enrolment.identify(&probes, 1).unwrap().iter().enumerate() {
                assert_eq!(found.candidates[0].row, writer);
                assert!(found.lead > threshold, "writer {writer} of {writers}");
            }
        }
    }

    #[test]
    fn a_page_is_not_compared_with_itself() {
        let store = Population::new(53, &[1, 2, 2], DIMENSIONS, 0.5).vectors;
        let writer_of = [0, 1, 1, 2, 2].map(Some);
        let probes = [0, 1].map(|row| Probe { vector: &store[row], row: Some(row) });
        let found = Enrolment::new(&store, &writer_of).unwrap().identify(&probes, 9).unwrap();
        assert!(found[0].candidates.iter().all(|hit| hit.row != 0));
        assert!((found[1].candidates[0].score - dot(&store[1], &store[2])).abs() < 1e-5);
    }
}
