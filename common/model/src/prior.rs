//! The built-in model as a prior, which an archive's own pages outweigh as their hands grow in number.
//!
//! A score says how much two pages share beyond what hands in general share. A model that is fitted
//! on one clerk takes the clerk for hands in general, and scores the pages near 0. So each thing that
//! is learnt is a blend: the archive's own estimate has the share α, and the built-in model's 1 − α.
//! With H hands in the sample, and a prior that weighs as much as P of them,
//!
//! ```text
//! α = (H − 1)² / ((H − 1)² + P²)
//! ```
//!
//! One hand says nothing of how hands differ, and a few dozen leave the prior next to nothing.
//!
//! H is counted without labels. Each page gives two Fisher vectors, u for its upper half and l for
//! its lower. Since the halves hold different words, (uᵢ − uⱼ)·(lᵢ − lⱼ) estimates the squared
//! distance between two pages' hands, free of the part that is due to their words. A page that lies
//! close to n pages, itself among them, counts as 1/n of a hand.

use ductus_features::Descriptors;
use ductus_gmm::Gmm;
use ductus_numeric::spread;
use rayon::prelude::*;

use crate::page_whitening::Damping;
use crate::{Features, Model};

/// Hands are counted among at most this many pages. With more, α would be no nearer to 1.
const MOST_PAGES: usize = 100;
/// Pages that lie closer than this squared distance count as one hand. Nineteen in twenty pairs of
/// one clerk's pages lie below this, and the median for strangers is 3 to 8, by collection.
const SAME_HAND: f32 = 1.5;

impl Model {
    /// The built-in model, if the recipe has a prior and this stream is one of the built-in ones.
    pub(crate) fn prior_for(&self, stream: usize) -> Option<&'static Self> {
        self.recipe.training.prior_hands?;
        let prior = Self::built_in();
        let ours = &self.recipe.streams[stream];
        let theirs = prior.recipe.streams.get(stream)?;
        let has_same_network = !matches!(ours.features, Features::Network { .. })
            || self.network_hash() == prior.network_hash();
        // A training that another release began has taken another prior's local whitening.
        let whitening = self.local_whitenings.get(stream);
        let is_same = ours.features == theirs.features
            && ours.local_whitening == theirs.local_whitening
            && ours.components == theirs.components
            && has_same_network
            && whitening.is_none_or(|ours| *ours == prior.local_whitenings[stream]);
        is_same.then_some(prior)
    }

    /// The built-in model's mixture for a stream, and its share 1 − α, if the stream has a prior.
    pub fn prior_mixture(&self, stream: usize) -> Option<(&'static Gmm, f64)> {
        let prior = self.prior_for(stream).filter(|_| self.own_share < 1.0)?;
        Some((&prior.ubms[stream], 1.0 - f64::from(self.own_share)))
    }

    /// α: the share of what was learnt that is due to the training pages, and not to the prior.
    pub fn own_share(&self) -> f32 {
        self.own_share
    }

    /// The model with α = 1 for what it has yet to learn.
    pub fn without_prior(&self) -> Self {
        Self { own_share: 1.0, ..self.to_change() }
    }

    /// α for a sample of `pages`, each with its descriptors from top to bottom.
    pub(crate) fn own_share_of(&self, pages: &[Vec<Descriptors>]) -> f32 {
        let (Some(prior_hands), Some(prior)) =
            (self.recipe.training.prior_hands, self.prior_for(0))
        else {
            return 1.0;
        };
        let chosen: Vec<_> = spread(pages.len(), MOST_PAGES).map(|page| &pages[page][0]).collect();
        let hands = prior.count_hands(&chosen);
        let further_hands = (hands - 1.0).max(0.0);
        further_hands.powi(2) / (further_hands.powi(2) + prior_hands.powi(2))
    }

    /// The built-in model's page-level damping at its share, as far as it fits our supervectors.
    pub(crate) fn prior_damping(&self) -> Damping {
        let streams = self.recipe.streams.iter().enumerate();
        let shared = streams.take_while(|&(index, stream)| {
            self.prior_for(index).is_some_and(|prior| prior.recipe.streams[index] == *stream)
        });
        match shared.map(|(_, stream)| stream.dimensions()).sum() {
            0 => Damping::default(),
            shared => {
                let prior = Self::built_in().page_whitening.as_ref();
                let damping = &prior.expect("the built-in model is trained").damping;
                damping.softened(1.0 - self.own_share).resized(shared, self.dimensions())
            }
        }
    }

    /// H, from each page's descriptors of the first stream.
    fn count_hands(&self, pages: &[&Descriptors]) -> f32 {
        let halves = pages.par_iter().flat_map_iter(|page| {
            let middle = page.len() / 2;
            [0..middle, middle..page.len()].map(|half| self.fisher_means(&page.select(half)))
        });
        let rows = halves.collect::<Vec<_>>().concat();
        let products = ductus_linalg::gram(&rows, self.ubms[0].means().len());
        // uᵢ·lⱼ
        let across = |i: usize, j: usize| products[2 * i * 2 * pages.len() + 2 * j + 1];
        let mut hands = 0.0;
        for i in 0..pages.len() {
            let distances = (0..pages.len())
                .map(|j| (across(i, i) - across(i, j)) + (across(j, j) - across(j, i)));
            hands += 1.0 / distances.filter(|&distance| distance < SAME_HAND).count() as f32;
        }
        hands
    }

    /// The Fisher vector of the first stream's means, for each descriptor and not normalised.
    fn fisher_means(&self, descriptors: &Descriptors) -> Vec<f32> {
        let ubm = &self.ubms[0];
        let statistics = self.statistics(0, descriptors);
        let mut vector = Vec::with_capacity(ubm.means().len());
        for (k, weight) in ubm.weights().iter().enumerate() {
            let scale = (weight.sqrt() * descriptors.len().max(1) as f32).recip();
            let (_, first, _) = statistics.component(k);
            vector.extend(first.iter().map(|&sum| scale * sum as f32));
        }
        vector
    }
}
