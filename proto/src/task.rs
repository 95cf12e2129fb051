//! What a worker is asked to do, and what it answers.

use std::collections::BTreeMap;

use ductus_archive::{Location, Page, Shard};
use serde::{Deserialize, Serialize};

/// How the reason starts for a page that is skipped because it crashes processes.
pub const CRASHED: &str = "crashed or hung a process three times";

/// A unit of work. Its outcome depends on nothing but the task and the files it names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The hash of the model to use; empty for [`Work::Count`].
    pub model: String,
    /// The folder that the pages' files are in.
    pub root: Location,
    /// The pages, sorted; none for [`Work::Accumulate`].
    pub pages: Vec<Page>,
    /// What to do with them.
    pub work: Work,
}

/// The kinds of task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Count the pages of each file.
    Count,
    /// Store some of each page's descriptors as a [`Chunk`](crate::Chunk).
    Sample {
        /// How many; all if absent.
        per_page: Option<u64>,
        /// Whether the pages will be encoded later, so that caching their descriptors pays.
        keep: bool,
    },
    /// Sum the statistics of every page in these chunks.
    Accumulate {
        /// The chunks' names.
        chunks: Vec<String>,
    },
    /// Write the pages' vectors as a shard.
    Encode {
        /// Whether these are the archive's vectors, or supervectors to fit the page whitening on.
        whiten: bool,
        /// Pages that need not be read, because their vectors exist.
        reuse: Vec<Reuse>,
    },
}

/// Vectors that an existing shard has for some of a task's pages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reuse {
    /// The shard.
    pub shard: Shard,
    /// Whether it is one of the archive's, or holds supervectors in the [`supervector_folder`].
    pub whitened: bool,
    /// Pairs of a position in the task's pages and a row of the shard.
    pub rows: Vec<(u32, u32)>,
}

/// A task's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Why pages gave nothing, by their position in the task.
    pub skipped: BTreeMap<u32, String>,
    /// What the others gave.
    pub product: Product,
}

/// What a task made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Product {
    /// Every page was skipped.
    Nothing,
    /// The number of pages in each file that was not skipped.
    Counts(Vec<u32>),
    /// A chunk in the work folder.
    Chunk {
        /// Its name.
        name: String,
        /// Its descriptors, over all pages and streams.
        descriptors: u64,
    },
    /// The bytes of each stream's totals.
    Totals(Vec<Vec<u8>>),
    /// A shard.
    Shard(Shard),
}

impl Outcome {
    /// Those of `items`, one for each page of the task, whose page was not skipped.
    pub fn kept<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        (0..).zip(items).filter(|(at, _)| !self.skipped.contains_key(at)).map(|(_, item)| item)
    }
}

/// Where shards of supervectors wait, before page whitening.
pub fn supervector_folder(work_folder: &Location) -> Location {
    work_folder.join("supervectors")
}
