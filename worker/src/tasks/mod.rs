//! The tasks, as plain blocking functions.

mod encode;
mod train;

use std::collections::BTreeMap;

use ductus_archive::{Location, Page, Volumes};
use ductus_features::Descriptors;
use ductus_model::Model;
use ductus_proto::{Chunk, Malformed, Outcome, Product, Task, Work};
use tokio_util::sync::CancellationToken;

use crate::{
    TaskError,
    cache::Cache,
    memory::Budget,
    pages::{MAX_READERS, Verdict},
    watchdog::Watchdog,
};

/// What the tasks of one job share on one worker.
pub(crate) struct Site {
    pub shard_folder: Location,
    pub work_folder: Location,
    /// Apart from `page_memory`, because a file is held while its pages wait for theirs.
    pub file_memory: Budget,
    pub page_memory: Budget,
    pub volumes: Volumes,
    pub watchdog: Watchdog,
    /// Training chunks, by name.
    pub chunks: Cache<String, Chunk>,
    /// All descriptors of sampled pages that will be encoded.
    pub described: Cache<(Location, Page), Vec<Descriptors>>,
}

impl Site {
    pub fn new(shard_folder: Location, work_folder: Location, memory: u64) -> Self {
        Self {
            shard_folder,
            work_folder,
            file_memory: Budget::new(memory / 8),
            page_memory: Budget::new(memory / 2),
            volumes: Volumes::new(memory / 8),
            watchdog: Watchdog::default(),
            chunks: Cache::new(memory / 8),
            described: Cache::new(memory / 4),
        }
    }
}

/// One go at one task.
pub(crate) struct Attempt<'a> {
    pub site: &'a Site,
    pub root: &'a Location,
    pub cancel: &'a CancellationToken,
}

/// The pages of a task that are still in the running, and why the others are not.
struct Roll<'a> {
    pages: &'a [Page],
    skipped: BTreeMap<u32, String>,
}

impl<'a> Roll<'a> {
    /// The positions and pages that are not skipped.
    fn left(&self) -> (Vec<u32>, Vec<&'a Page>) {
        (0..).zip(self.pages).filter(|(at, _)| !self.skipped.contains_key(at)).unzip()
    }

    /// Notes the pages at `positions` that were skipped, and returns what the others gave.
    fn sift<T>(&mut self, positions: Vec<u32>, verdicts: Vec<Verdict<T>>) -> BTreeMap<u32, T> {
        let mut kept = BTreeMap::new();
        for (at, verdict) in positions.into_iter().zip(verdicts) {
            match verdict {
                Ok(value) => drop(kept.insert(at, value)),
                Err(reason) => drop(self.skipped.insert(at, reason)),
            }
        }
        kept
    }
}

impl Attempt<'_> {
    /// Does `task`, leaving out the pages that are `skipped` already.
    pub fn run(
        &self,
        task: &Task,
        model: Option<&Model>,
        skipped: BTreeMap<u32, String>,
    ) -> Result<Outcome, TaskError> {
        let mut roll = Roll { pages: &task.pages, skipped };
        let model = model.ok_or(Malformed("a task without its model"));
        let product = match &task.work {
            Work::Count => Product::Counts(self.count(&roll.left().1)?),
            &Work::Sample { per_page, keep } => self.sample(model?, &mut roll, per_page, keep)?,
            Work::Accumulate { chunks } => self.accumulate(model?, chunks)?,
            Work::Encode { finish, reuse } => self.encode(model?, &mut roll, *finish, reuse)?,
        };
        Ok(Outcome { skipped: roll.skipped, product })
    }

    /// The number of pages in each file.
    pub fn count(&self, files: &[&Page]) -> Result<Vec<u32>, TaskError> {
        // This is nearly all waiting for the storage, so it does not go by the cores.
        self.fan_out(MAX_READERS / 2, files, |page| {
            let file = self.root.join(&page.file);
            // Only a PDF is read whole, and its name is a good enough hint for a budget.
            let is_pdf = page.file.to_ascii_lowercase().ends_with(".pdf");
            let _memory = is_pdf.then(|| self.site.file_memory.borrow(page.bytes));
            Ok(file.count_pages(page.bytes)?)
        })
    }

    pub fn go_on(&self) -> Result<(), TaskError> {
        if self.cancel.is_cancelled() { Err(TaskError::Cancelled) } else { Ok(()) }
    }
}
