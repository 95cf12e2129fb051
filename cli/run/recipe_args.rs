//! The options of `ductus run` that choose a preset and change it.

use clap::ValueEnum;
use ductus::model::{EncodingKind, NormalisationKind, Overrides, Parts, Preset, TrainSample};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct OverrideArgs {
    /// Describe print, type and stamps as if they were handwriting
    #[arg(long)]
    keep_print: bool,
    /// Gaussians in each background model
    #[arg(long, value_name = "K")]
    components: Option<usize>,
    /// How many descriptors move a Gaussian half of the way in MAP adaptation
    #[arg(long, value_name = "R")]
    relevance: Option<f64>,
    /// How a page's statistics become a vector
    #[arg(long)]
    encoding: Option<EncodingName>,
    /// The adapted parameters that a supervector holds, separated by commas
    #[arg(long, value_delimiter = ',')]
    parts: Option<Vec<PartName>>,
    /// How a supervector is normalised
    #[arg(long, alias = "normalization")]
    normalisation: Option<NormalisationName>,
    /// Use SIFT in place of RootSIFT (wacv14 only)
    #[arg(long)]
    plain_sift: bool,
    /// How many descriptors EM sees
    #[arg(long, value_name = "N|all")]
    train_sample: Option<TrainSample>,
    /// The seed of every random choice in training
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl OverrideArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            components: self.components,
            relevance: self.relevance,
            encoding: self.encoding.map(Into::into),
            parts: self.parts.as_ref().map(|chosen| Parts {
                weights: chosen.contains(&PartName::Weights),
                means: chosen.contains(&PartName::Means),
                variances: chosen.contains(&PartName::Variances),
            }),
            normalisation: self.normalisation.map(Into::into),
            plain_sift: self.plain_sift.then_some(true),
            keep_print: self.keep_print.then_some(true),
            train_sample: self.train_sample,
            seed: self.seed,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PresetName {
    /// Contour features and page-level whitening: accurate and fast on any scans
    Default,
    /// The 2014 paper: RootSIFT and GMM supervectors
    Wacv14,
    /// The 2015 poster: a network's hidden layer and adapted means
    Gcpr15,
    /// The default joined with the network: the most accurate, and slower
    Best,
}

impl From<PresetName> for Preset {
    fn from(name: PresetName) -> Self {
        match name {
            PresetName::Default => Self::Default,
            PresetName::Wacv14 => Self::Wacv14,
            PresetName::Gcpr15 => Self::Gcpr15,
            PresetName::Best => Self::Best,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum EncodingName {
    /// The parameters of the MAP-adapted mixture
    Supervector,
    /// Improved Fisher vectors
    Fisher,
    /// VLAD with soft assignment
    Vlad,
}

impl From<EncodingName> for EncodingKind {
    fn from(name: EncodingName) -> Self {
        match name {
            EncodingName::Supervector => Self::Supervector,
            EncodingName::Fisher => Self::Fisher,
            EncodingName::Vlad => Self::Vlad,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum PartName {
    /// One value a Gaussian
    Weights,
    /// One value a Gaussian and dimension
    Means,
    /// One value a Gaussian and dimension
    Variances,
}

#[derive(Clone, Copy, ValueEnum)]
enum NormalisationName {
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

impl From<NormalisationName> for NormalisationKind {
    fn from(name: NormalisationName) -> Self {
        match name {
            NormalisationName::L2 => Self::L2,
            NormalisationName::Root => Self::Root,
            NormalisationName::Kl => Self::Kl,
            NormalisationName::CentredKl => Self::CentredKl,
            NormalisationName::Component => Self::Component,
        }
    }
}
