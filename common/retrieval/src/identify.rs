//! Open-set identification: which known writer, if any, wrote a page.
//!
//! A writer's template is the unit vector along the sum of their pages. The query is joined by the
//! unlabelled pages that are surely in its hand, and scored against every template. A high score
//! alone says little, since some pages are near everyone. What decides is the best writer's lead,
//!
//! ```text
//! lead = (best score − m) / (mean of the next ten − m)       m: the mean of all but the best
//! ```
//!
//! The labelled pages show how large a stranger's lead gets: each is tried with its own writer
//! left out. The greatest of many values follows Gumbel's distribution, which is fitted to those
//! leads by its moments and gives the threshold for a false-accept rate.

use std::f64::consts::PI;

use ductus_numeric::{dot, normalise};
use rayon::prelude::*;

use crate::background::Background;
use crate::cluster::NEIGHBOURS;
use crate::gallery::Gallery;
use crate::scores::{self, Hit};
use crate::{rerank, slices, spread, weighted_sum};

const RIVALS: usize = 10;
/// Among few writers the rivals say nothing. They are taken to lie at least this many deviations
/// above the strangers' centre.
const LEAST_RIVALS: f32 = 1.0;
const COMPANION_WEIGHT: f32 = 0.85;
/// The most labelled pages that are tried as strangers, and the fewest that a fit needs.
const MOST_PROBES: usize = 500;
const FEWEST_PROBES: usize = 6;
/// A threshold for when there are too few.
pub const USUAL_THRESHOLD: f32 = 3.0;
const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;

/// A vector to identify.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// The vector.
    pub vector: &'a [f32],
    /// The gallery's page that it comes from. That page's own label is then ignored.
    pub page: Option<usize>,
}

/// The known writers ranked for one query.
#[derive(Clone, Debug)]
pub struct Identification {
    /// The best writers first. Each hit's `page` is a writer's number.
    pub candidates: Vec<Hit>,
    /// How far the first is ahead of the rest.
    pub lead: f32,
}

/// The known writers of a gallery.
pub struct Enrolment<'a> {
    gallery: Gallery<'a>,
    background: Background,
    writer_of: &'a [Option<u32>],
    pages_of: Vec<Vec<usize>>,
    templates: Vec<Vec<f32>>,
}

impl<'a> Enrolment<'a> {
    /// Enrols the writers, numbered from 0 without gaps, that the gallery's pages have.
    pub fn new(gallery: Gallery<'a>, writer_of: &'a [Option<u32>]) -> Self {
        let pages_of = crate::pages_by_writer(writer_of);
        let templates =
            pages_of.par_iter().map(|pages| template(gallery.rows, pages.iter())).collect();
        Self { gallery, background: Background::of(gallery.rows), writer_of, pages_of, templates }
    }

    /// Ranks the writers for each probe, and keeps the first `count`.
    pub fn identify(&self, probes: &[Probe], count: usize) -> Vec<Identification> {
        self.rank(probes, count, |page, writer, vector| {
            let mut others =
                self.pages_of[writer].iter().filter(|&&other| other != page).peekable();
            others.peek()?;
            Some(dot(vector, &template(self.gallery.rows, others)))
        })
    }

    /// The lead that this share of strangers' pages exceeds, unless the labels are too few to tell.
    pub fn threshold(&self, false_accept: f64) -> Option<f32> {
        let labelled = self.pages_of.concat();
        if labelled.len() < FEWEST_PROBES || self.pages_of.len() < 3 {
            return None;
        }
        let probe =
            |at: usize| Probe { vector: self.gallery.rows[labelled[at]], page: Some(labelled[at]) };
        let probes: Vec<Probe> = spread(labelled.len(), MOST_PROBES).map(probe).collect();
        let leads: Vec<f64> =
            self.rank(&probes, 0, |_, _, _| None).iter().map(|found| found.lead.into()).collect();
        let mean = leads.iter().sum::<f64>() / leads.len() as f64;
        let variance =
            leads.iter().map(|lead| (lead - mean).powi(2)).sum::<f64>() / (leads.len() - 1) as f64;
        let scale = (6.0 * variance).sqrt() / PI;
        Some((mean - scale * (EULER_GAMMA + (-(-false_accept).ln_1p()).ln())) as f32)
    }

    /// `own_score` gives a labelled page's score against its own writer, or leaves that writer out.
    fn rank(
        &self,
        probes: &[Probe],
        count: usize,
        own_score: impl Fn(usize, usize, &[f32]) -> Option<f32> + Sync,
    ) -> Vec<Identification> {
        let templates = slices(&self.templates);
        let of_batch = |probes: &[Probe]| {
            let vectors = self.with_companions(probes);
            scores::map_rows(&slices(&vectors), &templates, |at, scores| {
                let own =
                    probes[at].page.and_then(|page| Some((page, self.writer_of[page]? as usize)));
                let hit = |(writer, &score)| match own {
                    Some((page, own)) if own == writer => {
                        Some(Hit { page: writer, score: own_score(page, writer, &vectors[at])? })
                    }
                    _ => Some(Hit { page: writer, score }),
                };
                self.judge(scores.iter().enumerate().filter_map(hit).collect(), count)
            })
        };
        probes.chunks(MOST_PROBES).flat_map(of_batch).collect()
    }

