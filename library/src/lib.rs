//! Finds out who wrote what in archives of scanned handwriting.
//!
//! [`run`] turns scans into an archive, with a vector for each page that stands for its writer's
//! hand. The archive then answers questions:
//!
//! ```
//! use ductus::{Archive, CancellationToken, Job, Location, RunOptions};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // Four synthetic pages by each of five writers, named like `w003_1.png`.
//! let folder = tempfile::tempdir()?;
//! let scans = folder.path().join("scans");
//! ductus::synthetic::write_archive(&scans, 1, 5, 4)?;
//!
//! let out = Location::new(folder.path().join("archive"));
//! let job = Job::new(vec![Location::new(&scans)], out);
//! let stop = CancellationToken::new();
//! let summary = ductus::run(job, &RunOptions::default(), &stop, |progress| {
//!     eprintln!("{}: {} of {}", progress.stage, progress.done, progress.total);
//! })?;
//! assert_eq!(summary.encoded, 20);
//!
//! let archive = Archive::open(folder.path().join("archive"))?;
//! let matches = archive.search("w003_1.png", 3)?;
//! assert!(matches.iter().all(|found| found.id.starts_with("w003_")));
//! # Ok(())
//! # }
//! ```
//!
//! Every call blocks, so async code needs `spawn_blocking` for it. [`run`], [`work`] and
//! [`train_network`] start their own threads, leave rayon's global pool alone, and can be called
//! again and again. Errors state their cause and remedy in plain words. Warnings, and a line for
//! each stage, go to [`tracing`].

mod drawing;
mod error;
mod inspect;
mod job;
mod network;
mod progress;
mod questions;
mod resources;
mod status;
mod worker;

pub use drawing::Layer;
pub use ductus_archive::{ArchiveError, Location, Manifest, Part, Skipped, inert, read_list};
pub use ductus_coordinator::{
    Job, JobError, Learning, MixtureReport, ModelSource, Options as ClusterOptions, RecipeSource,
    Scope, Summary,
};
pub use ductus_gmm::GmmError;
pub use ductus_labels as labels;
pub use ductus_model as model;
pub use ductus_network::{
    Architecture, Configuration, FileError as NetworkFileError,
    training::Settings as NetworkSettings,
};
pub use ductus_proto::{
    ConnectError,
    wire::{JobStatus, WorkerStatus},
};
pub use ductus_synth as synthetic;
pub use ductus_worker::{ChildCommand, DEFAULT_WAIT, WorkerError, try_pages};
pub use error::Error;
pub use inspect::{Inspection, Writing, inspect};
pub use job::{RunOptions, run};
pub use network::{Accuracy, NetworkJob, NetworkSummary, train_network};
pub use progress::Progress;
pub use questions::*;
pub use resources::Resources;
pub use status::{Status, ask_coordinator, status};
pub use tokio_util::sync::CancellationToken;
pub use worker::{Contact, create_join_file, work};
