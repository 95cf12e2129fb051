//! What a job is asked to do.

use ductus_archive::{Location, Part};
use ductus_labels as labels;
use ductus_model::{Overrides, Preset, Recipe};

/// Turning scans into an archive. Running a job on the same folder again resumes or updates it.
#[derive(Clone, Debug)]
pub struct Job {
    /// Folders and scans.
    pub inputs: Vec<Location>,
    /// The archive's folder.
    pub out: Location,
    /// Where the model comes from.
    pub model: ModelSource,
    /// How much of the job to do.
    pub scope: Scope,
    /// Replace the model of an earlier run, and inherit none of its settings.
    pub retrain: bool,
    /// Drop vanished pages, however many they are.
    pub prune: bool,
    /// Read the pages that an earlier run skipped, even if they have not changed.
    pub retry_skipped: bool,
}

/// Where a job's model comes from.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// It is learnt, unless the output folder has one already.
    Learn(Learning),
    /// It is this file, fully trained.
    File(Location),
}

/// What to learn, and from which pages.
///
/// What is left unset is inherited from an earlier run in the output folder, or else has its
/// default. What is set must agree with that run, unless the job retrains.
#[derive(Clone, Debug, Default)]
pub struct Learning {
    /// The recipe to start from; the default preset if there is none.
    pub recipe: Option<RecipeSource>,
    /// Changes to that recipe.
    pub overrides: Overrides,
    /// The file of the network, for a recipe that uses one.
    pub network: Option<Location>,
    /// The training pages; the archive's own if empty.
    pub train_on: Vec<Location>,
    /// The pages for the page-level whitening; the training pages if empty.
    pub whiten_on: Vec<Location>,
    /// The training pages' writers.
    pub labels: Option<labels::Source>,
}

/// A recipe, by name or in full.
#[derive(Clone, Debug)]
pub enum RecipeSource {
    /// A preset. It agrees with every recipe that was made from it, in whichever release.
    Preset(Preset),
    /// Exactly this recipe.
    Exact(Box<Recipe>),
}

/// How much of a job to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All of it.
    Whole,
    /// Train, and encode nothing.
    ModelOnly,
    /// Encode one slice of the pages with a given model, beside other parts, and write no manifest.
    Part(Part),
    /// Write the manifest for what the parts have encoded.
    Merge,
}

impl Job {
    /// The whole job, with nothing set and nothing forced.
    pub fn new(inputs: Vec<Location>, out: Location) -> Self {
        Self {
            inputs,
            out,
            model: ModelSource::Learn(Learning::default()),
            scope: Scope::Whole,
            retrain: false,
            prune: false,
            retry_skipped: false,
        }
    }

    pub(crate) fn part(&self) -> Option<Part> {
        match self.scope {
            Scope::Part(part) => Some(part),
            _ => None,
        }
    }

    pub(crate) fn learning(&self) -> Option<&Learning> {
        match &self.model {
            ModelSource::Learn(learning) => Some(learning),
            ModelSource::File(_) => None,
        }
    }

    /// One location from each set of inputs.
    pub(crate) fn first_inputs(&self) -> Vec<&Location> {
        let mut sets = vec![&self.inputs];
        if let Some(learning) = self.learning() {
            sets.extend([&learning.train_on, &learning.whiten_on]);
        }
        sets.into_iter().filter_map(|inputs| inputs.first()).collect()
    }
}
