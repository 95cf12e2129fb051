//! Why a job does not finish.

use std::{io, time::Duration};

use ductus_archive::{ArchiveError, Location};
use ductus_gmm::GmmError;
use ductus_labels::LabelError;
use ductus_model::ModelError;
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
        "{0} can be reached from other machines, which needs TLS and a token: add --join-file FILE, \
         and pass the same to each worker"
    )]
    Unprotected(String),
    /// A model file that training did not finish.
    #[error("the model is not fully trained")]
    Untrained,
    /// An option that needs a step which the recipe lacks.
    #[error("{0} has no effect, because this recipe has no page-level whitening")]
    NoWhitening(&'static str),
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
        "{out} holds a job with other settings: {difference}. Give those settings again, or \
         --retrain to replace it, or another --out"
    )]
    OtherSettings {
        /// The output folder.
        out: Location,
        /// The settings that differ, with both values.
        difference: String,
    },
    /// `--model-only --retrain` on an archive with pages.
    #[error(
        "a new model alone would leave {0} without its vectors: leave out --model-only, or choose another --out"
    )]
    WouldEmpty(Location),
    /// A rerun that finds too few of the archive's pages.
    #[error(
        "{vanished} of the archive's {total} pages are no longer in the input, among them {example}. \
         Nothing was changed. Is the input right, and mounted? To drop them, add --prune"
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
        "{pages} pages have not been encoded, among them {example}: run the missing parts, or leave out --merge"
    )]
    PartsMissing {
        /// How many.
        pages: usize,
        /// One of them.
        example: String,
    },
    /// A task that failed wherever it was tried.
    #[error("{0}. Mend that and give the same command again: the job goes on from here")]
    TaskFailed(String),
    /// A task whose workers keep vanishing.
    #[error(
        "every worker that takes {0} vanishes, together with its child processes. Give the workers \
         more memory or a lower --memory, and give the same command again"
    )]
    TaskLost(String),
    /// Nobody to do the work.
    #[error("there has been no worker for {} s. Start some, and give the same command again", .0.as_secs())]
    NoWorkers(Duration),
    /// Ctrl-C or SIGTERM.
    #[error("stopped. The same command goes on from here")]
    Stopped,
}
