//! The named recipes.

use ductus_gmm::{Encoding, Normalisation, Parts};
use serde::{Deserialize, Serialize};

use crate::{Features, Recipe, Steps, Stream, Training, Whitening, network_presets};

/// A named recipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Contour features and page-level whitening: accurate and fast on any scans.
    #[default]
    Default,
    /// The 2014 paper: RootSIFT and GMM supervectors.
    Wacv14,
    /// The 2015 poster: a network's hidden layer and adapted means.
    Gcpr15,
    /// The default joined with the network: the most accurate, and slower.
    Best,
}

/// The default recipe's normalisation. The softness keeps a short page from resembling every other.
pub(crate) const BY_COMPONENT: Normalisation =
    Normalisation::Component { softness: 0.3, variance_weight: 1.0 };

impl Preset {
    /// The name by which users ask for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Wacv14 => "wacv14",
            Self::Gcpr15 => "gcpr15",
            Self::Best => "best",
        }
    }
}

impl Recipe {
    /// The preset that this recipe was made from, in whichever release. Presets are retuned and
    /// overridden, but each keeps its kinds of feature.
    pub fn origin(&self) -> Preset {
        let mut features = self.streams.iter().map(|stream| &stream.features);
        let has_contour = features
            .any(|kind| matches!(kind, Features::Contour { .. } | Features::StandardPen { .. }));
        match (has_contour, self.needs_network()) {
            (true, false) => Preset::Default,
            (true, true) => Preset::Best,
            (false, true) => Preset::Gcpr15,
            (false, false) => Preset::Wacv14,
        }
    }

    /// The recipe of this name.
    pub fn preset(preset: Preset) -> Self {
        match preset {
            Preset::Default => default(),
            Preset::Wacv14 => wacv14(),
            Preset::Gcpr15 => network_presets::gcpr15(),
            Preset::Best => network_presets::best(),
        }
    }
}

/// Tuned on `icdar2013-train`, as it is and in changed pens. The built-in model is a prior only for
/// streams that equal its own, so it must be made again after any change to these.
pub(crate) fn default() -> Recipe {
    let encoding = Encoding::Supervector {
        relevance: 28.0,
        parts: Parts { weights: false, ..Parts::ALL },
        normalisation: BY_COMPONENT,
    };
    // This stream knows a hand in any pen. It comes first, since the prior counts hands by it.
    let standard_pen = Stream {
        features: Features::StandardPen { cell: 0.18, pen: 0.24, points: 15_000 },
        local_whitening: Some(32),
        components: 256,
        encoding,
        weight: 1.0,
    };
    // This one sees the fine shape of the strokes, which tells more hands apart but follows the pen.
    // A tenth more weight gains 0.2 points of mAP on clean pages, and loses 1.5 in changed pens.
    let own_pen = Stream {
        features: Features::Contour { cell: 0.1, pen_share: 0.5, points: 15_000 },
        local_whitening: Some(48),
        components: 128,
        encoding,
        weight: 0.75,
    };
    Recipe {
        steps: Steps::latest(),
        streams: vec![standard_pen, own_pen],
        page_whitening: Some(Whitening { own_directions: 32, other_directions: 512 }),
        training: Training {
            descriptors: Some(80_000),
            pages: 250,
            passes: 8,
            variance_floor: 1e-3,
            initial_descriptors: 80_000,
            whitening_pages: 1000,
            // Four hands then count as much as the prior, and ten nine times as much.
            prior_hands: Some(3.0),
        },
        seed: 0,
    }
}

pub(crate) fn wacv14() -> Recipe {
    Recipe {
        steps: Steps::of_format_1(),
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
            // The paper names none. RootSIFT is full of exact zeros, onto which Gaussians collapse.
            variance_floor: 0.5,
            initial_descriptors: 150_000,
            whitening_pages: 1000,
            prior_hands: None,
        },
        seed: 0,
    }
}
