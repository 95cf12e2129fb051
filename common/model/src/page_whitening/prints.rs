//! Recognises the pages that a whitening was fitted on.
//!
//! They score differently from pages that it has never seen, which matters to a likelihood ratio.
//! A page is known by a few evenly spaced values of its supervector, so any lossless copy is.

use ductus_numeric::spread;

/// The values in a print.
pub(crate) const PRINT: usize = 32;
/// The squared distance within which two prints are of one page, as a share of the squared
/// distance from the mean print. Rounding stays far below it, and one hand's pages far above.
const TOLERANCE: f32 = 0.01;

/// What a model's page-level whitening has had to do with a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acquaintance {
    /// Nothing.
    New,
    /// It was fitted on the page.
    Seen,
    /// It was also told the page's writer.
    Taught,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Prints {
    pub prints: Vec<[f32; PRINT]>,
    /// For each, 1 if its writer was known.
    pub taught: Vec<u8>,
}

impl Prints {
    /// Of a row for each of `writers`.
    pub fn of(rows: &[f32], writers: &[Option<u32>]) -> Self {
        Self {
            prints: rows.chunks(rows.len() / writers.len()).map(print).collect(),
            taught: writers.iter().map(|writer| writer.is_some().into()).collect(),
        }
    }

    pub fn recognise(&self, supervector: &[f32]) -> Acquaintance {
        let (ours, count) = (print(supervector), self.prints.len() as f32);
        let mean = std::array::from_fn(|at| self.prints.iter().map(|p| p[at] / count).sum());
        let distance = |other: &[f32; PRINT]| -> f32 {
            ours.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum()
        };
        let limit = TOLERANCE * distance(&mean);
        let matches = self.prints.iter().zip(&self.taught).filter(|(p, _)| distance(p) < limit);
        match matches.map(|(_, taught)| taught).max() {
            None => Acquaintance::New,
            Some(0) => Acquaintance::Seen,
            Some(_) => Acquaintance::Taught,
        }
    }
}

fn print(supervector: &[f32]) -> [f32; PRINT] {
    let mut values = spread(supervector.len(), PRINT).map(|at| supervector[at]);
    std::array::from_fn(|_| values.next().unwrap_or(0.0))
}
