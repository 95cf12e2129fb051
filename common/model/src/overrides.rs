//! A user's changes to a preset.

use std::num::ParseIntError;
use std::str::FromStr;

use ductus_gmm::{Encoding, Normalisation, Parts};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Features, ModelError, Recipe, Stream};

/// Descriptors that a bounded sample holds for each Gaussian, at the least, unless its size is
/// given. That is over twice the 97 values that EM must estimate for a Gaussian of 48 dimensions.
const DESCRIPTORS_PER_COMPONENT: usize = 250;
/// The same for the sample that k-means starts the mixture from, which needs only the means.
const INITIAL_DESCRIPTORS_SHARE: usize = 4;

/// Settings that replace a recipe's own, in every stream. `None` leaves a setting as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Overrides {
    /// Gaussians in each background model.
    pub components: Option<usize>,
    /// How many descriptors move a Gaussian half of the way in MAP adaptation.
    pub relevance: Option<f64>,
    /// How a page's statistics become a vector.
    pub encoding: Option<EncodingKind>,
    /// The adapted parameters that a supervector holds.
    pub parts: Option<Parts>,
    /// How a supervector is normalised.
    pub normalisation: Option<NormalisationKind>,
    /// Whether SIFT is used in place of RootSIFT.
    pub plain_sift: Option<bool>,
    /// Whether print is described as if it were handwriting.
    pub keep_print: Option<bool>,
    /// How many descriptors EM sees.
    pub train_sample: Option<TrainSample>,
    /// The seed of every random choice in training.
    pub seed: Option<u64>,
}

/// The encodings, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EncodingKind {
    /// The parameters of the MAP-adapted mixture.
    Supervector,
    /// Improved Fisher vectors.
    Fisher,
    /// VLAD with soft assignment.
    Vlad,
}

/// A supervector's normalisations, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NormalisationKind {
    /// Unit length, and nothing more.
    L2,
    /// Signed square roots, as in the 2014 paper.
    Root,
    /// The KL kernel, as on the 2015 poster.
    Kl,
    /// The KL kernel, measured from the background model.
    CentredKl,
    /// Each Gaussian's difference from the background model on its own.
    Component,
}

/// How many descriptors EM sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrainSample {
    /// Every descriptor of every training page.
    All,
    /// This many of each stream.
    #[serde(untagged)]
    Descriptors(u64),
}

impl FromStr for TrainSample {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("all") {
            Ok(Self::All)
        } else {
            text.parse().map(Self::Descriptors)
        }
    }
}

/// A setting that was asked for, and that a stored recipe does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The name of a field of [`Overrides`].
    pub setting: String,
    /// The recipe's value, in words.
    pub stored: String,
    /// The value that was asked for, in words.
    pub asked: String,
}

impl Overrides {
    /// The changed recipe. A setting that would have no effect on it is refused.
    pub fn apply(&self, mut recipe: Recipe) -> Result<Recipe, ModelError> {
        for stream in &mut recipe.streams {
            stream.components = self.components.unwrap_or(stream.components);
            stream.encoding = self.changed_encoding(stream.encoding)?;
            match (&mut stream.features, self.plain_sift) {
                (Features::Sift { root }, Some(plain)) => *root = !plain,
                (_, Some(true)) => {
                    return Err(ModelError::Inapplicable {
                        setting: "plain SIFT",
                        applies_to: "the preset wacv14",
                    });
                }
                _ => {}
            }
        }
        if self.keep_print == Some(true) {
            recipe.steps.print_removal = None;
        }
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        // The samples grow with the number of components, so that must be sane first.
        recipe.validate()?;

        let training = &mut recipe.training;
        let least = DESCRIPTORS_PER_COMPONENT * self.components.unwrap_or(0);
        training.initial_descriptors =
            training.initial_descriptors.max(least / INITIAL_DESCRIPTORS_SHARE);
        training.descriptors = match self.train_sample {
            Some(TrainSample::All) => None,
            Some(TrainSample::Descriptors(count)) => Some(count),
            None => training.descriptors.map(|count| count.max(least as u64)),
        };
        recipe.validate()?;
        Ok(recipe)
    }

    /// The settings given here that a `stored` recipe does not have. Settings that are not given
    /// never differ, so a rerun inherits them.
    pub fn differences(&self, stored: &Recipe) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (setting, asked) in self.by_name() {
            let mut values = stored
                .streams
                .iter()
                .map(|stream| Self::of(stored, stream).by_name()[&setting].take());
            if !asked.is_null()
                && let Some(other) = values.find(|value| *value != asked)
            {
                differences.push(Difference {
                    setting,
                    stored: in_words(&other),
                    asked: in_words(&asked),
                });
            }
        }
        differences
    }

    fn by_name(&self) -> serde_json::Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(settings)) => settings,
            _ => unreachable!("the settings are a struct of plain data"),
        }
    }

    /// The settings that one `stream` of a `recipe` has.
    fn of(recipe: &Recipe, stream: &Stream) -> Self {
        let mut settings = Self {
            components: Some(stream.components),
            plain_sift: Some(stream.features == Features::Sift { root: false }),
            train_sample: Some(
                recipe.training.descriptors.map_or(TrainSample::All, TrainSample::Descriptors),
            ),
            keep_print: Some(recipe.steps.print_removal.is_none()),
            seed: Some(recipe.seed),
            ..Self::default()
        };
        settings.encoding = Some(match stream.encoding {
            Encoding::Fisher => EncodingKind::Fisher,
            Encoding::Vlad => EncodingKind::Vlad,
            Encoding::Supervector { relevance, parts, normalisation } => {
                settings.relevance = Some(relevance);
                settings.parts = Some(parts);
                settings.normalisation = Some(NormalisationKind::of(normalisation));
                EncodingKind::Supervector
            }
        });
        settings
    }

    fn changed_encoding(&self, preset: Encoding) -> Result<Encoding, ModelError> {
        let mut encoding = match self.encoding {
            Some(EncodingKind::Fisher) => Encoding::Fisher,
            Some(EncodingKind::Vlad) => Encoding::Vlad,
            // Every preset makes supervectors.
            Some(EncodingKind::Supervector) | None => preset,
        };
        let Encoding::Supervector { relevance, parts, normalisation } = &mut encoding else {
            let settings = [
                ("the relevance", self.relevance.is_some()),
                ("the choice of parts", self.parts.is_some()),
                ("the normalisation", self.normalisation.is_some()),
            ];
            return match settings.into_iter().find(|(_, is_given)| *is_given) {
                Some((setting, _)) => Err(ModelError::Inapplicable {
                    setting,
                    applies_to: "the supervector encoding",
                }),
                None => Ok(encoding),
            };
        };
        *relevance = self.relevance.unwrap_or(*relevance);
        *parts = self.parts.unwrap_or(*parts);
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

impl NormalisationKind {
    fn of(normalisation: Normalisation) -> Self {
        match normalisation {
            Normalisation::L2 => Self::L2,
            Normalisation::Root => Self::Root,
            Normalisation::Kl => Self::Kl,
            Normalisation::CentredKl => Self::CentredKl,
            Normalisation::Component { .. } => Self::Component,
        }
    }
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => "not set".into(),
        Value::Bool(true) => "set".into(),
        Value::String(text) => text.clone(),
        // The parts of a supervector.
        Value::Object(parts) => {
            let chosen = parts.iter().filter(|(_, is_chosen)| **is_chosen == true);
            chosen.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}
