//! Keeps a prolific hand from being whitened away.
//!
//! To a principal component analysis, a hand that wrote half the sample looks like a script that
//! half the writers use. The difference is in the neighbours: a page of that hand has very many
//! that are nearly as alike as its best match, while in a shared script a few stand out. So page i
//! is given a crowd nᵢ = 1 + Σⱼ (sᵢⱼ / max sᵢ)³ over its positive cosines, and the weight
//! min(1, (4 / nᵢ)²). The square makes up for n being well below the true number of a hand's pages.
//!
//! Pages that share a text also form a crowd until that is damped, so the crowds are counted again
//! after a trial whitening, in which each crowd weighs as much as one page.

use super::spectrum::{self, Spectrum, Strength};

/// A crowd up to this size has its full weight.
const SMALL_CROWD: f32 = 4.0;
const TRIALS: usize = 2;
const TRIAL: Strength = Strength { directions: 16, ridge: 1.5 };

/// The weight of each of `count` pages, from their dot products.
pub(super) fn weights(gram: &[f32], count: usize) -> Option<Vec<f32>> {
    let mut sizes = crowds(&spectrum::centred(gram, &spectrum::mean(&vec![1.0; count])), count);
    for _ in 0..TRIALS {
        let weights: Vec<f32> = sizes.iter().map(|size| size.recip()).collect();
        sizes = crowds(&Spectrum::of(gram, &weights, TRIAL)?.whitened(gram), count);
    }
    Some(sizes.iter().map(|size| (SMALL_CROWD / size).min(1.0).powi(2)).collect())
}

fn crowds(gram: &[f32], count: usize) -> Vec<f32> {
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
