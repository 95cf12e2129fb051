//! The named recipes.

use ductus_gmm::{Encoding, Normalisation, Parts};

use crate::{Features, Recipe, Stream, Training, Whitening};

/// A named recipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// Contour features and page-level whitening: accurate and fast on any scans
    #[default]
    Default,
    /// The 2014 paper: RootSIFT and GMM supervectors
    Wacv14,
}

/// The default recipe's normalisation.
pub(crate) const BY_COMPONENT: Normalisation =
    Normalisation::Component { softness: 0.1, variance_weight: 0.7 };

impl Recipe {
    /// The recipe of this name.
    pub fn preset(preset: Preset) -> Self {
        match preset {
            Preset::Default => default(),
            Preset::Wacv14 => wacv14(),
        }
    }
}

pub(crate) fn default() -> Recipe {
    let stream = |cells: &[f32]| Stream {
        features: Features::Contour { cells: cells.to_vec(), points: 6000 },
        local_whitening: Some(64),
        components: 96,
        encoding: Encoding::Supervector {
            relevance: 28.0,
            parts: Parts { weights: false, ..Parts::ALL },
            normalisation: BY_COMPONENT,
        },
        weight: 1.0,
    };
    Recipe {
        streams: vec![stream(&[0.14]), stream(&[0.28])],
        page_whitening: Some(Whitening { own_directions: 32, other_directions: 128 }),
        training: Training {
            descriptors: Some(100_000),
            pages: 250,
            passes: 8,
            initial_descriptors: 50_000,
            whitening_pages: 1000,
        },
        seed: 0,
    }
}

fn wacv14() -> Recipe {
    Recipe {
        streams: vec![Stream {
            features: Features::Sift { root: true },
            local_whitening: None,
            components: 100,
            encoding: Encoding::Supervector {
                relevance: 28.0,
                parts: Parts::ALL,
                normalisation: Normalisation::Root,
            },
            weight: 1.0,
        }],
        page_whitening: None,
        training: Training {
            descriptors: Some(150_000),
            pages: 1000,
            passes: 25,
            initial_descriptors: 150_000,
            whitening_pages: 1000,
        },
        seed: 0,
    }
}
