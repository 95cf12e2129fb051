//! The named recipes that need a network.

use ductus_gmm::{Encoding, Normalisation, Parts};
use ductus_network::{PEN_SHARE, WRITING_SIZE};

use crate::{Features, Recipe, Stream, Training, presets};

/// The most patches a page. Neighbours share their convolutions, so more cost little, but they
/// also say little that is new.
const POINTS: usize = 10_000;

/// The 2015 poster.
pub(crate) fn gcpr15() -> Recipe {
    let stream = Stream {
        features: Features::Network { length: 0, size: None, pen_share: 0.0, points: POINTS },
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
    let (size, pen_share) = (Some(WRITING_SIZE), PEN_SHARE);
    recipe.streams.push(Stream {
        features: Features::Network { length: 0, size, pen_share, points: POINTS },
        local_whitening: Some(64),
        components: 256,
        weight: 1.6,
        ..recipe.streams[0].clone()
    });
    let training =
        Training { descriptors: Some(200_000), initial_descriptors: 80_000, ..recipe.training };
    Recipe { training, ..recipe }
}
