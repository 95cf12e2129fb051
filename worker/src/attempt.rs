//! One try at one task, which may be cancelled.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use ductus_archive::Location;
use tokio_util::sync::CancellationToken;

use crate::{error::TaskError, state::WorkerState};

pub(crate) struct Attempt<'a> {
    pub state: &'a WorkerState,
    /// The folder that the task's pages are in.
    pub root: &'a Location,
    pub cancel: &'a CancellationToken,
}

impl Attempt<'_> {
    /// Fails once the task is no longer needed.
    pub fn check_cancelled(&self) -> Result<(), TaskError> {
        if self.cancel.is_cancelled() { Err(TaskError::Cancelled) } else { Ok(()) }
    }

    /// Maps `items` in order, until one fails or the task is cancelled. It does so on up to
    /// `readers` plain threads, on which `work` may wait for storage and for memory.
    pub fn map_blocking<I: Sync, T: Send>(
        &self,
        readers: usize,
        items: &[I],
        work: impl Fn(&I) -> Result<T, TaskError> + Sync,
    ) -> Result<Vec<T>, TaskError> {
        let next = AtomicUsize::new(0);
        let mut results = thread::scope(|scope| {
            let others: Vec<_> = (1..readers.min(items.len()))
                .map(|_| scope.spawn(|| self.take_items(items, &next, &work)))
                .collect();
            let mut results = self.take_items(items, &next, &work);
            for other in others {
                results.extend(other.join().expect("a reader panicked"));
            }
            results
        });
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Does the `next` item for as long as there is one. Returns the results with their indices.
    fn take_items<I, T>(
        &self,
        items: &[I],
        next: &AtomicUsize,
        work: impl Fn(&I) -> Result<T, TaskError>,
    ) -> Vec<(usize, Result<T, TaskError>)> {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            let result = self.check_cancelled().and_then(|()| work(item));
            if result.is_err() {
                // This stops the other readers too.
                next.store(items.len(), Ordering::Relaxed);
            }
            results.push((index, result));
        }
    }
}
