//! How a coordinator meets its workers.

use std::{path::PathBuf, time::Duration};

/// How a coordinator meets its workers.
#[derive(Clone, Debug)]
pub struct Options {
    /// The address for workers in other processes. Without one, no socket is opened.
    pub listen: Option<String>,
    /// Turns on TLS and a token, which any address but loopback needs. It is made if need be.
    pub join_file: Option<PathBuf>,
    /// How long a worker may be silent before its tasks go to others.
    pub lease: Duration,
    /// How long to wait when there is no worker.
    pub wait: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: None,
            join_file: None,
            // Ten heartbeats, so that a worker on a busy machine may miss several.
            lease: Duration::from_secs(30),
            // A batch system may keep workers in its queue for a long time.
            wait: Duration::from_secs(3600),
        }
    }
}
