//! What the tasks of one job share on one worker.

use std::sync::Arc;

use ductus_archive::{Location, Page, Volumes};
use ductus_model::Description;
use ductus_proto::Chunk;
use rayon::ThreadPool;

use crate::{cache::Cache, memory::Budget, watchdog::Watchdog};

pub(crate) struct WorkerState {
    pub shard_folder: Location,
    pub work_folder: Location,
    pub threads: Arc<ThreadPool>,
    /// Apart from `page_memory`, because a file is held while its pages wait for theirs.
    pub file_memory: Budget,
    pub page_memory: Budget,
    pub volumes: Volumes,
    pub watchdog: Watchdog,
    /// Training chunks, by name.
    pub chunks: Cache<String, Chunk>,
    /// All descriptors of sampled pages that will be encoded.
    pub descriptors: Cache<(Location, Page), Description>,
}

impl WorkerState {
    pub fn new(
        shard_folder: Location,
        work_folder: Location,
        threads: Arc<ThreadPool>,
        memory: u64,
    ) -> Self {
        // Pages under way get most, since they must fit for the threads to be busy, while a full
        // cache only costs time. Volumes come on top: on disk they are mapped, not held.
        Self {
            shard_folder,
            work_folder,
            threads,
            file_memory: Budget::new(memory / 8),
            page_memory: Budget::new(memory / 2),
            volumes: Volumes::new(memory / 8),
            watchdog: Watchdog::default(),
            chunks: Cache::new(memory / 8),
            descriptors: Cache::new(memory / 4),
        }
    }
}
