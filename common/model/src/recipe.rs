//! Every setting that changes a vector, and its limits.

use ductus_gmm::{Encoding, Normalisation, em::Floor};
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::{Features, ModelError, Steps};

/// How pages become vectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The version of each step.
    #[serde(default = "Steps::of_format_1")]
    pub steps: Steps,
    /// The parts of a vector, each with its own features and background model.
    pub streams: Vec<Stream>,
    /// Whether, and how, what pages have in common is damped.
    pub page_whitening: Option<Whitening>,
    /// The bounds on what is learnt from.
    pub training: Training,
    /// Seeds every random choice in training.
    pub seed: u64,
}

/// One kind of descriptor and its way into the vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The descriptors.
    pub features: Features,
    /// If set, descriptors are whitened to this many dimensions and scaled to unit length.
    pub local_whitening: Option<usize>,
    /// K, the size of the background model.
    pub components: usize,
    /// How a page's statistics become a vector.
    pub encoding: Encoding,
    /// The length of this stream's part of the supervector, beside the others'.
    pub weight: f32,
}

/// The settings of the page-level whitening.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Whitening {
    /// The most directions to damp when the sample is the archive's own pages.
    pub own_directions: usize,
    /// The most directions to damp when the sample is other pages.
    pub other_directions: usize,
}

/// How a model is trained. The bounds keep the cost the same for any size of archive.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    /// How many descriptors of each stream EM sees, or `None` for all of every page.
    pub descriptors: Option<u64>,
    /// The pages that a bounded sample is drawn from, unless it needs over 1,000 descriptors of each.
    pub pages: usize,
    /// The most passes of EM.
    pub passes: u32,
    /// The least variance of a Gaussian, as a share of the data's in the same dimension.
    pub variance_floor: f64,
    /// How many descriptors of each stream the local whitening and the first mixture are fitted on.
    pub initial_descriptors: usize,
    /// The most pages that the page-level whitening is fitted on.
    pub whitening_pages: usize,
    /// How many hands the built-in model weighs as much as, or `None` to learn without it.
    #[serde(default)]
    pub prior_hands: Option<f32>,
}

impl Recipe {
    /// The length of a page's vector.
    pub fn dimensions(&self) -> usize {
        self.streams.iter().map(Stream::dimensions).sum()
    }

    /// Whether a stream describes pages by a network.
    pub fn needs_network(&self) -> bool {
        self.streams.iter().any(|stream| matches!(stream.features, Features::Network { .. }))
    }

    /// The least variances that training may give.
    pub fn floor(&self) -> Floor {
        Floor { relative: self.training.variance_floor, ..Floor::default() }
    }

    /// Refuses settings that make no sense, or that no machine could afford.
    pub fn validate(&self) -> Result<(), ModelError> {
        require((1..=8).contains(&self.streams.len()), "the number of streams", "from 1 to 8")?;
        self.streams.iter().try_for_each(Stream::validate)?;
        let Training { descriptors, pages, passes, initial_descriptors, whitening_pages, .. } =
            self.training;
        require(descriptors != Some(0), "the training sample", "at least 1, or all")?;
        require(pages > 0, "the number of training pages", "at least 1")?;
        require(passes <= 1000, "the number of EM passes", "at most 1000")?;
        let floor = (1e-9..=1.0).contains(&self.training.variance_floor);
        require(floor, "the variance floor", "above 0 and at most 1")?;
        let prior = self.training.prior_hands.is_none_or(|hands| (0.1..=1e6).contains(&hands));
        require(prior, "the prior's weight", "from 0.1 to 1000000 hands")?;
        let initial = (1..=4_000_000).contains(&initial_descriptors);
        require(initial, "the initial sample", "from 1 to 4,000,000 descriptors")?;
        require(
            (1..=8192).contains(&whitening_pages),
            "the whitening sample",
            "from 1 to 8192 pages",
        )
    }
}

impl Stream {
    /// The length of the rows that the background model sees.
    pub fn dim(&self) -> usize {
        self.local_whitening.unwrap_or(self.features.dim())
    }

    /// The length of this stream's part of a vector.
    pub fn dimensions(&self) -> usize {
        self.encoding.dimensions(self.components, self.dim())
    }

    fn validate(&self) -> Result<(), ModelError> {
        self.features.validate()?;
        // A network's length is not known until it is loaded.
        let (valid, allowed) = match (&self.features, self.local_whitening) {
            (Features::Network { .. }, None) => (false, "given for a network"),
            (Features::Network { length: 0, .. }, Some(dim)) => {
                ((1..=256).contains(&dim), "from 1 to 256")
            }
            _ => (
                (1..=self.features.dim()).contains(&self.dim()),
                "from 1 to the descriptor's length",
            ),
        };
        require(valid, "the local whitening's size", allowed)?;
        require(
            (1..=8192).contains(&self.components),
            "the number of components",
            "from 1 to 8192",
        )?;
        require((1e-3..=1e3).contains(&self.weight), "a stream's weight", "from 0.001 to 1000")?;
        let Encoding::Supervector { relevance, normalisation, .. } = self.encoding else {
            return Ok(());
        };
        require((1e-6..=1e6).contains(&relevance), "the relevance", "from 0.000001 to 1000000")?;
        require(
            self.dimensions() > 0,
            "the parts",
            "at least one of weights, means and variances",
        )?;
        if let Normalisation::Component { softness, variance_weight } = normalisation {
            let valid = [softness, variance_weight].iter().all(|v| (0.0..=1e3).contains(v));
            require(valid, "the normalisation's softness and weight", "from 0 to 1000")?;
        }
        Ok(())
    }
}
