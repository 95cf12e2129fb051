//! Drives a job and leases its tasks to workers.
//!
//! There are two halves. `job` is blocking, straight-line code that decides what is to be done and
//! reduces the results. `cluster` gets each stage's tasks done by whatever workers there are, and
//! knows nothing of handwriting. [`Coordinator`] joins the two.

mod cluster;
mod coordinator;
mod error;
mod job;

pub use cluster::{Options, STATUS_FILE, Watch};
pub use coordinator::Coordinator;
pub use error::JobError;
pub use job::{Job, Learning, MixtureReport, ModelSource, RecipeSource, Scope, Summary};
