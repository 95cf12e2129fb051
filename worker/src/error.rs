//! Why a worker stops, and why a task fails.

use std::{io, time::Duration};

use ductus_archive::ArchiveError;
use ductus_gmm::GmmError;
use ductus_model::ModelError;
use ductus_proto::{ConnectError, Malformed};
use tonic::{Code, Status};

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
    FilesNotVisible(ArchiveError),
    /// A page that never ends.
    #[error(
        "reading {0} does not end. Take it out of the input, or start again: it is then tried \
         in child processes, and skipped after an hour or more"
    )]
    Hung(String),
    /// The job is over, and it failed.
    #[error("the job failed: {0}")]
    JobFailed(String),
}

/// Why a membership ended before the job did.
pub(crate) enum Disconnect {
    /// Joining again may mend it.
    Temporary(String),
    Fatal(WorkerError),
}

impl From<Status> for Disconnect {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unauthenticated | Code::FailedPrecondition | Code::Unimplemented => {
                Self::Fatal(WorkerError::Refused(status.message().to_owned()))
            }
            // A peer that dies during a call shows as `Unknown` or `Cancelled` as well.
            _ => Self::Temporary(status.message().to_owned()),
        }
    }
}

impl From<ConnectError> for Disconnect {
    fn from(error: ConnectError) -> Self {
        if error.is_temporary() {
            Self::Temporary(error.to_string())
        } else {
            Self::Fatal(error.into())
        }
    }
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
    /// The child process for a suspect task did not run.
    #[error("cannot try pages in a child process: {0}")]
    ChildProcess(#[from] io::Error),
    /// A panic.
    #[error("ductus failed on a task ({0}): please report it")]
    Panicked(#[from] tokio::task::JoinError),
    /// The task is no longer needed.
    #[error("the task was cancelled")]
    Cancelled,
}
