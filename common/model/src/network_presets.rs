//! The named recipes that need a network.

use ductus_gmm::{Encoding, Normalisation, Parts};

use crate::{Features, Recipe, Stream, Training, presets};

/// The most patches a page. Neighbours share their convolutions, so more cost little, but they
/// also say little that is new.
const POINTS: usize = 10_000;

/// The 2015 poster. It names neither K, nor r, nor how supervectors are compared.
pub(crate) fn gcpr15() -> Recipe {
    let stream = Stream {
        features: Features::Network {
            length: 0,
            size: None,
            pen_share: 0.0,
            points: POINTS,
            smooth: false,
        },
        local_whitening: Some(48),
        components: 384,
        encoding: Encoding::Supervector {
            relevance: 28.0,
            parts: Parts::MEANS,
            normalisation: Normalisation::CentredKl,
        },
        weight: 1.0,
    };
    let recipe = presets::wacv14();
    let training = Training { descriptors: Some(400_000), passes: 15, ..recipe.training };
    Recipe { streams: vec![stream], training, ..recipe }
}

/// The default's streams and the network's, whose variances say less than theirs.
pub(crate) fn best() -> Recipe {
    let mut recipe = presets::default();
    recipe.streams.push(Stream {
        features: Features::Network {
            length: 0,
            size: Some(32.0),
            pen_share: 0.5,
            points: POINTS,
            smooth: true,
        },
        local_whitening: Some(64),
        components: 256,
        encoding: Encoding::Supervector {
            relevance: 28.0,
            parts: Parts { weights: false, ..Parts::ALL },
            normalisation: Normalisation::Component { softness: 0.3, variance_weight: 0.5 },
        },
        // At 1.4 the built-in model's equal error rate on `icdar2013-train` is 0.4 points higher.
        weight: 2.0,
    });
    let training =
        Training { descriptors: Some(200_000), initial_descriptors: 80_000, ..recipe.training };
    Recipe { training, ..recipe }
}
