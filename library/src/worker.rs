//! Working for a coordinator in another process.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use ductus_proto::{Dialer, JoinFile};
use tokio_util::sync::CancellationToken;

use crate::{
    error::Error,
    resources::{Resources, block_on},
};

/// Where a coordinator is.
#[derive(Clone, Debug)]
pub enum Contact {
    /// At this `host:port` on this machine, with no TLS and no token.
    Loopback(String),
    /// Wherever its join file says.
    JoinFile {
        /// The file.
        path: PathBuf,
        /// A `host:port` that replaces the file's.
        address: Option<String>,
    },
}

impl Contact {
    pub(crate) fn dialer(&self) -> Dialer {
        match self.clone() {
            Self::Loopback(address) => Dialer::Loopback(address),
            Self::JoinFile { path, address } => Dialer::Secure { join_file: path, address },
        }
    }
}

/// Does a coordinator's tasks until its job is done. It waits for as long as `wait` whenever the
/// coordinator is not there. Cancelling `stop` hands the running tasks back.
pub fn work(
    contact: &Contact,
    resources: &Resources,
    wait: Duration,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let options = ductus_worker::Options { wait, ..resources.worker_options(contact.dialer(), 1)? };
    block_on(async { Ok(ductus_worker::work(options, stop.clone()).await?) })?;
    // An engine restarts what fails, and a pre-empted worker is wanted back.
    if stop.is_cancelled() { Err(Error::WorkerStopped) } else { Ok(()) }
}

/// Makes a join file ahead of its job, with the coordinator's key beside it as `path.key`.
pub fn create_join_file(path: &Path) -> Result<(), Error> {
    if path.exists() {
        return Err(Error::JoinFileExists(path.to_owned()));
    }
    JoinFile::read_or_create(path)?;
    Ok(())
}
