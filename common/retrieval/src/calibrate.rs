//! Calibrates the comparison of one questioned page with one or several known ones.
//!
//! The score is the mean of the questioned page's scores with the known pages. More known pages
//! narrow it under both propositions, so each count gets its own fit, and a larger count than any
//! that was fitted errs on the weak side. Each fit is validated by splitting the writers in two and
//! testing each half's fit on the other half.

use serde::{Deserialize, Serialize};

use crate::background::Background;
use crate::likelihood::{Halves, Likelihood};
use crate::metrics::{RocPoint, Trials};
use crate::{scores, spread};

/// The fewest writers with two or more pages that a calibration needs.
pub const FEWEST_WRITERS: usize = 8;
/// The most known pages that get a fit of their own.
const MOST_KNOWN: usize = 3;
/// Further pages of one writer add little, and would outweigh the other writers.
const MOST_PAGES_EACH: usize = 6;
const MOST_PAGES: usize = 2400;
/// The false accepts that must be seen for a threshold to be given.
const FEWEST_FALSE_ACCEPTS: f64 = 5.0;
/// The steps, between the least score and the greatest, in which the trials are kept for plots.
const KEPT_STEPS: f32 = 200.0;

/// The pages to calibrate on, writer by writer: those with several pages first.
pub fn choose_pages(writer_of: &[Option<u32>]) -> Vec<Vec<usize>> {
    let thinned =
        |pages: Vec<usize>| spread(pages.len(), MOST_PAGES_EACH).map(|at| pages[at]).collect();
    let all = crate::pages_by_writer(writer_of).into_iter().map(thinned);
    let (several, single): (Vec<Vec<usize>>, _) =
        all.partition(|pages: &Vec<usize>| pages.len() > 1);
    let mut room = MOST_PAGES;
    let mut chosen = Vec::new();
    for writers in [several, single] {
        let pages: usize = writers.iter().map(Vec::len).sum();
        chosen.extend(
            spread(writers.len(), writers.len() * room / pages.max(1))
                .map(|at| writers[at].clone()),
        );
        room = room.saturating_sub(pages);
    }
    chosen
}

/// A fit for one count of known pages, with how it did on writers that it had not seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// The count of known pages.
    pub known: usize,
    /// The writers that gave same-writer trials.
    pub writers: usize,
    /// The map from scores to ratios.
    pub likelihood: Likelihood,
    /// The equal error rate.
    pub eer: f64,
    /// The cross-validated cost of the ratios.
    pub cllr: f64,
    /// The threshold for the chosen false-accept rate, if the trials are enough to show one.
    pub operating_point: Option<RocPoint>,
    /// The trials, with their scores rounded.
    pub trials: Trials,
}

/// Gathers trials, for each count of known pages.
#[derive(Default)]
pub struct Experiment {
    by_known: [(Halves, usize); MOST_KNOWN],
}

impl Experiment {
    /// Tries each page against sets of each writer's other pages. `writers` holds each writer's
    /// number and vectors, and two scans of one page are no trial.
    pub fn add(&mut self, writers: &[(usize, Vec<&[f32]>)], background: &Background) {
        let rows: Vec<&[f32]> = writers.iter().flat_map(|(_, rows)| rows).copied().collect();
        let owners: Vec<usize> =
            writers.iter().flat_map(|(writer, rows)| rows.iter().map(|_| *writer)).collect();
        // The most other pages that any page of each writer has.
        let mut most_known = vec![0; writers.len()];
        for (first, block) in scores::blocks(&rows, &rows) {
            for (questioned, scores) in (first..).zip(block.chunks(rows.len())) {
                let mut start = 0;
                for ((writer, pages), most_known) in writers.iter().zip(&mut most_known) {
                    let others = (start..start + pages.len()).filter(|&page| page != questioned);
                    let scores: Vec<f32> = others
                        .map(|page| scores[page])
                        .filter(|&score| !background.is_duplicate(score))
                        .collect();
                    self.add_sets([owners[questioned], *writer], &scores);
                    if owners[questioned] == *writer {
                        *most_known = scores.len().max(*most_known);
                    }
                    start += pages.len();
                }
            }
        }
        for (known, (_, count)) in (1..).zip(&mut self.by_known) {
            *count += most_known.iter().filter(|&&most| most >= known).count();
        }
    }

