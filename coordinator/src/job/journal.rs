//! A small file for each task of a stage, so that a restart does none of them twice.
//!
//! The file is empty from when the task is first handed out, and holds its outcome once that has
//! been checked. An empty one therefore marks a task that may have crashed the coordinator's own
//! worker.

use ductus_archive::{ArchiveError, Location, Output, Page, Part, checksum, scratch};
use ductus_proto::{Chunk, Outcome, Product, Task, Work, supervector_folder};
use rayon::prelude::*;

use crate::cluster::{Refusal, StageHooks};

/// 96 bits of a hash, in hexadecimal, make a clash among even millions of tasks unthinkable.
const NAME_LENGTH: usize = 24;
/// The header of a `.npy` matrix takes 128 bytes. A shard with more to spare has other dimensions.
const LONGEST_HEADER: u64 = 256;

pub(super) struct Journal {
    folder: Location,
    /// Starts our files' names, so that parts which run side by side read only their own.
    prefix: String,
    /// The sorted names that earlier runs left.
    names: Vec<String>,
    work_folder: Location,
    shard_folder: Location,
    /// The length of the model's vectors.
    dimensions: usize,
}

fn name_for(value: &impl serde::Serialize) -> String {
    checksum(&scratch::encode(value))[..NAME_LENGTH].to_owned()
}

impl Journal {
    /// The journal of the tasks that differ from `template` only in their pages.
    pub fn open(
        output: &Output,
        template: &Task,
        part: Option<Part>,
        dimensions: usize,
    ) -> Result<Self, ArchiveError> {
        let work_folder = output.work_folder();
        let folder = work_folder.join("journal").join(&name_for(template));
        let prefix = part.map(|part| format!("{}-", part.name())).unwrap_or_default();
        let mut names = folder.names()?;
        names.retain(|name| name.starts_with(&prefix));
        let shard_folder = match template.work {
            Work::Encode { whiten: true, .. } => output.shard_folder(),
            _ => supervector_folder(&work_folder),
        };
        Ok(Self { folder, prefix, names, work_folder, shard_folder, dimensions })
    }

    fn name(&self, task: &Task) -> String {
        format!("{}{}", self.prefix, name_for(&task.pages))
    }

    /// Whether an earlier run handed `task` out.
    pub fn was_started(&self, task: &Task) -> bool {
        self.names.binary_search(&self.name(task)).is_ok()
    }

    /// The pages and outcomes of the tasks that earlier runs finished, if their files are there.
    pub fn finished(&self) -> Result<Vec<(Vec<Page>, Outcome)>, ArchiveError> {
        let entries =
            self.names.par_iter().map(|name| match scratch::load(&self.folder.join(name))? {
                Some((pages, outcome)) if self.is_stored(&outcome)? => Ok(Some((pages, outcome))),
                _ => Ok(None),
            });
        entries.filter_map(Result::transpose).collect()
    }

    fn is_stored(&self, outcome: &Outcome) -> Result<bool, ArchiveError> {
        match &outcome.product {
            Product::Chunk { name, .. } => Chunk::location(&self.work_folder, name).exists(),
            Product::Shard(shard) => {
                let values = size_of::<f32>() * shard.rows * self.dimensions;
                let header = shard.bytes.checked_sub(values as u64);
                Ok(header.is_some_and(|header| header <= LONGEST_HEADER)
                    && shard.is_present(&self.shard_folder)?)
            }
            _ => Ok(true),
        }
    }
}

impl StageHooks for Journal {
    fn start(&self, task: &Task) -> Result<(), ArchiveError> {
        self.folder.join(&self.name(task)).write_unsynced(&[])
    }

    fn accept(&self, task: &Task, outcome: &Outcome) -> Result<(), Refusal> {
        if !self.is_stored(outcome)? {
            let cause = "the file that a worker reported is not in the output folder, which every machine must share";
            return Err(Refusal::Invalid(cause.into()));
        }
        let entry = scratch::encode(&(&task.pages, outcome));
        // If a power cut loses this, the task is merely done again.
        Ok(self.folder.join(&self.name(task)).write_unsynced(&entry)?)
    }
}
