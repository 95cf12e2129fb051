//! What a job did.

use std::fmt;

use ductus_archive::{Manifest, Skipped};
use serde::Serialize;

/// What a job did.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The archive's manifest, unless only a part was run.
    pub manifest: Option<Manifest>,
    /// Whether that is the manifest that the archive had before.
    pub was_current: bool,
    /// Whether a model was learnt.
    pub trained: bool,
    /// How EM went for each stream of the recipe. It is empty if this run made no pass.
    pub mixtures: Vec<MixtureReport>,
    /// The share of a new model that is due to the training pages, and not to the built-in model.
    pub own_share: Option<f32>,
    /// Pages that got a new vector.
    pub encoded: usize,
    /// Those of them that were turned upright.
    pub turned: usize,
    /// Those of them from which print was left out.
    pub with_print: usize,
    /// Pages whose vector is from an earlier, finished run.
    pub unchanged: usize,
    /// Pages of an earlier run whose file has changed since.
    pub changed: usize,
    /// Pages of an earlier run that were dropped.
    pub removed: usize,
    /// The pages without a vector.
    pub skipped: Vec<Skipped>,
}

/// The passes of EM that one run made over one stream's mixture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct MixtureReport {
    /// How many there were.
    pub passes: u32,
    /// The mean log-likelihood of a descriptor, as the first of them measured it.
    pub first_log_likelihood: f64,
    /// The same in the last pass.
    pub log_likelihood: f64,
    /// The variances that the last pass raised to the floor.
    pub floored: usize,
    /// The components that drew no descriptors and were started again, over all passes.
    pub reseeded: usize,
}

impl fmt::Display for MixtureReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passes, first_log_likelihood, log_likelihood, floored, reseeded } = self;
        write!(formatter, "log-likelihood {first_log_likelihood:.2}")?;
        if *passes > 1 {
            write!(formatter, " to {log_likelihood:.2} in {passes} passes")?;
        }
        write!(formatter, ", variances floored: {floored}, components re-seeded: {reseeded}")
    }
}
