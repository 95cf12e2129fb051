//! What a job is asked to do, and what it did.

mod driver;
mod earlier;
mod em;
mod encoding;
mod journal;
mod page_set;
mod page_stage;
mod settings;
mod training;
mod whitening;

use ductus_archive::{ArchiveError, Location, Manifest, Output, Part, Skipped};
use ductus_labels as labels;
use ductus_model::Model;

use crate::JobError;

/// Turning scans into an archive. Running the same job again resumes or updates it.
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
    /// Replace the model of an earlier run, whatever its settings.
    pub retrain: bool,
    /// Drop vanished pages, however many they are.
    pub prune: bool,
    /// Read the pages that an earlier run skipped, even if they have not changed.
    pub retry_skipped: bool,
}

/// Where a job's model comes from.
#[derive(Clone, Debug)]
pub enum ModelSource {
    /// It is learnt.
    Learn(Learning),
    /// It is given, fully trained.
    Given(Model),
}

/// What to learn, and from which pages.
#[derive(Clone, Debug)]
pub struct Learning {
    /// The untrained model.
    pub model: Model,
    /// The training pages; the archive's own if empty.
    pub train_on: Vec<Location>,
    /// The pages for the page-level whitening; the training pages if empty.
    pub whiten_on: Vec<Location>,
    /// The training pages' writers.
    pub labels: Option<labels::Source>,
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

/// What a job did.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The archive's manifest, unless only a part was run.
    pub manifest: Option<Manifest>,
    /// Whether that is the manifest that the archive had before.
    pub was_current: bool,
    /// Whether a model was learnt.
    pub trained: bool,
    /// Pages that got a new vector.
    pub encoded: usize,
    /// Pages whose vector is from an earlier, finished run.
    pub unchanged: usize,
    /// Pages of an earlier run whose file has changed since.
    pub changed: usize,
    /// Pages of an earlier run that were dropped.
    pub removed: usize,
    /// The pages without a vector.
    pub skipped: Vec<Skipped>,
}

impl Job {
    /// The whole job, with nothing forced.
    pub fn new(inputs: Vec<Location>, out: Location, model: ModelSource) -> Self {
        Self {
            inputs,
            out,
            model,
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

    /// One location from each set of inputs.
    pub(crate) fn first_inputs(&self) -> impl Iterator<Item = &Location> {
        let learning = match &self.model {
            ModelSource::Learn(learning) => [learning.train_on.first(), learning.whiten_on.first()],
            ModelSource::Given(_) => [None; 2],
        };
        self.inputs.first().into_iter().chain(learning.into_iter().flatten())
    }

    /// Locks the output folder, after the checks that need none, so that a slip makes no folder.
    pub(crate) fn claim(&self) -> Result<Output, JobError> {
        match &self.model {
            ModelSource::Given(model) if !model.is_trained() => return Err(JobError::Untrained),
            ModelSource::Learn(_) if self.part().is_some() => return Err(JobError::Untrained),
            ModelSource::Learn(learning) if learning.model.recipe().page_whitening.is_none() => {
                if !learning.whiten_on.is_empty() {
                    return Err(JobError::NoWhitening("--whiten-on"));
                } else if learning.labels.is_some() {
                    return Err(JobError::NoWhitening("--labels"));
                }
            }
            _ => {}
        }
        for input in self.first_inputs() {
            if !input.exists()? {
                return Err(ArchiveError::Missing(input.clone()).into());
            }
        }
        Ok(Output::claim(&self.out, self.part().is_some())?)
    }
}

impl Learning {
    /// Learning all of `model` from the archive's own pages.
    pub fn new(model: Model) -> Self {
        Self { model, train_on: Vec::new(), whiten_on: Vec::new(), labels: None }
    }
}