    /// Each probe's vector, joined by the unlabelled pages that are surely in its hand.
    fn with_companions(&self, probes: &[Probe]) -> Vec<Vec<f32>> {
        let vectors: Vec<&[f32]> = probes.iter().map(|probe| probe.vector).collect();
        if self.writer_of.iter().all(Option::is_some) {
            return vectors.into_iter().map(<[f32]>::to_vec).collect();
        }
        // A wrong companion can make a stranger look known, so it must stand out further.
        let wary = Background { chance: self.background.chance + 1.0, ..self.background };
        let neighbours =
            self.gallery.nearest(&vectors, NEIGHBOURS, |at, page| probes[at].page != Some(page));
        let joined = |(vector, hits): (&[f32], Vec<Hit>)| {
            let best = rerank::best_score(&wary, &hits);
            let companions = hits
                .iter()
                .filter(|hit| self.writer_of[hit.page].is_none() && !wary.is_duplicate(hit.score));
            let term = |hit: &Hit| {
                (
                    self.gallery.rows[hit.page],
                    COMPANION_WEIGHT * rerank::trust(&wary, hit.score, best),
                )
            };
            let mut sum = weighted_sum(companions.map(term).chain([(vector, 1.0)]));
            normalise(&mut sum);
            sum
        };
        vectors.into_par_iter().zip(neighbours).map(joined).collect()
    }

    fn judge(&self, mut candidates: Vec<Hit>, count: usize) -> Identification {
        let (writers, total) =
            (candidates.len(), candidates.iter().map(|hit| hit.score).sum::<f32>());
        scores::keep_best(&mut candidates, count.max(1 + RIVALS));
        let Background { centre, deviation, .. } = self.background;
        let lead = candidates.split_first().map_or(0.0, |(best, rest)| {
            // Strangers fill in where writers are few.
            let level =
                (total - best.score + RIVALS as f32 * centre) / (writers - 1 + RIVALS) as f32;
            let rivals =
                rest.iter().take(RIVALS).map(|hit| hit.score - level).sum::<f32>() / RIVALS as f32;
            (best.score - level) / rivals.max(LEAST_RIVALS * deviation)
        });
        candidates.truncate(count);
        candidates.shrink_to_fit();
        Identification { candidates, lead }
    }
}

fn template<'p>(rows: &[&[f32]], pages: impl Iterator<Item = &'p usize>) -> Vec<f32> {
    let mut sum = weighted_sum(pages.map(|&page| (rows[page], 1.0)));
    normalise(&mut sum);
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    #[test]
    fn known_writers_are_named_and_strangers_accepted_at_the_chosen_rate() {
        for known in [4, 150] {
            let population =
                Population::new(47, &[vec![3; known], vec![1; 600]].concat(), 800, 0.25);
            let rows = population.rows();
            let label =
                |page: usize| (page < 3 * known && page % 3 < 2).then(|| population.writers[page]);
            let writer_of: Vec<_> = (0..rows.len()).map(label).collect();
            let enrolment = Enrolment::new(Gallery { rows: &rows, index: None }, &writer_of);
            let probes: Vec<_> = (0..rows.len())
                .map(|page| Probe { vector: rows[page], page: Some(page) })
                .collect();
            let (found, threshold) =
                (enrolment.identify(&probes, 1), enrolment.threshold(0.05).unwrap());
            let named = |&page: &usize| {
                found[page].lead > threshold && found[page].candidates[0].page == page / 3
            };
            assert_eq!((2..3 * known).step_by(3).filter(named).count(), known);
            let accepted = found[3 * known..].iter().filter(|found| found.lead > threshold).count();
            assert!(
                accepted <= if known < 10 { 90 } else { 45 },
                "{accepted} of 600 among {known}"
            );
        }
    }

    #[test]
    fn a_page_does_not_vouch_for_itself() {
        let population = Population::new(53, &[1, 2, 2], 400, 0.5);
        let (rows, writer_of) = (population.rows(), [0, 1, 1, 2, 2].map(Some));
        let probes = [0, 1].map(|page| Probe { vector: rows[page], page: Some(page) });
        let found =
            Enrolment::new(Gallery { rows: &rows, index: None }, &writer_of).identify(&probes, 9);
        assert!(found[0].candidates.iter().all(|hit| hit.page != 0));
        assert!((found[1].candidates[0].score - dot(rows[1], rows[2])).abs() < 1e-5);
    }
}
