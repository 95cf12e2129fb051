//! How a worker runs.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use ductus_proto::Dialer;
use rayon::ThreadPool;

/// How long a worker waits for its coordinator, unless told: time for an engine to restart it.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(600);

/// How a worker runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The way to the coordinator.
    pub dialer: Dialer,
    /// The threads that it computes on. Several workers may share them.
    pub threads: Arc<ThreadPool>,
    /// The bytes to plan for, in pages under way and in caches.
    pub memory: u64,
    /// How long to wait for a coordinator that is not there, at the start or later.
    pub wait: Duration,
    /// Without one, a page that crashes processes cannot be found.
    pub child_command: Option<ChildCommand>,
}

/// Starts a process that passes its standard input to [`try_pages`](crate::try_pages), and exits
/// with status 0, or with 1 if that gives an error.
#[derive(Clone, Debug)]
pub struct ChildCommand {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
}

impl Options {
    /// Defaults for a worker that has `threads` to itself.
    pub fn new(dialer: Dialer, threads: Arc<ThreadPool>) -> Self {
        let memory = crate::memory::default_memory(threads.current_num_threads());
        Self { dialer, threads, memory, wait: DEFAULT_WAIT, child_command: None }
    }

    /// Whether the coordinator is in this process, and so has the same log.
    pub(crate) fn is_in_process(&self) -> bool {
        matches!(self.dialer, Dialer::InProcess(_))
    }
}
