//! A calibration: its file, and its summary. [`Archive::calibrate`] makes one.

use ductus_archive::Location;
use ductus_retrieval::calibrate::Fit;
use ductus_retrieval::variation::Variation;
use serde::{Deserialize, Serialize};

use crate::{AnswerError, Archive};

pub(crate) const FORMAT_VERSION: u64 = 1;
/// Where an archive keeps its calibration, unless the user says otherwise.
const DEFAULT_FILE: &str = "calibration.json";

/// The fits that turn one model's scores into likelihood ratios.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub(crate) format_version: u64,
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

/// How good a calibration is.
#[derive(Debug, Serialize)]
pub struct CalibrationSummary {
    /// The writers of the reference population.
    pub writers: usize,
    /// Their pages.
    pub pages: usize,
    /// The false-accept rate that the thresholds are for.
    pub false_accept: f64,
    /// The fit for the commonest case: one known page, of the archive.
    #[serde(flatten)]
    pub first: FitSummary,
    /// Every fit, that one included.
    pub fits: Vec<FitSummary>,
}

/// How good one fit is.
#[derive(Clone, Debug, Serialize)]
pub struct FitSummary {
    /// `archive's pages` or `new scans`.
    pub applies_to: &'static str,
    /// The count of known pages.
    pub known: usize,
    /// The equal error rate.
    pub eer: f64,
    /// The cross-validated cost of the ratios.
    pub cllr: f64,
    /// The least score to accept, if the trials are enough to show one.
    pub threshold: Option<f32>,
    /// The share of same-writer trials below that threshold.
    pub false_reject: Option<f64>,
    /// The least and the greatest ratio that is given, in log₁₀.
    pub log10_lr_bounds: [f64; 2],
}

impl Archive {
    /// The calibration in `file`, which must exist, or else the archive's own if it has one.
    pub fn calibration(&self, file: Option<&Location>) -> Result<Option<Calibration>, AnswerError> {
        let location = self.calibration_file(file);
        match location.read_if_present()? {
            Some(bytes) => match Calibration::from_bytes(&bytes) {
                Ok(calibration) => Ok(Some(calibration)),
                Err(cause) => Err(AnswerError::Calibration(location, cause)),
            },
            None if file.is_some() => Err(AnswerError::NoCalibration(location)),
            None => Ok(None),
        }
    }

    /// Saves a calibration in `file`, or else as the archive's own. Returns where it went.
    pub fn save_calibration(
        &self,
        calibration: &Calibration,
        file: Option<&Location>,
    ) -> Result<Location, AnswerError> {
        let location = self.calibration_file(file);
        location.write(&serde_json::to_vec(calibration).expect("a calibration is plain data"))?;
        Ok(location)
    }

    fn calibration_file(&self, chosen: Option<&Location>) -> Location {
        chosen.cloned().unwrap_or_else(|| self.location().join(DEFAULT_FILE))
    }
}

impl Calibration {
    /// The calibration, or what is wrong with the bytes.
    fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let calibration: Self = serde_json::from_slice(bytes).map_err(|cause| cause.to_string())?;
        if calibration.format_version != FORMAT_VERSION {
            return Err(format!("it has format {}", calibration.format_version));
        }
        if !are_usable(&calibration.own_pages) || !are_usable(&calibration.new_scans) {
            return Err("it is damaged".into());
        }
        Ok(calibration)
    }

    /// The error rates, thresholds and bounds of its fits.
    pub fn summary(&self) -> CalibrationSummary {
        let own_pages = self.own_pages.iter().map(|fit| FitSummary::new("archive's pages", fit));
        let new_scans = self.new_scans.iter().map(|fit| FitSummary::new("new scans", fit));
        let fits: Vec<FitSummary> = own_pages.chain(new_scans).collect();
        CalibrationSummary {
            writers: self.writers,
            pages: self.pages,
            false_accept: self.false_accept,
            first: fits[0].clone(),
            fits,
        }
    }
}

fn are_usable(fits: &[Fit]) -> bool {
    !fits.is_empty()
        && fits.iter().all(|fit| fit.trials.has_both_kinds() && fit.likelihood.bounds.is_sorted())
}

impl FitSummary {
    fn new(applies_to: &'static str, fit: &Fit) -> Self {
        Self {
            applies_to,
            known: fit.known,
            eer: fit.eer,
            cllr: fit.cllr,
            threshold: fit.operating_point.map(|point| point.threshold),
            false_reject: fit.operating_point.map(|point| 1.0 - point.true_accept),
            log10_lr_bounds: fit.likelihood.bounds,
        }
    }
}

impl CalibrationSummary {
    /// What the figures rest on and how to read them, in two lines.
    pub fn statement(&self) -> String {
        let Self { writers, pages, false_accept, .. } = self;
        let thresholds = match self.first.threshold {
            Some(_) => "The thresholds are",
            None => "They are too few to show a threshold",
        };
        format!(
            "From {pages} pages by {writers} writers. {thresholds} for a false-accept rate of \
             {false_accept}.\nCllr is measured on writers left out of the fit: 0 is perfect, and 1 \
             is no help."
        )
    }
}
