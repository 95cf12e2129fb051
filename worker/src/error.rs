//! Why a worker stops, and why a task fails.

use std::{io, time::Duration};

use ductus_archive::ArchiveError;
use ductus_gmm::GmmError;
use ductus_model::ModelError;
use ductus_proto::{ConnectError, Malformed};

/// Why a worker gave up.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// A way to the coordinator that waiting cannot mend.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The coordinator stayed away.
    #[error("gave up after {} s: {cause}", waited.as_secs())]
    Abandoned {
        /// For how long.
        waited: Duration,
        /// The last failure.
        cause: String,
    },
    /// A wrong token or version.
    #[error("the coordinator refused this worker: {0}")]
    Refused(String),
    /// The job's files are not where the coordinator sees them.
    #[error(
        "this worker cannot see the job's files: {0}. Every machine needs them at the same path"
    )]
    Blind(ArchiveError),
    /// A page that never ends.
    #[error(
        "reading {0} does not end. Take it out of the input, or start again: a careful attempt \
         will then skip it, after an hour or more"
    )]
    Hung(String),
    /// The job is over, and it failed.
    #[error("the job failed: {0}")]
    JobFailed(String),
}

/// Why a task has no outcome. None of these is ever held against a page.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    /// The storage failed.
    #[error(transparent)]
    Storage(#[from] ArchiveError),
    /// The model did not arrive whole.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// Statistics that are not finite.
    #[error(transparent)]
    Statistics(#[from] GmmError),
    /// A task that makes no sense.
    #[error(transparent)]
    Malformed(#[from] Malformed),
    /// The child process for a careful attempt did not run.
    #[error("cannot try pages in a child process: {0}")]
    Rehearsal(#[from] io::Error),
    /// A panic.
    #[error("ductus failed on a task ({0}): please report it")]
    Panicked(#[from] tokio::task::JoinError),
    /// The task is no longer needed.
    #[error("the task was cancelled")]
    Cancelled,
}
