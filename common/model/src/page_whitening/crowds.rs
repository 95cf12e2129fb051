//! Keeps a prolific hand from being whitened away.
//!
//! To a principal component analysis, a hand that wrote half the sample looks like a script that
//! half the writers use. The difference is in the neighbours: a page of that hand has very many
//! that are nearly as alike as its best match, while in a shared script a few stand out. So page i
//! is given a crowd nᵢ = 1 + Σⱼ (sᵢⱼ / max sᵢ)³ over its positive cosines, and the weight
//! min(1, (4.5 / nᵢ)²). The square makes up for n being well below the true number of a hand's pages.
//! Pages that share a text also form a crowd until that is damped, so the crowds are counted after
//! a trial whitening, in which each crowd weighs as much as one page.
//!
//! Weights are not enough where there are few hands, because every direction then belongs to one
//! or two of them. If page i gives the share pᵢ of a direction's scatter, the direction rests on
//! m = 1 / Σ nᵢpᵢ² crowds: exactly m, if m crowds give equal shares. Its factor f becomes f^g,
//! with g = m⁴ / (m⁴ + 11⁴).

use super::spectrum::{self, Spectrum, Strength};

/// A crowd up to this size has its full weight.
const SMALL_CROWD: f32 = 4.5;
/// A direction that rests on this many crowds gets half its damping.
const FEW_CROWDS: f32 = 11.0;
const TRIAL: Strength = Strength { directions: 16, ridge: 1.5 };

/// The size of the crowd around each page.
pub(super) struct Crowds(Vec<f32>);

impl Crowds {
    /// From the dot products of `count` pages.
    pub fn of(gram: &[f32], count: usize) -> Option<Self> {
        let first = sizes(&spectrum::centred(gram, &spectrum::mean(&vec![1.0; count])), count);
        let weights: Vec<f32> = first.iter().map(|size| size.recip()).collect();
        Some(Self(sizes(&Spectrum::of(gram, &weights, TRIAL)?.whitened(gram), count)))
    }

    /// The weight of each page.
    pub fn weights(&self) -> Vec<f32> {
        self.0.iter().map(|size| (SMALL_CROWD / size).min(1.0).powi(2)).collect()
    }

    /// Eases the damping of the directions that rest on few crowds.
    pub fn spare_hands(&self, spectrum: &mut Spectrum) {
        for (factor, shares) in
            spectrum.factors.iter_mut().zip(spectrum.shares.chunks(self.0.len()))
        {
            let one_in: f32 =
                shares.iter().zip(&self.0).map(|(share, size)| size * share * share).sum();
            *factor = factor.powf((1.0 + (FEW_CROWDS * one_in).powi(4)).recip());
        }
    }
}

fn sizes(gram: &[f32], count: usize) -> Vec<f32> {
    let scales: Vec<f32> =
        gram.iter().step_by(count + 1).map(|square| square.max(1e-9).sqrt().recip()).collect();
    let crowd = |(page, row): (usize, &[f32])| {
        let mut cosines: Vec<f32> = row
            .iter()
            .zip(&scales)
            .map(|(dot, scale)| (dot * scale * scales[page]).max(0.0))
            .collect();
        cosines[page] = 0.0;
        let best = cosines.iter().copied().fold(0.05, f32::max);
        1.0 + cosines.iter().map(|cosine| (cosine / best).powi(3)).sum::<f32>()
    };
    gram.chunks(count).enumerate().map(crowd).collect()
}
