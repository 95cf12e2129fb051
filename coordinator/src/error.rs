//! Why a job does not finish.

use std::{io, time::Duration};

use ductus_archive::{ArchiveError, Location};
use ductus_gmm::GmmError;
use ductus_labels::LabelError;
use ductus_model::{Difference, ModelError};
use ductus_proto::CredentialsError;

/// A job that was refused, or stopped. No finished archive is harmed by any of these.
#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// The inputs or the output folder.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    /// The recipe, or training.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The file of a model or of a network.
    #[error("{file}: {cause}")]
    ModelFile {
        /// The file.
        file: Location,
        /// What is wrong with it.
        cause: ModelError,
    },
    /// EM.
    #[error(transparent)]
    Gmm(#[from] GmmError),
    /// The training pages' labels.
    #[error(transparent)]
    Labels(#[from] LabelError),
    /// The join file.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// An address that cannot be served.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: String,
        /// Why not.
        cause: io::Error,
    },
    /// An address that other machines can reach, without TLS and a token.
    #[error(
        "{0} can be reached from other machines, which needs TLS and a token: use a join file, \
         and give the same one to each worker"
    )]
    Unprotected(String),
    /// A model file that training did not finish, or a part without a model.
    #[error("the model is not fully trained")]
    Untrained,
    /// Pages for the page-level whitening, with a recipe that has none.
    #[error("pages to whiten on have no effect, because this recipe has no page-level whitening")]
    NeedlessWhiteningPages,
    /// Labels, with a recipe that has no page-level whitening to use them.
    #[error("labels have no effect, because this recipe has no page-level whitening")]
    NeedlessLabels,
    /// Inputs without a file that could be a scan.
    #[error("there are no scans in {0}")]
    NoScans(Location),
    /// Scans, but none that gives descriptors.
    #[error("no usable page in {root}. For example, {id}: {reason}")]
    NoUsablePage {
        /// The input folder.
        root: Location,
        /// One of the pages.
        id: String,
        /// Why it was skipped.
        reason: String,
    },
    /// A rerun that asks for another model.
    #[error(
        "{out} holds a job with other settings: {}. Leave those out, or retrain to replace \
         it, or choose another folder",
        in_words(differences)
    )]
    OtherSettings {
        /// The output folder.
        out: Location,
        /// The settings that were asked for and differ, with both values.
        differences: Vec<Difference>,
    },
    /// An unfinished job whose labels cannot be inherited.
    #[error(
        "the unfinished job in {0} learns from a file of labels that has moved or changed: name that \
         file again, or retrain"
    )]
    LabelsLost(Location),
    /// Retraining the model alone, on an archive with pages.
    #[error(
        "a new model alone would leave {0} without its vectors: encode the pages too, or choose another folder"
    )]
    WouldEmpty(Location),
    /// A rerun that finds too few of the archive's pages.
    #[error(
        "{vanished} of the archive's {total} pages are no longer in the input, among them {example}. \
         Nothing was changed. Is the input right, and mounted? To drop them, prune the archive"
    )]
    Vanished {
        /// How many are gone.
        vanished: usize,
        /// How many there were.
        total: usize,
        /// Where one of them was.
        example: Location,
    },
    /// Two pages with one id.
    #[error("two pages would have the id {0:?}: rename the file of that name")]
    SameId(String),
    /// A merge before all parts are done.
    #[error(
        "{pages} pages have not been encoded, among them {example}: run the missing parts, or the whole job in place of a merge"
    )]
    PartsMissing {
        /// How many.
        pages: usize,
        /// One of them.
        example: String,
    },
    /// A task that failed wherever it was tried.
    #[error("{0}. Mend that and run the same job again: it goes on from here")]
    TaskFailed(String),
    /// A task whose workers keep vanishing.
    #[error(
        "every worker that takes {0} vanishes, together with its child processes. Give the workers \
         more memory, or have them plan for less, and run the same job again"
    )]
    TaskLost(String),
    /// Nobody to do the work.
    #[error("there has been no worker for {} s. Start some, and run the same job again", .0.as_secs())]
    NoWorkers(Duration),
    /// The job was told to stop.
    #[error("stopped. The same job goes on from here")]
    Stopped,
}

impl JobError {
    /// Names the `file` that a model's error is about.
    pub(crate) fn in_file(file: &Location) -> impl FnOnce(ModelError) -> Self {
        move |cause| Self::ModelFile { file: file.clone(), cause }
    }
}

fn in_words(differences: &[Difference]) -> String {
    let clauses = differences.iter().map(|Difference { setting, stored, asked }| {
        format!("{setting} was {stored} and is now {asked}")
    });
    clauses.collect::<Vec<_>>().join("; ")
}
