//! The threads and the memory that a call may use.

use std::{io, num::NonZeroUsize, sync::Arc, thread};

use ductus_proto::Dialer;
use ductus_worker::ChildCommand;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Error;

/// More is a slip of the keyboard, which could bring the machine down.
const MOST_THREADS: usize = 4096;
/// Tokio's threads only move messages, and this many serve hundreds of workers.
const MOST_MESSAGE_THREADS: usize = 4;

/// What the workers in this process may use.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// Threads for computing; by default one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The bytes to plan for; by default 1 GiB a thread, and at most 60% of the machine's.
    pub memory: Option<u64>,
    /// How to start a child process, in which pages are tried that may have crashed a worker.
    /// Without it, such a page cannot be found and skipped.
    pub child_command: Option<ChildCommand>,
}

impl Resources {
    /// Starts the threads, and returns the options for each of `workers` that share them.
    pub(crate) fn worker_options(
        &self,
        dialer: Dialer,
        workers: usize,
    ) -> Result<ductus_worker::Options, Error> {
        let defaults = ductus_worker::Options::new(dialer, Arc::new(thread_pool(self.threads)?));
        Ok(ductus_worker::Options {
            memory: self.memory.unwrap_or(defaults.memory) / workers as u64,
            child_command: self.child_command.clone(),
            ..defaults
        })
    }
}

/// A pool for one call. Rayon's global one can be sized only once, and is the calling program's.
pub(crate) fn thread_pool(threads: Option<NonZeroUsize>) -> Result<ThreadPool, Error> {
    // Rayon takes 0 for its default.
    let threads = threads.map_or(0, NonZeroUsize::get);
    if threads > MOST_THREADS {
        return Err(Error::TooManyThreads(MOST_THREADS));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::Threads(io::Error::other(error)))
}

/// Runs `work` to its end on this thread, with a runtime of its own.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_MESSAGE_THREADS))
        .enable_all()
        .build()
        .map_err(Error::Threads)?;
    let result = runtime.block_on(work);
    // A page that is still being computed is of no use now. Its thread ends when the page does.
    runtime.shutdown_background();
    result
}
