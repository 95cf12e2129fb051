//! Telling whether a run asks for the same model as the one before it.

use ductus_archive::checksum;
use ductus_labels::Source;
use serde_json::{Value, json};

use super::{Job, ModelSource, driver::Driver, earlier::Earlier, training::Checkpoint};
use crate::JobError;

/// All that decides a model, besides the pages.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings(Value);

impl From<Settings> for Value {
    fn from(settings: Settings) -> Self {
        settings.0
    }
}

impl Settings {
    pub fn of(job: &Job) -> Result<Self, JobError> {
        let learning = match &job.model {
            ModelSource::Given(model) => return Ok(Self(json!({ "--model": model.hash() }))),
            ModelSource::Learn(learning) => learning,
        };
        let labels = match &learning.labels {
            Some(Source::File(path)) => {
                Some(checksum(&ductus_archive::Location::new(path).read()?))
            }
            Some(Source::Folder) => Some("folder".into()),
            Some(Source::Prefix) => Some("prefix".into()),
            Some(Source::Pattern(pattern)) => Some(format!("pattern:{pattern}")),
            None => None,
        };
        let unless_empty = |inputs: &Vec<_>| Some(json!(inputs)).filter(|_| !inputs.is_empty());
        // Through text, so that each float is the one that a manifest gives back.
        let recipe =
            serde_json::to_string(learning.model.recipe()).expect("a recipe is plain data");
        Ok(Self(json!({
            "recipe": recipe.parse::<Value>().expect("it was JSON a moment ago"),
            "--network": learning.model.network_hash(),
            "--train-on": unless_empty(&learning.train_on),
            "--whiten-on": unless_empty(&learning.whiten_on),
            "--labels": labels,
        })))
    }

    pub fn to_text(&self) -> String {
        self.0.to_string()
    }

    fn require(&self, earlier: &Value, job: &Job) -> Result<(), JobError> {
        let mut found = Vec::new();
        match (earlier["--model"].as_str(), self.0["--model"].as_str()) {
            (Some(_), None) => found.push("its model was given with --model".to_owned()),
            (None, Some(_)) => found.push("its model is not the one given with --model".to_owned()),
            _ => differences("", earlier, &self.0, &mut found),
        }
        if found.is_empty() {
            return Ok(());
        }
        let more = found.len().saturating_sub(4);
        found.truncate(4);
        found.extend((more > 0).then(|| format!("and {more} more")));
        Err(JobError::OtherSettings { out: job.out.clone(), difference: found.join("; ") })
    }
}

impl Driver<'_> {
    /// Refuses a run that would mix two models. Returns the settings to record, and the training
    /// that an unfinished run has done.
    pub fn settle(
        &self,
        asked: &Settings,
        earlier: &Earlier,
    ) -> Result<(Settings, Option<Checkpoint>), JobError> {
        let mut unfinished = Checkpoint::load(self.output)?;
        if let Some(checkpoint) =
            unfinished.as_ref().filter(|found| found.settings != asked.to_text())
        {
            if !self.job.retrain && earlier.manifest().is_none() {
                asked.require(&checkpoint.settings.parse().unwrap_or_default(), self.job)?;
            }
            unfinished = None;
        }
        let Some(manifest) = earlier.manifest() else { return Ok((asked.clone(), unfinished)) };
        if self.job.retrain || unfinished.is_some() {
            if self.job.scope == super::Scope::ModelOnly && manifest.pages > 0 {
                return Err(JobError::WouldEmpty(self.job.out.clone()));
            }
            return Ok((asked.clone(), unfinished));
        }
        // An archive's own model file stands for the settings that made it.
        if asked.0["--model"] != manifest.model_hash.as_str() {
            asked.require(&manifest.settings, self.job)?;
        }
        Ok((Settings(manifest.settings.clone()), None))
    }
}

/// Names each value that differs, with both sides.
fn differences(name: &str, was: &Value, is: &Value, found: &mut Vec<String>) {
    match (was, is) {
        _ if was == is => {}
        (Value::Object(old), Value::Object(new)) if old.keys().eq(new.keys()) => {
            old.iter().for_each(|(key, value)| differences(key, value, &new[key], found));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| differences(name, old, new, found));
        }
        _ => {
            let difference = match name {
                "streams" | "features" => "it has another --preset".to_owned(),
                _ => format!("{name} was {} and is now {}", show(was), show(is)),
            };
            if !found.contains(&difference) {
                found.push(difference);
            }
        }
    }
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "not set".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(show).collect::<Vec<_>>().join(", "),
        Value::Object(fields) if fields.len() == 1 => fields.keys().cloned().collect(),
        Value::Object(_) => "set".into(),
        other => other.to_string(),
    }
}
