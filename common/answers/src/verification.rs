//! The outcome of [`Archive::verify`](crate::Archive::verify), and that outcome in words.

use std::fmt;

use ductus_retrieval::calibrate::Fit;
use serde::{Serialize, Serializer};

use crate::exhibit::{Exhibit, FEWEST_LETTERS};

/// What a calibration makes of a score.
#[derive(Debug, Serialize)]
pub struct Evidence {
    /// Whether the ratio is at the limit of what the reference writers can show.
    pub bounded: bool,
    /// The least score to accept at the calibration's false-accept rate, if its writers show one.
    pub threshold: Option<f32>,
    /// That rate.
    pub false_accept: f64,
    /// The fit that is nearest to this comparison.
    #[serde(skip)]
    pub fit: Fit,
}

/// The outcome of a comparison.
#[derive(Debug, Serialize)]
pub struct Verification {
    /// The `cosine`, less what the calibration found to vary within a hand, if there is a ratio.
    pub score: f32,
    /// The mean cosine of the questioned page with the known ones.
    pub cosine: f32,
    /// The likelihood ratio in log₁₀: above 0 for one writer, and below for two.
    pub log10_lr: Option<f64>,
    /// Why there is no ratio.
    pub reason: Option<Reason>,
    /// More about the ratio.
    #[serde(flatten)]
    pub evidence: Option<Evidence>,
    /// The questioned page.
    pub questioned: Exhibit,
    /// The known pages.
    pub known: Vec<Exhibit>,
}

/// The cases in which no ratio is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Declined {
    /// There is no calibration.
    #[error("the archive is not calibrated")]
    NotCalibrated,
    /// The calibration was made for the scores of another model.
    #[error("the calibration is for another model")]
    AnotherModel,
    /// Every known page shows the questioned writing.
    #[error("the known page is the questioned page itself")]
    SameWriting,
    /// One side has too little writing to go by.
    #[error(
        "too little {side} writing: about {letters} letters, where {FEWEST_LETTERS} are needed"
    )]
    TooLittleWriting {
        /// `questioned` or `known`.
        side: &'static str,
        /// Roughly how many letters it has.
        letters: u32,
    },
}

/// Why there is no ratio, and what to do about it. It is shown and serialised as one sentence.
#[derive(Clone, Debug)]
pub struct Reason {
    /// Why.
    pub cause: Declined,
    /// What to do, in plain words. A caller may put its own instructions here.
    pub remedy: Option<&'static str>,
}

impl From<Declined> for Reason {
    fn from(cause: Declined) -> Self {
        let remedy = match cause {
            Declined::NotCalibrated => Some("calibrate it on labelled pages"),
            Declined::AnotherModel => Some("calibrate again"),
            Declined::SameWriting | Declined::TooLittleWriting { .. } => None,
        };
        Self { cause, remedy }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.remedy {
            Some(remedy) => write!(out, "{}; {remedy}", self.cause),
            None => write!(out, "{}", self.cause),
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Verification {
    /// The result in words.
    pub fn statement(&self) -> String {
        let (Some(log10_lr), Some(evidence)) = (self.log10_lr, &self.evidence) else {
            let reason = self.reason.as_ref().map(Reason::to_string).unwrap_or_default();
            return format!("No likelihood ratio: {reason}.");
        };
        let times = times_in_words(log10_lr.abs(), evidence.bounded);
        let direction = if log10_lr >= 0.0 { "more" } else { "less" };
        format!(
            "This score is {times} times {direction} probable if the known writer wrote the \
             questioned page than if another writer of the reference population wrote it."
        )
    }
}

/// A ratio of 1 or more, to the two digits that a calibration supports. A bound is rounded down, so
/// that "at least" stays true.
fn times_in_words(log10_ratio: f64, is_bound: bool) -> String {
    let last_digit = 10f64.powf(log10_ratio.floor() - 1.0);
    let two_digits = 10f64.powf(log10_ratio) / last_digit;
    // A bound of exactly 20 may have come back from its logarithm as 19.999….
    let rounded = if is_bound { (two_digits + 1e-9).floor() } else { two_digits.round() };
    let times = last_digit * rounded;
    let decimals = usize::from(times < 10.0);
    let qualifier = if is_bound { "at least" } else { "about" };
    format!("{qualifier} {times:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_has_two_digits_and_a_bound_is_never_overstated() {
        assert_eq!(times_in_words(416.7f64.log10(), false), "about 420");
        assert_eq!(times_in_words(416.7f64.log10(), true), "at least 410");
        assert_eq!(times_in_words(20f64.log10(), true), "at least 20");
        assert_eq!(times_in_words(3.46f64.log10(), false), "about 3.5");
    }
}
