//! Damps what pages have in common, such as their script, text and pen.
//!
//! A sample of supervectors has principal directions uᵢ with scatter eᵢ. Each of the leading ones
//! is scaled by fᵢ = (e + λ) / (eᵢ + λ), where e is the scatter of the first that is left alone,
//! and the sample's mean is taken off. All that is orthogonal to those directions stays as it is:
//! that is where most of a hand lies.
//!
//! - **Other pages** hold none of the archive's hands, so all their directions are damped, hard.
//! - **The archive's own pages** hold the very hands that are sought. Only a few directions are
//!   damped, gently, and only as far as many hands share them (see `neighbours`).
//! - **Known writers** show what varies within a hand. That is damped first, hard, and the gentle
//!   step follows.
//! - **The prior's** directions come before all these. Where it has the share 1 − α, its factors are
//!   raised to the power 1 − α, the sample's to the power α, and only α of the mean is taken off.

mod damping;
mod fingerprints;
mod neighbours;
mod spectrum;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ductus_numeric::dot;
use rayon::prelude::*;

pub(crate) use damping::Damping;
pub use fingerprints::Membership;
pub(crate) use fingerprints::{FINGERPRINT, Fingerprints};
use neighbours::NeighbourCounts;
use spectrum::{Spectrum, Strength};

use crate::Whitening;

/// For the archive's own pages. The large ridge spares a direction that only a few pages share: at
/// 1.5, `icdar2013-train` loses 0.2 points of mAP.
fn gentle(settings: Whitening) -> Strength {
    Strength { directions: settings.own_directions, ridge: 2.7 }
}

/// For other pages, and for differences within a hand, where no direction is a hand that is sought.
fn hard(settings: Whitening) -> Strength {
    Strength { directions: settings.other_directions, ridge: 0.2 }
}

/// What the built-in model brings.
pub(crate) struct Prior {
    /// Its damping, already softened to its share.
    pub damping: Damping,
    /// α.
    pub own_share: f32,
}

/// The map from x to Dx − offset.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PageWhitening {
    pub damping: Damping,
    pub offset: Vec<f32>,
    /// Whether the sample came from the archive itself.
    pub own_pages: bool,
    /// How many of the first directions are the prior's.
    pub from_prior: usize,
    /// How many of the next are those in which known writers vary.
    pub within_hands: usize,
    pub sample: Fingerprints,
}

impl PageWhitening {
    /// Fits a row for each of `writers`. Returns `None` if a value is not finite.
    pub fn fit(
        settings: Whitening,
        prior: Prior,
        mut rows: Vec<f32>,
        writers: &[Option<u32>],
        own_pages: bool,
    ) -> Option<Self> {
        let dim = rows.len() / writers.len();
        let mut whitening = Self {
            from_prior: prior.damping.len(),
            damping: prior.damping,
            offset: vec![0.0; dim],
            own_pages,
            within_hands: 0,
            sample: Fingerprints::of(&rows, writers),
        };
        let mut differences = differences_within_hands(&rows, writers);
        if !differences.is_empty() {
            differences.par_chunks_mut(dim).for_each(|row| whitening.damping.apply(row));
            let gram = ductus_linalg::gram(&differences, dim);
            let weights = vec![1.0; differences.len() / dim];
            let spectrum = Spectrum::of(&gram, &weights, hard(settings))?;
            whitening.within_hands = spectrum.factors.len();
            whitening.damping.append(Damping::new(&spectrum, &differences));
            // Labelled pages have now lost their differences, so the others make a truer sample,
            // if they are at least a quarter of all.
            if 4 * writers.iter().filter(|writer| writer.is_none()).count() >= writers.len() {
                let unlabelled = rows.chunks(dim).zip(writers).filter(|(_, w)| w.is_none());
                rows = unlabelled.flat_map(|(row, _)| row).copied().collect();
            }
        }
        whitening.damp_what_is_shared(settings, prior.own_share, rows)
    }

    /// The whitening that these `rows` would have given, with the same prior and known writers.
    pub fn refit(&self, settings: Whitening, own_share: f32, rows: Vec<f32>) -> Option<Self> {
        let unfinished = Self {
            damping: self.damping.first(self.from_prior + self.within_hands),
            offset: vec![0.0; self.offset.len()],
            sample: Fingerprints::default(),
            ..*self
        };
        unfinished.damp_what_is_shared(settings, own_share, rows)
    }

    /// The last step: damps the principal directions of the `rows`, and takes off their mean.
    fn damp_what_is_shared(
        mut self,
        settings: Whitening,
        own_share: f32,
        mut rows: Vec<f32>,
    ) -> Option<Self> {
        let dim = self.offset.len();
        rows.par_chunks_mut(dim).for_each(|row| self.damping.apply(row));
        let gram = ductus_linalg::gram(&rows, dim);
        let neighbours = NeighbourCounts::of(&gram, rows.len() / dim)?;
        let weights = neighbours.weights();
        let is_gentle = self.own_pages || self.within_hands > 0;
        let strength = if is_gentle { gentle(settings) } else { hard(settings) };
        let mut spectrum = Spectrum::of(&gram, &weights, strength)?;
        if self.own_pages {
            neighbours.spare_hands(&mut spectrum);
        }
        let mut last = Damping::new(&spectrum, &rows);
        if own_share < 1.0 {
            last = last.softened(own_share);
        }
        self.offset = ductus_linalg::product(&spectrum.mean, &rows, weights.len());
        self.offset.iter_mut().for_each(|mean| *mean *= own_share);
        last.apply(&mut self.offset);
        self.damping.append(last);
        Some(self)
    }

    pub fn apply(&self, vector: &mut [f32]) {
        self.damping.apply(vector);
        vector.iter_mut().zip(&self.offset).for_each(|(x, offset)| *x -= offset);
    }

    /// The vector x of unit length that `apply` turns into a multiple of `whitened`.
    pub fn invert(&self, whitened: &[f32]) -> Vec<f32> {
        let mut along = whitened.to_vec();
        let mut mean = self.offset.clone();
        self.damping.undo(&mut along);
        self.damping.undo(&mut mean);
        // The positive root of ‖mean + s · along‖² = 1. The mean lies inside the unit sphere.
        let a = dot(&along, &along);
        let b = dot(&along, &mean);
        let c = dot(&mean, &mean) - 1.0;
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
