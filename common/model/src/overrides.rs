//! The command line's changes to a preset.

use std::num::ParseIntError;
use std::str::FromStr;

use ductus_gmm::{Encoding, Normalisation, Parts};

use crate::{Features, ModelError, Recipe};

/// Settings that replace a recipe's own, in every stream.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Overrides {
    /// Gaussians in each background model
    #[arg(long, value_name = "K")]
    pub components: Option<usize>,
    /// How many descriptors move a Gaussian half of the way in MAP adaptation
    #[arg(long, value_name = "R")]
    pub relevance: Option<f64>,
    /// How a page's statistics become a vector
    #[arg(long)]
    pub encoding: Option<EncodingKind>,
    /// The adapted parameters that a supervector holds, separated by commas
    #[arg(long, value_delimiter = ',')]
    pub parts: Option<Vec<Part>>,
    /// How a supervector is normalised
    #[arg(long, alias = "normalization")]
    pub normalisation: Option<NormalisationKind>,
    /// Use SIFT in place of RootSIFT (wacv14 only)
    #[arg(long)]
    pub plain_sift: bool,
    /// How many descriptors EM sees
    #[arg(long, value_name = "N|all")]
    pub train_sample: Option<TrainSample>,
    /// The seed of every random choice in training
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

/// The encodings, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EncodingKind {
    /// The parameters of the MAP-adapted mixture
    Supervector,
    /// Improved Fisher vectors
    Fisher,
    /// VLAD with soft assignment
    Vlad,
}

/// A mixture's parameters, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// One value a Gaussian
    Weights,
    /// One value a Gaussian and dimension
    Means,
    /// One value a Gaussian and dimension
    Variances,
}

/// A supervector's normalisations, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum NormalisationKind {
    /// Unit length, and nothing more
    L2,
    /// Signed square roots, as in the 2014 paper
    Root,
    /// The KL kernel, as on the 2015 poster
    Kl,
    /// The KL kernel, measured from the background model
    CentredKl,
    /// Each Gaussian's difference from the background model on its own
    Component,
}

/// A number of descriptors, or `None` for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrainSample(pub Option<u64>);

impl FromStr for TrainSample {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(if text.eq_ignore_ascii_case("all") { None } else { Some(text.parse()?) }))
    }
}

/// Descriptors that a bounded sample holds for each Gaussian, at the least, unless its size is given.
const DESCRIPTORS_PER_COMPONENT: usize = 250;

impl Overrides {
    /// The changed recipe. An option that would have no effect on it is refused.
    pub fn apply(&self, mut recipe: Recipe) -> Result<Recipe, ModelError> {
        for stream in &mut recipe.streams {
            stream.components = self.components.unwrap_or(stream.components);
            stream.encoding = self.encoding(stream.encoding)?;
            if self.plain_sift {
                let Features::Sift { root } = &mut stream.features else {
                    let (option, applies_to) = ("--plain-sift", "--preset wacv14");
                    return Err(ModelError::Inapplicable { option, applies_to });
                };
                *root = false;
            }
        }
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        recipe.validate()?;

        let training = &mut recipe.training;
        let least = DESCRIPTORS_PER_COMPONENT * self.components.unwrap_or(0);
        training.initial_descriptors = training.initial_descriptors.max(least / 4);
        training.descriptors = match self.train_sample {
            Some(TrainSample(sample)) => sample,
            None => training.descriptors.map(|sample| sample.max(least as u64)),
        };
        recipe.validate().map(|()| recipe)
    }

    fn encoding(&self, preset: Encoding) -> Result<Encoding, ModelError> {
        let mut encoding = match self.encoding {
            Some(EncodingKind::Fisher) => Encoding::Fisher,
            Some(EncodingKind::Vlad) => Encoding::Vlad,
            // Every preset makes supervectors.
            Some(EncodingKind::Supervector) | None => preset,
        };
        let Encoding::Supervector { relevance, parts, normalisation } = &mut encoding else {
            let given = [
                ("--relevance", self.relevance.is_some()),
                ("--parts", self.parts.is_some()),
                ("--normalisation", self.normalisation.is_some()),
            ];
            return given.iter().find(|(_, given)| *given).map_or(Ok(encoding), |&(option, _)| {
                Err(ModelError::Inapplicable { option, applies_to: "--encoding supervector" })
            });
        };
        *relevance = self.relevance.unwrap_or(*relevance);
        if let Some(chosen) = &self.parts {
            let [weights, means, variances] =
                [Part::Weights, Part::Means, Part::Variances].map(|part| chosen.contains(&part));
            *parts = Parts { weights, means, variances };
        }
        *normalisation = match self.normalisation {
            Some(NormalisationKind::L2) => Normalisation::L2,
            Some(NormalisationKind::Root) => Normalisation::Root,
            Some(NormalisationKind::Kl) => Normalisation::Kl,
            Some(NormalisationKind::CentredKl) => Normalisation::CentredKl,
            Some(NormalisationKind::Component) => crate::presets::BY_COMPONENT,
            None => *normalisation,
        };
        Ok(encoding)
    }
}
