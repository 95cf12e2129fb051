//! Why a job, a worker, a training or an inspection fails.

use std::{io, path::PathBuf};

use ductus_archive::{ArchiveError, Location};
use ductus_coordinator::JobError;
use ductus_labels::LabelError;
use ductus_model::ModelError;
use ductus_network::{FileError, training::TooFewClasses};
use ductus_proto::{ConnectError, CredentialsError};
use ductus_scan::ScanError;
use ductus_worker::WorkerError;

/// Why a job, a worker, a training or an inspection fails.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A job was refused, or did not finish.
    #[error(transparent)]
    Job(#[from] JobError),
    /// A worker gave up.
    #[error(transparent)]
    Worker(#[from] WorkerError),
    /// A coordinator cannot be reached.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// A join file cannot be written.
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    /// An input or an archive cannot be read, or an output written.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    /// The labels cannot be used.
    #[error(transparent)]
    Labels(#[from] LabelError),
    /// The recipe cannot be used.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// A network has too few writers or pages to tell apart.
    #[error(transparent)]
    TooFewClasses(#[from] TooFewClasses),
    /// More threads than any machine has cores.
    #[error("the number of threads must be at most {0}")]
    TooManyThreads(usize),
    /// The system would not start threads.
    #[error("cannot start threads: {0}")]
    Threads(io::Error),
    /// A coordinator did not give its status.
    #[error("the coordinator refused: {0}")]
    Refused(String),
    /// A join file would be overwritten.
    #[error("{} exists already; delete it to make a new token", .0.display())]
    JoinFileExists(PathBuf),
    /// A folder was given where a network's file is to go.
    #[error("{0} is a folder: name a file for the network")]
    IsFolder(Location),
    /// A network's checkpoint that is whole, but cannot be gone on from.
    #[error("cannot resume from {checkpoint}: {cause}. Delete it, or write the network elsewhere")]
    Checkpoint {
        /// The checkpoint's file.
        checkpoint: Location,
        /// Why not.
        cause: FileError,
    },
    /// A scan that cannot be decoded.
    #[error("cannot read {scan}: {cause}")]
    Unreadable {
        /// The scan.
        scan: Location,
        /// What is wrong with it.
        cause: ScanError,
    },
    /// A page that its file does not have.
    #[error("{scan} has no page {number}: its pages go from 1 to {pages}")]
    NoSuchPage {
        /// The scan.
        scan: Location,
        /// The page that was asked for, from 1.
        number: usize,
        /// How many there are.
        pages: usize,
    },
    /// A worker was told to stop before its job had ended.
    #[error("stopped. This worker's tasks went back to the coordinator")]
    WorkerStopped,
    /// Anything else but a job was told to stop.
    #[error("stopped")]
    Stopped,
}