    /// The writers who have given same-writer trials.
    pub fn writers(&self) -> usize {
        self.by_known[0].1
    }

    /// Adds the runs of one, two and more of a writer's pages, taken round in a circle.
    fn add_sets(&mut self, writers: [usize; 2], scores: &[f32]) {
        for (known, (halves, _)) in (1..=scores.len()).zip(&mut self.by_known) {
            let runs = if known == scores.len() { 1 } else { scores.len() };
            for start in 0..runs {
                let sum: f32 = scores.iter().cycle().skip(start).take(known).sum();
                halves.add(
                    writers.map(|writer| writer % 2),
                    sum / known as f32,
                    writers[0] == writers[1],
                );
            }
        }
    }

    /// The fits that the trials support: for one known page, for two, and so on.
    pub fn fits(&self, false_accept: f64) -> Vec<Fit> {
        let fit = |(known, (halves, writers)): (usize, &(Halves, usize))| {
            let (writers, trials) = (*writers, halves.all());
            let cllr = halves
                .cross_validated_ratios(writers)
                .filter(|_| writers >= FEWEST_WRITERS)?
                .cllr();
            let likelihood = Likelihood::fit(&trials, writers)?;
            let is_supported = false_accept * trials.counts().1 as f64 >= FEWEST_FALSE_ACCEPTS;
            let (highest, lowest) = (trials.levels().first()?.score, trials.levels().last()?.score);
            let step = (highest - lowest).max(1e-4) / KEPT_STEPS;
            Some(Fit {
                known,
                writers,
                likelihood,
                eer: trials.equal_error_rate(),
                cllr,
                operating_point: trials.at_false_accept(false_accept).filter(|_| is_supported),
                trials: trials.map(|score| (score / step).round() * step),
            })
        };
        (1..).zip(&self.by_known).map_while(fit).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    fn fits(population: &Population) -> Vec<Fit> {
        let (rows, mut experiment) = (population.rows(), Experiment::default());
        let chosen =
            choose_pages(&population.writers.iter().copied().map(Some).collect::<Vec<_>>());
        let vectors = chosen.iter().map(|pages| pages.iter().map(|&page| rows[page]).collect());
        experiment.add(&vectors.enumerate().collect::<Vec<_>>(), &Background::rough(&rows));
        experiment.fits(0.01)
    }

    #[test]
    fn the_threshold_and_the_error_rate_are_those_of_the_true_normals() {
        // Strangers score 0 ± 0.05 and one writer 0.15 ± 0.05, so the errors meet at 1.5 deviations.
        let fits = fits(&Population::new(59, &[3; 150], 400, 0.15));
        assert_eq!(fits.iter().map(|fit| fit.known).collect::<Vec<_>>(), [1, 2]);
        assert_eq!(fits[0].trials.counts(), (450 * 2, 450 * 447));
        assert!((fits[0].eer - 0.067).abs() < 0.015, "{}", fits[0].eer);
        assert!((fits[0].operating_point.unwrap().threshold - 2.326 * 0.05).abs() < 0.004);
        assert!(fits[1].cllr < 0.7 * fits[0].cllr);
    }

    #[test]
    fn few_writers_give_no_fit_or_no_threshold() {
        assert_eq!(fits(&Population::new(61, &[4; FEWEST_WRITERS - 1], 100, 0.5)), []);
        assert_eq!(
            fits(&Population::new(61, &[2; FEWEST_WRITERS], 100, 0.5))[0].operating_point,
            None
        );
    }
}
