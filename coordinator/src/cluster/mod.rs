//! Getting tasks done by workers that come and go.

mod leases;
mod metrics;
mod pool;
mod server;
mod service;

pub(crate) use pool::{Ledger, Pool, Refusal, Stage};
pub use pool::{STATUS_FILE, Watch};
pub(crate) use server::Server;
