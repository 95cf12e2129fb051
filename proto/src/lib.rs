//! The gRPC protocol between coordinator and workers.
//!
//! [`wire`] is generated from `schema/ductus.proto`. Both sides work with [`Task`] and
//! [`Outcome`], which are converted from it with checks.

mod chunk;
mod connect;
mod convert;
mod credentials;
mod task;

pub use chunk::Chunk;
pub use connect::{Client, ConnectError, Dialer, Pipe};
pub use convert::Malformed;
pub use credentials::{CredentialsError, JoinFile};
pub use task::{CRASHED, Outcome, Product, Reuse, Task, Work, supervector_folder};

/// Messages and services, as generated.
#[allow(missing_docs)]
pub mod wire {
    tonic::include_proto!("ductus.v1");
}

/// Coordinator and workers must agree on this, since a release may change what a vector is.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The largest message. Statistics for K = 2048 and D = 128 take 8 MiB a stream, which is past
/// tonic's default.
pub const MAX_MESSAGE: usize = 1 << 30;

/// The HTTP/2 flow-control window, wide enough that a report seldom waits for it.
pub const WINDOW: u32 = 8 << 20;

/// An error and its causes, on one line.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let mut parts: Vec<String> = causes.map(ToString::to_string).collect();
    parts.dedup();
    parts.join(": ")
}
