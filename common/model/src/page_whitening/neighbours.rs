//! Keeps a prolific hand from being whitened away.
//!
//! To a principal component analysis, a hand that wrote half the sample looks like a script that
//! half the writers use: both give a leading direction. The script should be damped, and the hand
//! must not be. They differ in a page's neighbours. A page of that hand has very many that are nearly
//! as alike as its best match, while in a shared script only the writer's own few pages stand out.
//!
//! So each page i gets a soft count of its close neighbours, itself included, from its positive
//! cosines s with the other pages: nᵢ = 1 + Σⱼ (sᵢⱼ / max sᵢ)³. That count is used twice.
//!
//! 1. **A page with many neighbours weighs less**: min(1, (4.5 / nᵢ)²). The square makes up for n
//!    being well below the true number of a hand's pages.
//! 2. **A direction that few hands share is damped less.** Where the archive has few hands, every
//!    direction belongs to one or two of them, whatever the weights. If page i gives the share pᵢ of
//!    a direction's scatter, then m = 1 / Σ nᵢpᵢ² estimates how many hands it rests on: it is exactly
//!    m, if m hands give equal shares. The direction's factor f becomes f^g, with g = m⁴ / (m⁴ + 11⁴).
//!
//! Pages that copy one text are close neighbours too, until the text is damped. So neighbours are
//! counted after a trial whitening, in which each group of them weighs as much as one page.

use super::spectrum::{self, Spectrum, Strength};

/// A page with up to this many neighbours has its full weight. A writer's four or five pages, as
/// benchmarks have them, thus count fully.
const FEW_NEIGHBOURS: f32 = 4.5;
/// A direction that rests on this many hands gets half its damping. One that rests on five gets 4%,
/// and one on twenty 92%.
const FEW_HANDS: f32 = 11.0;
/// The trial need only damp the texts and scripts, which are few and lead.
const TRIAL: Strength = Strength { directions: 16, ridge: 1.5 };
/// A best match below this cosine is chance. Without the bound, a page that resembles no other would
/// count all of them as neighbours.
const LEAST_BEST_MATCH: f32 = 0.05;

/// The count n for each page.
pub(super) struct NeighbourCounts(Vec<f32>);

impl NeighbourCounts {
    /// From the dot products of `pages` pages.
    pub fn of(gram: &[f32], pages: usize) -> Option<Self> {
        let centred = spectrum::centred(gram, &spectrum::mean(&vec![1.0; pages]));
        let weights: Vec<f32> = count(&centred, pages).iter().map(|count| count.recip()).collect();
        let trial = Spectrum::of(gram, &weights, TRIAL)?;
        Some(Self(count(&trial.whitened(gram), pages)))
    }

    /// The weight of each page.
    pub fn weights(&self) -> Vec<f32> {
        self.0.iter().map(|count| (FEW_NEIGHBOURS / count).min(1.0).powi(2)).collect()
    }

    /// Eases the damping of the directions that rest on few hands.
    pub fn spare_hands(&self, spectrum: &mut Spectrum) {
        let shares = spectrum.shares.chunks(self.0.len());
        for (factor, shares) in spectrum.factors.iter_mut().zip(shares) {
            // 1 / m
            let reciprocal: f32 =
                shares.iter().zip(&self.0).map(|(share, count)| count * share * share).sum();
            *factor = factor.powf((1.0 + (FEW_HANDS * reciprocal).powi(4)).recip());
        }
    }
}

/// n for each page, from the pages' dot products.
fn count(gram: &[f32], pages: usize) -> Vec<f32> {
    let diagonal = gram.iter().step_by(pages + 1);
    let scales: Vec<f32> = diagonal.map(|square| square.max(1e-9).sqrt().recip()).collect();
    let mut counts = Vec::with_capacity(pages);
    for (page, row) in gram.chunks(pages).enumerate() {
        let cosines = row.iter().zip(&scales).map(|(dot, scale)| dot * scale * scales[page]);
        let mut cosines: Vec<f32> = cosines.map(|cosine| cosine.max(0.0)).collect();
        cosines[page] = 0.0;
        let best = cosines.iter().copied().fold(LEAST_BEST_MATCH, f32::max);
        counts.push(1.0 + cosines.iter().map(|cosine| (cosine / best).powi(3)).sum::<f32>());
    }
    counts
}
