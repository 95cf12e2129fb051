//! What does a score mean in this archive?
//!
//! The labels teach two things: how one writer's pages vary, which the score then discounts, and
//! how the discounted scores are spread. A writer's scores would be flattered by a variation learnt
//! from that writer. So the writers are split into folds, and each fold is scored with the variation
//! of the others.
//!
//! The page-level whitening was fitted on the archive's own pages, and so removes more from them
//! than from a scan that it has not seen. Two strangers' new scans therefore score higher than two
//! strangers' pages of the archive, and a fit on the latter would overstate the evidence. A second
//! fit is made for new scans, from writers who were held out while the whitening was fitted again.

use std::collections::HashSet;

use ductus_labels::Labels;
use ductus_model::{Membership, Model};
use ductus_numeric::spread;
use ductus_retrieval::VectorStore;
use ductus_retrieval::calibrate::{self, Experiment, FEWEST_WRITERS, Fit, WriterPages};
use ductus_retrieval::same_writing::SameWriting;
use ductus_retrieval::store::Vector;
use ductus_retrieval::variation::Variation;
use rayon::prelude::*;

use crate::calibration::FORMAT_VERSION;
use crate::{AnswerError, Archive, Calibration};

/// Three quarters of the writers remain when a fold is left out, so little is lost by it.
const MOST_FOLDS: usize = 4;
/// Writers join a fold in runs of four, which gives both halves of the validation a pair of them.
const WRITERS_PER_RUN: usize = 4;
/// Two fits are compared by the score that this share of their different-writer trials reaches. It
/// is the high scores of strangers that mislead.
const HIGH_STRANGER_SHARE: f64 = 0.05;

/// A writer of the reference population.
struct Reference<'a> {
    /// The writer's number in the labels.
    label: Option<u32>,
    vectors: Vec<Vector<'a>>,
}

impl Archive {
    /// Calibrates on the labelled pages, with thresholds for the rate `false_accept`.
    pub fn calibrate(
        &self,
        labels: &Labels,
        false_accept: f64,
    ) -> Result<Calibration, AnswerError> {
        let model = self.model()?;
        let writers = self.reference_writers(model, labels)?;
        let same_writing = SameWriting::estimate(&self.store)?;

        let everyone: Vec<usize> = (0..writers.len()).collect();
        let folds = MOST_FOLDS.min(count_with_several_pages(&writers) / WRITERS_PER_RUN);
        let mut as_own_pages = Experiment::default();
        let mut as_new_scans = Experiment::default();
        for fold in 0..folds {
            let (tested, others): (Vec<usize>, Vec<usize>) =
                everyone.iter().partition(|&writer| writer / WRITERS_PER_RUN % folds == fold);
            let variation = fit_variation(&writers, &others);
            let pages = transformed(&writers, &tested, |vector| variation.damp(vector));
            as_own_pages.add(&pages, &same_writing)?;
            drop(pages);
            if model.whitened_own_pages() {
                let left_out = tested.iter().map(|&writer| writers[writer].label).collect();
                let refitted = self.model_without(model, labels, &left_out)?;
                let pages = transformed(&writers, &tested, |vector| {
                    variation.damp(&refitted.whiten(model.unwhiten(vector)))
                });
                as_new_scans.add(&pages, &same_writing)?;
            }
        }

        let own_pages = as_own_pages.fits(false_accept);
        if own_pages.is_empty() {
            return Err(AnswerError::TooFewWriters(as_own_pages.writers()));
        }
        // A model that was brought from another archive has seen none of these pages. Its strangers
        // then score no lower than the held-out ones, and its own fit is the right one for all.
        let mut new_scans = as_new_scans.fits(false_accept);
        if high_stranger_score(&new_scans) <= high_stranger_score(&own_pages) {
            new_scans = own_pages.clone();
        }
        Ok(Calibration {
            format_version: FORMAT_VERSION,
            ductus: env!("CARGO_PKG_VERSION").into(),
            model_hash: self.manifest().model_hash.clone(),
            archive: self.location().to_string(),
            writers: writers.len(),
            pages: writers.iter().map(|writer| writer.vectors.len()).sum(),
            false_accept,
            variation: fit_variation(&writers, &everyone),
            own_pages,
            new_scans,
        })
    }

