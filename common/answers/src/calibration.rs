//! What does a score mean in this archive?
//!
//! The labels teach two things: how one writer's pages vary, which the score then discounts, and
//! how scores are spread. The second is measured fold by fold, on writers left out of the first.
//!
//! The page-level whitening was fitted on the archive's own pages, and so removes more from them
//! than from a scan that it has not seen. Two strangers' new scans therefore score higher than two
//! strangers' pages of the archive, and a fit on the latter would overstate the evidence. A second
//! fit is made for new scans, from writers who were held out while the whitening was fitted again.

use std::collections::HashSet;

use ductus_archive::Location;
use ductus_labels::Labels;
use ductus_model::{Membership, Model};
use ductus_numeric::spread;
use ductus_retrieval::background::Background;
use ductus_retrieval::calibrate::{self, Experiment, Fit};
use ductus_retrieval::slices;
use ductus_retrieval::variation::Variation;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{AnswerError, Collection};

const FORMAT_VERSION: u64 = 1;
/// Three quarters of the writers remain when a fold is left out, so little is lost by it.
const MOST_FOLDS: usize = 4;
/// Writers go into folds in fours, which gives both halves of the validation a pair of them.
const DEALT: usize = 4;

/// The fits that turn one model's scores into likelihood ratios.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    format_version: u64,
    /// The release that made it.
    pub ductus: String,
    /// The model whose scores it is for.
    pub model_hash: String,
    /// The archive whose labelled pages are the reference population.
    pub archive: String,
    /// The writers of that population.
    pub writers: usize,
    /// Their pages.
    pub pages: usize,
    /// The false-accept rate that the fits' thresholds are for.
    pub false_accept: f64,
    /// What the score discounts.
    pub variation: Variation,
    /// For pages of the archive: a fit for one known page, for two, and so on.
    pub own_pages: Vec<Fit>,
    /// The same for scans that the model has not seen.
    pub new_scans: Vec<Fit>,
}

impl Calibration {
    /// Where an archive keeps its calibration, unless the user says otherwise.
    pub fn default_file(archive: &Location) -> Location {
        archive.join("calibration.json")
    }

    /// Reads a calibration, if there is such a file.
    pub fn read(file: &Location) -> Result<Option<Self>, AnswerError> {
        let Some(bytes) = file.read_if_present()? else { return Ok(None) };
        let unusable = |cause: String| AnswerError::Calibration(file.clone(), cause);
        let calibration: Self =
            serde_json::from_slice(&bytes).map_err(|cause| unusable(cause.to_string()))?;
        let is_sound = |fits: &[Fit]| {
            !fits.is_empty()
                && fits
                    .iter()
                    .all(|fit| fit.trials.has_both_kinds() && fit.likelihood.bounds.is_sorted())
        };
        if calibration.format_version != FORMAT_VERSION {
            Err(unusable(format!("it has format {}", calibration.format_version)))
        } else if !is_sound(&calibration.own_pages) || !is_sound(&calibration.new_scans) {
            Err(unusable("it is damaged".into()))
        } else {
            Ok(Some(calibration))
        }
    }

    /// Writes it, replacing the file at once.
    pub fn write(&self, file: &Location) -> Result<(), AnswerError> {
        Ok(file.write(&serde_json::to_vec(self).expect("a calibration is plain data"))?)
    }
}

