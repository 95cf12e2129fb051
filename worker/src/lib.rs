//! Runs a coordinator's tasks.
//!
//! [`work`] is the connection loop: it joins, pulls tasks and reports, and joins again whenever
//! the coordinator was lost. The tasks themselves are plain functions that know nothing of gRPC,
//! and compute on the threads that the [`Options`] name.

mod attempt;
mod cache;
mod connection;
mod error;
mod isolation;
mod memory;
mod options;
mod pages;
mod session;
mod state;
mod tasks;
mod watchdog;

pub use connection::work;
pub use error::{TaskError, WorkerError};
pub use isolation::try_pages;
pub use memory::default_memory;
pub use options::{ChildCommand, DEFAULT_WAIT, Options};
