//! An archive's shards as a store of vectors. The rows are those of the shards, one after another.

use std::ops::Range;
use std::sync::Arc;

use ductus_archive::{ArchiveError, Location, Shard, Vectors};
use ductus_retrieval::index::INDEXED_ROWS;
use ductus_retrieval::store::{StoreError, Vector, VectorStore};
use rayon::prelude::*;

/// The shards, mapped into memory. A clone shares them.
#[derive(Clone)]
pub(crate) struct Shards {
    folder: Location,
    mapped: Arc<[MappedShard]>,
}

struct MappedShard {
    shard: Shard,
    vectors: Vectors,
    /// Its rows in the store.
    rows: Range<usize>,
}

impl Shards {
    /// Maps the archive's shards.
    ///
    /// Without an index every question reads all of them, so they are checked here. A search through
    /// an index reads few rows. There they are checked as they are indexed, and by [`Self::check`].
    pub(crate) fn open(archive: &ductus_archive::Archive) -> Result<Self, ArchiveError> {
        let folder = archive.shard_folder();
        let shards = &archive.manifest().shards;
        let vectors: Vec<Vectors> = shards
            .par_iter()
            .map(|shard| shard.vectors_unchecked(&folder))
            .collect::<Result<_, _>>()?;
        let mut mapped = Vec::with_capacity(shards.len());
        let mut first_row = 0;
        for (shard, vectors) in shards.iter().zip(vectors) {
            let rows = first_row..first_row + shard.rows;
            first_row = rows.end;
            mapped.push(MappedShard { shard: shard.clone(), vectors, rows });
        }
        let store = Self { folder, mapped: mapped.into() };
        if !store.needs_index() {
            store.compare_checksums(|_| true)?;
        }
        Ok(store)
    }

    /// Whether there are enough rows to be searched through an index.
    pub(crate) fn needs_index(&self) -> bool {
        self.row_count() >= INDEXED_ROWS
    }

    /// Makes sure that the shards with a `used` row are intact, before work that reads much of them.
    pub(crate) fn check(&self, used: impl Fn(usize) -> bool) -> Result<(), ArchiveError> {
        if self.needs_index() { self.compare_checksums(used) } else { Ok(()) }
    }

    fn compare_checksums(&self, used: impl Fn(usize) -> bool) -> Result<(), ArchiveError> {
        let used: Vec<&MappedShard> =
            self.mapped.iter().filter(|mapped| mapped.rows.clone().any(&used)).collect();
        used.par_iter().try_for_each(|mapped| mapped.shard.check(&mapped.vectors, &self.folder))
    }

    fn vector(&self, row: usize) -> &[f32] {
        let mapped = &self.mapped[self.mapped.partition_point(|mapped| mapped.rows.end <= row)];
        mapped.vectors.row(row - mapped.rows.start)
    }
}

impl VectorStore for Shards {
    fn row_count(&self) -> usize {
        self.mapped.last().map_or(0, |last| last.rows.end)
    }

    fn fetch(&self, rows: &[usize]) -> Result<Vec<Vector<'_>>, StoreError> {
        Ok(rows.iter().map(|&row| self.vector(row).into()).collect())
    }
}