impl Collection {
    /// Calibrates on the labelled pages, with thresholds for the rate `false_accept`.
    pub fn calibrate(
        &self,
        labels: &Labels,
        false_accept: f64,
    ) -> Result<Calibration, AnswerError> {
        let rows = self.rows();
        let (model, background) = (self.model()?, Background::rough(&rows));
        let mut chosen = calibrate::choose_pages(&labels.of_page);
        let used: HashSet<usize> = chosen.iter().flatten().copied().collect();
        self.check(|page| used.contains(&page))?;
        let labelled = chosen.len();
        if model.learnt_from_labels() {
            let is_taught = |&page: &usize| model.membership(rows[page]) == Membership::Labelled;
            chosen = chosen.into_par_iter().filter(|pages| !pages.iter().any(is_taught)).collect();
        }
        let taught = labelled - chosen.len();
        let several = chosen.iter().filter(|pages| pages.len() > 1).count();
        if several < calibrate::FEWEST_WRITERS {
            return Err(match taught {
                0 => AnswerError::TooFewWriters(several),
                _ => AnswerError::TaughtWriters(taught),
            });
        } else if taught > 0 {
            tracing::warn!(
                "{taught} writers are left out: `ductus run --labels` taught them to the model"
            );
        }
        let stored: Vec<Vec<&[f32]>> =
            chosen.iter().map(|pages| pages.iter().map(|&page| rows[page]).collect()).collect();
        let variation_of = |writers: &[usize]| {
            Variation::fit(
                &writers.iter().map(|&writer| stored[writer].as_slice()).collect::<Vec<_>>(),
            )
        };

        let everyone: Vec<usize> = (0..chosen.len()).collect();
        let folds = MOST_FOLDS.min(several / DEALT);
        let (mut own, mut new) = (Experiment::default(), Experiment::default());
        for fold in 0..folds {
            let (members, others): (Vec<usize>, Vec<usize>) =
                everyone.iter().partition(|&writer| writer / DEALT % folds == fold);
            let variation = variation_of(&others);
            let try_out = |experiment: &mut Experiment,
                           change: &(dyn Fn(&[f32]) -> Vec<f32> + Sync)| {
                let damped = |&writer: &usize| {
                    stored[writer].iter().map(|row| variation.damp(&change(row))).collect()
                };
                let vectors: Vec<Vec<Vec<f32>>> = members.par_iter().map(damped).collect();
                let writers =
                    members.iter().copied().zip(vectors.iter().map(|pages| slices(pages)));
                experiment.add(&writers.collect::<Vec<_>>(), &background);
            };
            try_out(&mut own, &<[f32]>::to_vec);
            if model.whitened_own_pages() {
                let left_out =
                    members.iter().map(|&writer| labels.of_page[chosen[writer][0]]).collect();
                let refitted = without(model, &rows, labels, &left_out)?;
                try_out(&mut new, &|row| refitted.whiten(model.unwhiten(row)));
            }
        }

        let (own_pages, held_out) = (own.fits(false_accept), new.fits(false_accept));
        if own_pages.is_empty() {
            return Err(AnswerError::TooFewWriters(own.writers()));
        }
        // A model that was brought from another archive has seen none of these pages. Its strangers
        // then score no lower than the held-out ones, and its own fit is the right one for all.
        let high_stranger =
            |fits: &[Fit]| Some(fits.first()?.trials.at_false_accept(0.05)?.threshold);
        let new_scans = if high_stranger(&held_out) > high_stranger(&own_pages) {
            held_out
        } else {
            own_pages.clone()
        };
        Ok(Calibration {
            format_version: FORMAT_VERSION,
            ductus: env!("CARGO_PKG_VERSION").into(),
            model_hash: self.archive.manifest().model_hash.clone(),
            archive: self.archive.location().to_string(),
            writers: chosen.len(),
            pages: chosen.iter().map(Vec::len).sum(),
            false_accept,
            variation: variation_of(&everyone),
            own_pages,
            new_scans,
        })
    }
}

/// The model as it would be had the archive no page by the writers that are `left_out`.
fn without(
    model: &Model,
    rows: &[&[f32]],
    labels: &Labels,
    left_out: &HashSet<Option<u32>>,
) -> Result<Model, AnswerError> {
    let kept: Vec<usize> =
        (0..rows.len()).filter(|&page| !left_out.contains(&labels.of_page[page])).collect();
    let sample: Vec<usize> = spread(kept.len(), model.recipe().training.whitening_pages).collect();
    let mut supervectors = vec![0.0; sample.len() * model.dimensions()];
    let slots = supervectors.par_chunks_mut(model.dimensions()).zip(&sample);
    slots.for_each(|(slot, &at)| slot.copy_from_slice(&model.unwhiten(rows[kept[at]])));
    Ok(model.refitted(supervectors)?)
}