    /// The writers to calibrate on. Those whose labels the model learnt from are left out, since
    /// they score better than anyone new would.
    fn reference_writers(
        &self,
        model: &Model,
        labels: &Labels,
    ) -> Result<Vec<Reference<'_>>, AnswerError> {
        let chosen = calibrate::choose_pages(&labels.of_page);
        let used: HashSet<usize> = chosen.iter().flatten().copied().collect();
        self.store.check(|row| used.contains(&row))?;
        let mut writers = Vec::with_capacity(chosen.len());
        for rows in &chosen {
            let vectors = self.store.fetch(rows)?;
            writers.push(Reference { label: labels.of_page[rows[0]], vectors });
        }
        if model.learnt_from_labels() {
            writers = writers.into_par_iter().filter(|writer| !writer.was_learnt(model)).collect();
        }

        let learnt = chosen.len() - writers.len();
        let with_several = count_with_several_pages(&writers);
        if with_several < FEWEST_WRITERS {
            return Err(match learnt {
                0 => AnswerError::TooFewWriters(with_several),
                _ => AnswerError::LearntWriters(learnt),
            });
        }
        if learnt > 0 {
            tracing::warn!(
                "{learnt} writers are left out: the job that made the archive was given their \
                 labels, and taught them to the model"
            );
        }
        Ok(writers)
    }

    /// The model as it would be had the archive no page by the writers that are `left_out`.
    fn model_without(
        &self,
        model: &Model,
        labels: &Labels,
        left_out: &HashSet<Option<u32>>,
    ) -> Result<Model, AnswerError> {
        let kept: Vec<usize> = (0..labels.of_page.len())
            .filter(|&row| !left_out.contains(&labels.of_page[row]))
            .collect();
        let sample = spread(kept.len(), model.recipe().training.whitening_pages);
        let vectors = self.store.fetch(&sample.map(|at| kept[at]).collect::<Vec<_>>())?;
        let mut supervectors = vec![0.0; vectors.len() * model.dimensions()];
        supervectors
            .par_chunks_mut(model.dimensions())
            .zip(&vectors)
            .for_each(|(supervector, vector)| supervector.copy_from_slice(&model.unwhiten(vector)));
        Ok(model.refitted(supervectors)?)
    }
}

impl Reference<'_> {
    fn was_learnt(&self, model: &Model) -> bool {
        self.vectors.iter().any(|vector| model.membership(vector) == Membership::Labelled)
    }
}

fn count_with_several_pages(writers: &[Reference]) -> usize {
    writers.iter().filter(|writer| writer.vectors.len() > 1).count()
}

/// The within-writer variation of the `chosen` writers.
fn fit_variation(writers: &[Reference], chosen: &[usize]) -> Variation {
    let pages: Vec<&[Vector]> = chosen.iter().map(|&writer| &writers[writer].vectors[..]).collect();
    Variation::fit(&pages)
}

/// The `chosen` writers' pages, with each vector transformed.
fn transformed(
    writers: &[Reference],
    chosen: &[usize],
    transform: impl Fn(&[f32]) -> Vec<f32> + Sync,
) -> Vec<WriterPages> {
    let pages = chosen.par_iter().map(|&writer| {
        let vectors = writers[writer].vectors.iter().map(|vector| transform(vector)).collect();
        WriterPages { writer, vectors }
    });
    pages.collect()
}

fn high_stranger_score(fits: &[Fit]) -> Option<f32> {
    Some(fits.first()?.trials.at_false_accept(HIGH_STRANGER_SHARE)?.threshold)
}
