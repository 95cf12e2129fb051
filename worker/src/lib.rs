//! Runs a coordinator's tasks.
//!
//! [`work`] is the connection loop: it joins, pulls tasks and reports, and joins again whenever
//! the coordinator was lost. The tasks themselves are plain functions that know nothing of gRPC,
//! and compute on rayon's global pool.

mod cache;
mod connection;
mod error;
mod memory;
mod pages;
mod rehearsal;
mod session;
mod tasks;
mod watchdog;

pub use connection::{Options, work};
pub use error::{TaskError, WorkerError};
pub use memory::default_memory;
pub use rehearsal::rehearse;
