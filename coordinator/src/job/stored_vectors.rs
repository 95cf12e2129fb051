//! What is known of the archive's pages before they are encoded.

use std::collections::BTreeMap;

use ductus_archive::Shard;

/// Vectors that need not be computed again, and pages that need not be tried again.
pub(super) struct StoredVectors {
    pub shards: Vec<StoredShard>,
    /// Why pages were skipped, by their position among the archive's pages.
    pub skipped: BTreeMap<usize, String>,
}

/// A shard that has vectors for some of the archive's pages.
pub(super) struct StoredShard {
    pub shard: Shard,
    /// Whether they are the archive's vectors, or supervectors that are still to be whitened.
    pub whitened: bool,
    /// Pairs of a position among the archive's pages and a row of the shard.
    pub rows: Vec<(usize, u32)>,
    /// Whether the shard can stay in the archive as it is.
    pub can_stay: bool,
}

impl StoredVectors {
    pub fn new(shards: Vec<StoredShard>) -> Self {
        Self { shards, skipped: BTreeMap::new() }
    }
}
