//! Damps what pages have in common, such as their script, text and pen.
//!
//! A sample of supervectors has principal directions uᵢ with scatter eᵢ. Each of the leading ones
//! is scaled by fᵢ = (e + λ) / (eᵢ + λ), where e is the scatter of the first that is left alone,
//! and the sample's mean is taken off. All that is orthogonal to those directions stays as it is:
//! that is where most of a hand lies.
//!
//! - **Other pages** hold none of the archive's hands, so all their directions are damped, hard.
//! - **The archive's own pages** hold the very hands that are sought. Only a few directions are
//!   damped, gently, and only as far as many hands share them (see `crowds`).
//! - **Known writers** show what varies within a hand. That is damped first, hard, and the gentle
//!   step follows.

mod crowds;
mod damping;
mod fingerprints;
mod spectrum;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ductus_numeric::dot;
use rayon::prelude::*;

use crowds::Crowds;
pub(crate) use damping::Damping;
pub use fingerprints::Membership;
pub(crate) use fingerprints::{FINGERPRINT, Fingerprints};
use spectrum::{Spectrum, Strength};

use crate::Whitening;

/// For the archive's own pages.
fn gentle(settings: Whitening) -> Strength {
    Strength { directions: settings.own_directions, ridge: 2.7 }
}

/// For other pages, and for differences within a hand.
fn hard(settings: Whitening) -> Strength {
    Strength { directions: settings.other_directions, ridge: 0.2 }
}

/// The map from x to Dx − offset.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PageWhitening {
    pub damping: Damping,
    pub offset: Vec<f32>,
    /// Whether the sample came from the archive itself.
    pub own_pages: bool,
    /// How many of the first directions are those in which known writers vary.
    pub within_hands: usize,
    pub sample: Fingerprints,
}

impl PageWhitening {
    /// Fits a row for each of `writers`. Returns `None` if a value is not finite.
    pub fn fit(
        settings: Whitening,
        mut rows: Vec<f32>,
        writers: &[Option<u32>],
        own_pages: bool,
    ) -> Option<Self> {
        let (dim, sample) = (rows.len() / writers.len(), Fingerprints::of(&rows, writers));
        let mut within_hands = Damping::default();
        let differences = differences_within_hands(&rows, writers);
        if !differences.is_empty() {
            let gram = ductus_linalg::gram(&differences, dim);
            let weights = vec![1.0; differences.len() / dim];
            within_hands =
                Damping::new(&Spectrum::of(&gram, &weights, hard(settings))?, &differences);
            // Labelled pages have now lost their differences, so the others make a truer sample.
            if 4 * writers.iter().filter(|writer| writer.is_none()).count() >= writers.len() {
                let unlabelled = rows.chunks(dim).zip(writers).filter(|(_, w)| w.is_none());
                rows = unlabelled.flat_map(|(row, _)| row).copied().collect();
            }
        }
        Some(Self { sample, ..Self::after(within_hands, settings, rows, dim, own_pages)? })
    }

    /// The whitening that these `rows` would have given, with the same known writers.
    pub fn refit(&self, settings: Whitening, rows: Vec<f32>) -> Option<Self> {
        let dim = self.offset.len();
        let (directions, factors) = self.damping.parts();
        let within_hands = Damping::from_parts(
            directions[..self.within_hands * dim].to_vec(),
            factors[..self.within_hands].to_vec(),
        );
        Self::after(within_hands, settings, rows, dim, self.own_pages)
    }

    /// Follows the `damping` of what varies within hands by that of what the `rows` share.
    fn after(
        mut damping: Damping,
        settings: Whitening,
        mut rows: Vec<f32>,
        dim: usize,
        own_pages: bool,
    ) -> Option<Self> {
        let within_hands = damping.parts().1.len();
        rows.par_chunks_mut(dim).for_each(|row| damping.apply(row));
        let gram = ductus_linalg::gram(&rows, dim);
        let crowds = Crowds::of(&gram, rows.len() / dim)?;
        let weights = crowds.weights();
        let strength =
            if own_pages || within_hands > 0 { gentle(settings) } else { hard(settings) };
        let mut spectrum = Spectrum::of(&gram, &weights, strength)?;
        if own_pages {
            crowds.spare_hands(&mut spectrum);
        }
        let last = Damping::new(&spectrum, &rows);
        let mut offset = ductus_linalg::product(&spectrum.mean, &rows, weights.len());
        last.apply(&mut offset);
        damping.append(last);
        Some(Self { damping, offset, own_pages, within_hands, sample: Fingerprints::default() })
    }

    pub fn apply(&self, vector: &mut [f32]) {
        self.damping.apply(vector);
        vector.iter_mut().zip(&self.offset).for_each(|(x, offset)| *x -= offset);
    }

    /// The vector x of unit length that `apply` turns into a multiple of `whitened`.
    pub fn invert(&self, whitened: &[f32]) -> Vec<f32> {
        let (mut along, mut mean) = (whitened.to_vec(), self.offset.clone());
        self.damping.undo(&mut along);
        self.damping.undo(&mut mean);
        // The positive root of ‖mean + s · along‖² = 1. The mean lies inside the unit sphere.
        let (a, b, c) = (dot(&along, &along), dot(&along, &mean), dot(&mean, &mean) - 1.0);
        let s = if a > 0.0 { ((b * b - a * c).max(0.0).sqrt() - b) / a } else { 0.0 };
        mean.iter().zip(&along).map(|(mean, along)| mean + s * along).collect()
    }
}

/// Helmert's contrasts of each writer's n pages: n − 1 rows with the scatter of the pages around
/// their own mean.
fn differences_within_hands(rows: &[f32], writers: &[Option<u32>]) -> Vec<f32> {
    let dim = rows.len() / writers.len();
    let mut means: BTreeMap<u32, (f32, Vec<f32>)> = BTreeMap::new();
    let mut differences = Vec::new();
    for (row, writer) in rows.chunks(dim).zip(writers) {
        let Some(writer) = writer else { continue };
        let (count, mean) = means.entry(*writer).or_insert_with(|| (0.0, vec![0.0; dim]));
        if *count > 0.0 {
            let scale = (*count / (*count + 1.0)).sqrt();
            differences.extend(row.iter().zip(&*mean).map(|(x, mean)| scale * (x - mean)));
        }
        *count += 1.0;
        mean.iter_mut().zip(row).for_each(|(mean, x)| *mean += (x - *mean) / *count);
    }
    differences
}
