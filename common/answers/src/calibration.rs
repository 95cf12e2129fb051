//! What does a score mean in this archive?
//!
//! The page-level whitening was fitted on the archive's own pages, and so removes more from them
//! than from a scan that it has not seen. Two strangers' new scans therefore score higher than two
//! strangers' pages of the archive, and a fit on the latter would overstate the evidence. A second
//! fit is made for new scans, from writers who were held out while the whitening was fitted again.

use ductus_archive::Location;
use ductus_model::Model;
use ductus_retrieval::background::Background;
use ductus_retrieval::calibrate::{self, Experiment, Fit};
use ductus_retrieval::labels::Labels;
use ductus_retrieval::{slices, spread};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{AnswerError, Collection};

const FORMAT_VERSION: u64 = 1;
/// At most one page in this many is held out at a time, so the whitening stays nearly as good.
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
        let rows = self.checked_rows()?;
        let background = Background::rough(&rows);
        let writers = calibrate::choose_pages(&labels.of_page);

        let mut experiment = Experiment::default();
        let stored = writers.iter().map(|pages| pages.iter().map(|&page| rows[page]).collect());
        experiment.add(&stored.enumerate().collect::<Vec<_>>(), &background);
        let own_pages = experiment.fits(false_accept);
        if own_pages.is_empty() {
            return Err(AnswerError::TooFewWriters(experiment.writers()));
        }

        let model = self.model()?;
        let held_out = match model.whitened_own_pages() {
            true => hold_out(model, &rows, labels, &writers, &background)?.fits(false_accept),
            false => Vec::new(),
        };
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
            writers: writers.len(),
            pages: writers.iter().map(Vec::len).sum(),
            false_accept,
            own_pages,
            new_scans,
        })
    }
}

/// The trials among the chosen `writers`' pages, each fold's under a whitening fitted without it.
fn hold_out(
    model: &Model,
    rows: &[&[f32]],
    labels: &Labels,
    writers: &[Vec<usize>],
    background: &Background,
) -> Result<Experiment, AnswerError> {
    let labelled = labels.labelled().count();
    let folds = (MOST_FOLDS * labelled).div_ceil(rows.len()).min(writers.len() / DEALT);
    let mut experiment = Experiment::default();
    for fold in 0..folds {
        let members: Vec<usize> =
            (0..writers.len()).filter(|writer| writer / DEALT % folds == fold).collect();
        let mut is_held_out = vec![false; labels.writers.len()];
        members
            .iter()
            .filter_map(|&writer| labels.of_page[writers[writer][0]])
            .for_each(|label| is_held_out[label as usize] = true);
        let others: Vec<usize> = (0..rows.len())
            .filter(|&page| labels.of_page[page].is_none_or(|label| !is_held_out[label as usize]))
            .collect();
        let sample: Vec<usize> = spread(others.len(), model.recipe().training.whitening_pages)
            .map(|at| others[at])
            .collect();

        let supervectors: Vec<Vec<f32>> =
            sample.par_iter().map(|&page| model.unfinish(rows[page])).collect();
        let refitted = model.with_page_whitening(
            supervectors.into_iter().flatten().collect(),
            &vec![None; sample.len()],
            true,
        )?;
        let as_new = |&writer: &usize| {
            writers[writer]
                .iter()
                .map(|&page| refitted.finish(model.unfinish(rows[page])))
                .collect()
        };
        let vectors: Vec<Vec<Vec<f32>>> = members.par_iter().map(as_new).collect();
        experiment.add(
            &members.into_iter().zip(vectors.iter().map(|pages| slices(pages))).collect::<Vec<_>>(),
            background,
        );
    }
    Ok(experiment)
}
