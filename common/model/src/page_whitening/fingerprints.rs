//! Recognises the pages that a whitening was fitted on.
//!
//! They score differently from pages that it has never seen, which matters to a likelihood ratio.
//! A page is known by a few evenly spaced values of its supervector, so any lossless copy is.

use ductus_numeric::spread;

/// The values in a fingerprint.
pub(crate) const FINGERPRINT: usize = 32;
/// The squared distance within which two fingerprints are of one page, as a share of the squared
/// distance from the mean fingerprint. Rounding stays far below it, and one hand's pages far above.
const TOLERANCE: f32 = 0.01;

/// Whether a page was in the sample that a model's page-level whitening was fitted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    /// It was not.
    Outside,
    /// It was, and its writer was not known.
    Unlabelled,
    /// It was, and its writer was known.
    Labelled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Fingerprints {
    pub fingerprints: Vec<[f32; FINGERPRINT]>,
    /// For each, 1 if its writer was known.
    pub labelled: Vec<u8>,
}

impl Fingerprints {
    /// Of a row for each of `writers`.
    pub fn of(rows: &[f32], writers: &[Option<u32>]) -> Self {
        Self {
            fingerprints: rows.chunks(rows.len() / writers.len()).map(fingerprint).collect(),
            labelled: writers.iter().map(|writer| writer.is_some().into()).collect(),
        }
    }

    pub fn recognise(&self, supervector: &[f32]) -> Membership {
        let ours = fingerprint(supervector);
        let count = self.fingerprints.len() as f32;
        let mean = std::array::from_fn(|at| self.fingerprints.iter().map(|p| p[at] / count).sum());
        let distance = |other: &[f32; FINGERPRINT]| -> f32 {
            ours.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum()
        };
        let limit = TOLERANCE * distance(&mean);
        let matches =
            self.fingerprints.iter().zip(&self.labelled).filter(|(p, _)| distance(p) < limit);
        match matches.map(|(_, labelled)| labelled).max() {
            None => Membership::Outside,
            Some(0) => Membership::Unlabelled,
            Some(_) => Membership::Labelled,
        }
    }
}

fn fingerprint(supervector: &[f32]) -> [f32; FINGERPRINT] {
    let mut values = spread(supervector.len(), FINGERPRINT).map(|at| supervector[at]);
    std::array::from_fn(|_| values.next().unwrap_or(0.0))
}
