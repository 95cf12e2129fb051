//! Calibrates the comparison of one questioned page with one or several known ones.
//!
//! The score is the mean of the questioned page's scores with the known pages. More known pages
//! make that mean vary less, for one writer and for two alike, so each count gets its own fit. A
//! case with more known pages than any fit takes the last one, which understates its evidence. Each
//! fit is validated by splitting the writers in two and testing each half's fit on the other half.

use ductus_numeric::spread;
use serde::{Deserialize, Serialize};

use crate::likelihood::{Likelihood, SplitTrials};
use crate::metrics::{RocPoint, Trials};
use crate::same_writing::SameWriting;
use crate::store::{self, StoreError};

/// The fewest writers with two or more pages that a calibration needs: two folds of four.
pub const FEWEST_WRITERS: usize = 8;
/// The most known pages that get a fit of their own.
const MOST_KNOWN: usize = 3;
/// Further pages of one writer add little, and would outweigh the other writers.
const MOST_PAGES_EACH: usize = 6;
/// Bounds the work, which grows with the square of the pages.
const MOST_PAGES: usize = 2400;
/// A threshold is given only if it rests on at least this many false accepts.
const FEWEST_FALSE_ACCEPTS: f64 = 5.0;
/// The trials are kept for plots, with their scores rounded to this many steps.
const KEPT_STEPS: f32 = 200.0;

/// The rows to calibrate on, writer by writer. Writers of several pages come first, and writers of
/// one page fill the room that is left.
pub fn choose_pages(writer_of: &[Option<u32>]) -> Vec<Vec<usize>> {
    let (several, single): (Vec<Vec<usize>>, Vec<Vec<usize>>) = crate::rows_by_writer(writer_of)
        .iter()
        .map(|rows| evenly_spread(rows, MOST_PAGES_EACH))
        .partition(|rows| rows.len() > 1);
    let mut room = MOST_PAGES;
    let mut chosen = Vec::new();
    for writers in [several, single] {
        let pages: usize = writers.iter().map(Vec::len).sum();
        let writers_that_fit = writers.len() * room / pages.max(1);
        chosen.extend(evenly_spread(&writers, writers_that_fit));
        room = room.saturating_sub(pages);
    }
    chosen
}

fn evenly_spread<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    spread(items.len(), most).map(|at| items[at].clone()).collect()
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

/// One writer's pages, as they are to be scored.
pub struct WriterPages {
    /// The writer's number. Even and odd numbers form the two halves of the validation.
    pub writer: usize,
    /// A vector for each page.
    pub vectors: Vec<Vec<f32>>,
}

/// Gathers trials, for each count of known pages.
#[derive(Default)]
pub struct Experiment {
    /// For one known page, for two, and so on.
    conditions: [Condition; MOST_KNOWN],
}

/// The trials with one count of known pages.
#[derive(Default)]
struct Condition {
    trials: SplitTrials,
    /// The writers that gave same-writer trials.
    writers: usize,
}

impl Experiment {
    /// Questions each page against sets of each writer's other pages. Two scans of the same
    /// writing are no trial.
    pub fn add(
        &mut self,
        writers: &[WriterPages],
        same_writing: &SameWriting,
    ) -> Result<(), StoreError> {
        let mut vectors = Vec::new();
        let mut writer_of = Vec::new();
        let mut rows_of = Vec::new();
        for WriterPages { writer, vectors: pages } in writers {
            rows_of.push((*writer, vectors.len()..vectors.len() + pages.len()));
            vectors.extend(pages);
            writer_of.resize(vectors.len(), *writer);
        }

        // For each writer, the most known pages in any of their same-writer trials.
        let mut most_known = vec![0; writers.len()];
        for block in store::blocks(vectors.len()) {
            for (&questioned, scores) in block.iter().zip(store::score_rows(&vectors, &block)?) {
                for ((writer, rows), most_known) in rows_of.iter().zip(&mut most_known) {
                    let known_scores: Vec<f32> = rows
                        .clone()
                        .filter(|&row| row != questioned)
                        .map(|row| scores[row])
                        .filter(|&score| !same_writing.decide_by_score(score))
                        .collect();
                    self.add_trials(writer_of[questioned], *writer, &known_scores);
                    if writer_of[questioned] == *writer {
                        *most_known = known_scores.len().max(*most_known);
                    }
                }
            }
        }
        for (known, condition) in (1..).zip(&mut self.conditions) {
            condition.writers += most_known.iter().filter(|&&most| most >= known).count();
        }
        Ok(())
    }

    /// The writers who have given same-writer trials.
    pub fn writers(&self) -> usize {
        self.conditions[0].writers
    }

    /// Adds the trials of one questioned page, given its `scores` with a known writer's pages.
    ///
    /// The known sets are the runs of consecutive pages, wrapping round at the end. So each page is
    /// used equally often, without trying every subset.
    fn add_trials(&mut self, questioned_writer: usize, known_writer: usize, scores: &[f32]) {
        let halves = [questioned_writer % 2, known_writer % 2];
        for (known, condition) in (1..=scores.len()).zip(&mut self.conditions) {
            let runs = if known == scores.len() { 1 } else { scores.len() };
            for start in 0..runs {
                let sum: f32 = scores.iter().cycle().skip(start).take(known).sum();
                condition.trials.add(halves, sum / known as f32, questioned_writer == known_writer);
            }
        }
    }

    /// The fits that the trials support: for one known page, for two, and so on.
    pub fn fits(&self, false_accept: f64) -> Vec<Fit> {
        let conditions = (1..).zip(&self.conditions);
        conditions.map_while(|(known, condition)| condition.fit(known, false_accept)).collect()
    }
}

impl Condition {
    fn fit(&self, known: usize, false_accept: f64) -> Option<Fit> {
        if self.writers < FEWEST_WRITERS {
            return None;
        }
        let cllr = self.trials.cross_validated_ratios(self.writers)?.cllr();
        let trials = self.trials.all();
        let (_, different) = trials.counts();
        let supports_threshold = false_accept * different as f64 >= FEWEST_FALSE_ACCEPTS;
        let highest = trials.levels().first()?.score;
        let lowest = trials.levels().last()?.score;
        let step = (highest - lowest).max(1e-4) / KEPT_STEPS;
        Some(Fit {
            known,
            writers: self.writers,
            likelihood: Likelihood::fit(&trials, self.writers)?,
            eer: trials.equal_error_rate(),
            cllr,
            operating_point: trials.at_false_accept(false_accept).filter(|_| supports_threshold),
            trials: trials.map(|score| (score / step).round() * step),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Population;

    fn fits(population: &Population) -> Vec<Fit> {
        let writer_of: Vec<_> = population.writers.iter().copied().map(Some).collect();
        let mut writers = Vec::new();
        for (writer, rows) in choose_pages(&writer_of).iter().enumerate() {
            let vectors = rows.iter().map(|&row| population.vectors[row].clone()).collect();
            writers.push(WriterPages { writer, vectors });
        }
        let mut experiment = Experiment::default();
        experiment.add(&writers, &SameWriting::estimate(&population.vectors).unwrap()).unwrap();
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

    #[test]
    fn a_copy_of_a_page_is_no_trial() {
        let mut population = Population::new(61, &[2; 10], 100, 0.5);
        population.vectors[1] = population.vectors[0].clone();
        let fit = &fits(&population)[0];
        assert_eq!(fit.writers, 9);
        assert_eq!(fit.trials.counts().0, 2 * 9);
    }
}
