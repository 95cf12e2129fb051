//! The named recipes that need a network.

use ductus_gmm::{Encoding, Normalisation, Parts};

use crate::{Features, Recipe, Stream, presets};

/// The 2015 poster.
pub(crate) fn gcpr15() -> Recipe {
    let stream = Stream {
        features: Features::Network { length: 0, size: None, pen_share: 0.0, points: 20_000 },
        local_whitening: Some(64),
        components: 100,
        encoding: Encoding::Supervector {
            relevance: 68.0,
            parts: Parts::MEANS,
            normalisation: Normalisation::Kl,
        },
        weight: 1.0,
    };
    let mut recipe = Recipe { streams: vec![stream], ..presets::wacv14() };
    recipe.training.variance_floor = presets::default().training.variance_floor;
    recipe
}

/// The default's streams and the network's, encoded alike.
pub(crate) fn best() -> Recipe {
    let mut recipe = presets::default();
    let features =
        Features::Network { length: 0, size: Some(28.0), pen_share: 0.4, points: 20_000 };
    recipe.streams.push(Stream { features, weight: 1.4, ..recipe.streams[0].clone() });
    recipe
}
