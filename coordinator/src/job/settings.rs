//! The record of what decided a model, and comparing a request with it.

use ductus_archive::{Location, checksum};
use ductus_labels::Source;
use ductus_model::{Difference, Model};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::{Learning, RecipeSource};
use crate::error::JobError;

const NOT_SET: &str = "not set";

/// All that decided a model, besides the archive's pages. Manifests and checkpoints store it as
/// JSON, under the keys that format 1 gave it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Settings {
    Given {
        #[serde(rename = "--model")]
        hash: String,
    },
    Learnt(TrainingSettings),
}

/// What a model is learnt from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TrainingSettings {
    /// For those who read the manifest. The recipe that counts is in the model.
    recipe: Value,
    #[serde(rename = "--network")]
    network_hash: Option<String>,
    #[serde(rename = "--train-on")]
    pub train_on: Option<Vec<Location>>,
    #[serde(rename = "--whiten-on")]
    pub whiten_on: Option<Vec<Location>>,
    /// The labels' [`identity`].
    #[serde(rename = "--labels")]
    labels: Option<String>,
    /// Where a file of labels was, for a resumed job to read it again. Format 1 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels_file: Option<Location>,
}

impl Settings {
    pub fn given(model: &Model) -> Self {
        Self::Given { hash: model.hash().to_owned() }
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("settings are plain data")
    }

    /// Whether both give one model, if they have the same recipe.
    pub fn has_same_inputs(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Given { hash }, Self::Given { hash: other }) => hash == other,
            (Self::Learnt(this), Self::Learnt(other)) => {
                this.network_hash == other.network_hash
                    && this.train_on == other.train_on
                    && this.whiten_on == other.whiten_on
                    && this.labels == other.labels
            }
            _ => false,
        }
    }

    /// What is set in `asked` and differs from these settings, which made `model`.
    pub fn differences(
        &self,
        model: &Model,
        asked: &Learning,
    ) -> Result<Vec<Difference>, JobError> {
        let stored = match self {
            Self::Learnt(stored) => stored,
            Self::Given { .. } => &TrainingSettings::default(),
        };
        let mut differences = recipe_differences(model, asked)?;
        let inputs = [
            ("network", model.network_hash(), network_hash(model, asked)?),
            ("train_on", in_words(stored.train_on.as_deref()), in_words(Some(&asked.train_on))),
            ("whiten_on", in_words(stored.whiten_on.as_deref()), in_words(Some(&asked.whiten_on))),
            ("labels", stored.labels.clone(), asked.labels.as_ref().map(identity).transpose()?),
        ];
        for (setting, stored, asked) in inputs {
            if let Some(asked) = asked
                && stored.as_ref() != Some(&asked)
            {
                differences.push(difference(setting, stored.as_deref().unwrap_or(NOT_SET), &asked));
            }
        }
        Ok(differences)
    }
}

impl TrainingSettings {
    /// The settings with which `learning` trains the untrained `model`.
    pub fn new(model: &Model, learning: &Learning) -> Result<Self, JobError> {
        // Through text, since `to_value` would widen the f32 0.116 to 0.11599999666.
        let recipe = serde_json::to_string(model.recipe()).expect("a recipe is plain data");
        let labels_file = match &learning.labels {
            Some(Source::File(path)) => Some(Location::new(path)),
            _ => None,
        };
        Ok(Self {
            recipe: recipe.parse().expect("it was JSON a moment ago"),
            network_hash: model.network_hash(),
            train_on: Some(learning.train_on.clone()).filter(|inputs| !inputs.is_empty()),
            whiten_on: Some(learning.whiten_on.clone()).filter(|inputs| !inputs.is_empty()),
            labels: learning.labels.as_ref().map(identity).transpose()?,
            labels_file,
        })
    }

    /// The labels that the job in `out` began with. A file of them must not have changed.
    pub fn stored_labels(&self, out: &Location) -> Result<Option<Source>, JobError> {
        let Some(stored) = &self.labels else { return Ok(None) };
        let source = match &self.labels_file {
            Some(file) => file.as_path().map(Source::File),
            None => stored.parse().ok(),
        };
        match source {
            Some(source) if identity(&source).is_ok_and(|found| found == *stored) => {
                Ok(Some(source))
            }
            _ => Err(JobError::LabelsLost(out.clone())),
        }
    }
}

pub(super) fn difference(setting: &str, stored: &str, asked: &str) -> Difference {
    Difference { setting: setting.into(), stored: stored.into(), asked: asked.into() }
}

fn recipe_differences(model: &Model, asked: &Learning) -> Result<Vec<Difference>, JobError> {
    let stored = model.recipe();
    let mut differences = Vec::new();
    match &asked.recipe {
        // Never with the preset's values of today, since a release may retune them.
        Some(RecipeSource::Preset(preset)) if *preset != stored.origin() => {
            differences.push(difference("preset", stored.origin().name(), preset.name()));
        }
        Some(RecipeSource::Exact(recipe))
            if asked.overrides.apply((**recipe).clone())? != *stored =>
        {
            differences.push(difference("recipe", "the one in its model", "another"));
        }
        _ => {}
    }
    differences.extend(asked.overrides.differences(stored));
    Ok(differences)
}

/// The hash of the network that is asked for, as `model` would record it.
fn network_hash(model: &Model, asked: &Learning) -> Result<Option<String>, JobError> {
    let Some(file) = &asked.network else { return Ok(None) };
    if model.network_hash().is_none() {
        // Any network differs from none, so its name serves as well, and reads better.
        return Ok(Some(file.to_string()));
    }
    let with_network = Model::untrained(model.recipe().clone(), Some(&file.map()?));
    Ok(with_network.map_err(JobError::in_file(file))?.network_hash())
}

/// What tells labels apart: a rule as it is written, or the checksum of a file.
fn identity(labels: &Source) -> Result<String, JobError> {
    Ok(match labels {
        Source::File(path) => checksum(&Location::new(path).read()?),
        Source::Folder => "folder".into(),
        Source::Prefix => "prefix".into(),
        Source::Pattern(pattern) => format!("pattern:{pattern}"),
    })
}

/// The inputs as a list for people, unless there are none.
fn in_words(inputs: Option<&[Location]>) -> Option<String> {
    let names: Vec<&str> = inputs?.iter().map(Location::as_str).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
