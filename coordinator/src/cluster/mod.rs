//! Getting tasks done by workers that come and go.

mod leases;
mod metrics;
mod options;
mod pool;
mod server;
mod service;

pub use options::Options;
pub(crate) use pool::{Pool, Refusal, Stage, StageHooks};
pub use pool::{STATUS_FILE, Watch};
pub(crate) use server::Server;
