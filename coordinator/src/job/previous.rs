//! The archive that an earlier run finished, and what of it still holds.

use std::ops::Range;

use ductus_archive::{
    Archive, ArchiveError, Listing, Location, Output, Page, PageRecord, Row, Shard,
};
use ductus_model::Model;
use rayon::prelude::*;

use super::{
    page_set::PageSet,
    request::{Job, Scope},
    stored_vectors::{StoredShard, StoredVectors},
    summary::Summary,
};
use crate::error::JobError;

/// A rerun stops if more than one page in this many has vanished. Tidying up removes fewer, and a
/// share that is not mounted removes more.
const VANISHED_ONE_IN: usize = 20;

/// Empty for a new archive.
#[derive(Default)]
pub(super) struct Previous {
    archive: Option<Archive>,
    /// Sorted by file and index.
    records: Vec<PageRecord>,
}

impl Previous {
    pub fn read(job: &Job, output: &Output) -> Result<Self, ArchiveError> {
        let replaces_everything = job.retrain && job.scope != Scope::ModelOnly;
        match Self::read_undamaged(output) {
            Err(ArchiveError::Damaged { .. } | ArchiveError::Lost(_)) if replaces_everything => {
                Ok(Self::default())
            }
            other => other,
        }
    }

    fn read_undamaged(output: &Output) -> Result<Self, ArchiveError> {
        let Some(archive) = output.previous()? else { return Ok(Self::default()) };
        Ok(Self { records: archive.records()?, archive: Some(archive) })
    }

    pub fn archive(&self) -> Option<&Archive> {
        self.archive.as_ref()
    }

    /// Counts the changed and the vanished pages, and refuses a listing that lacks too many.
    pub fn count_changes(
        &self,
        job: &Job,
        listing: &Listing,
        summary: &mut Summary,
    ) -> Result<(), JobError> {
        // A part lists only its own share, so it cannot tell what has vanished.
        let Some(archive) = self.archive().filter(|_| job.part().is_none()) else { return Ok(()) };
        let old_root = &archive.manifest().root;
        let has_moved = are_apart(&listing.root, old_root);
        let mut is_present = vec![false; self.records.len()];
        for file in &listing.files {
            let found = self.records_of(&listing.root, &file.file);
            let records = self.records[found.clone()].iter();
            let changed = records.filter(|record| !file.is_unchanged(&record.page)).count();
            // Volumes number their files alike. A scan that has only moved has kept its size and
            // age, so this is another volume's.
            if has_moved && changed > 0 {
                continue;
            }
            summary.changed += changed;
            is_present[found].fill(true);
        }

        let total = self.records.len();
        summary.removed = is_present.iter().filter(|&&is_present| !is_present).count();
        if summary.removed * VANISHED_ONE_IN > total && !job.prune {
            let first = is_present.iter().position(|&is_present| !is_present);
            let example = old_root.join(&self.records[first.expect("one has vanished")].page.file);
            return Err(JobError::Vanished { vanished: summary.removed, total, example });
        }
        Ok(())
    }

    /// How many pages each file has, where that is known and need not be checked again.
    pub fn page_counts(&self, listing: &Listing, retry_skipped: bool) -> Vec<Option<u32>> {
        let counts = listing.files.iter().map(|file| {
            let record = &self.records[self.unchanged_records(&listing.root, file)?.start];
            let is_retried = retry_skipped && record.skipped.is_some();
            (!is_retried).then_some(record.page.count)
        });
        counts.collect()
    }

    /// The vectors, and the reasons for skipping, that hold for `pages`, if `model` made them.
    pub fn into_vectors(
        self,
        model: &Model,
        pages: &PageSet,
        retry_skipped: bool,
    ) -> Result<Option<StoredVectors>, ArchiveError> {
        let Some(archive) = self.archive().filter(|it| it.manifest().model_hash == model.hash())
        else {
            return Ok(None);
        };
        let mut stored = StoredVectors::new(Vec::new());
        // For each record with a vector, where its page now is among `pages`.
        let mut positions = vec![None; self.records.len()];
        for (position, page) in pages.pages.iter().enumerate() {
            let Some(mut found) = self.unchanged_records(&pages.root, page) else { continue };
            let Some(record) = found.nth(page.index as usize) else { continue };
            match &self.records[record].skipped {
                None => positions[record] = Some(position),
                Some(_) if retry_skipped => {}
                Some(reason) => {
                    stored.skipped.insert(position, reason.clone());
                }
            }
        }

        let folder = archive.shard_folder();
        let shards = archive.manifest().shards.par_iter().map(|shard| {
            let rows = readable_rows(shard, &folder)?;
            Ok(self.match_rows(shard, &rows, &positions, pages))
        });
        stored.shards = shards.collect::<Result<_, ArchiveError>>()?;
        Ok(Some(stored))
    }

    /// Finds the `rows` of a shard among `pages`, by the `positions` of the records.
    fn match_rows(
        &self,
        shard: &Shard,
        rows: &[Row],
        positions: &[Option<usize>],
        pages: &PageSet,
    ) -> StoredShard {
        let mut matches = Vec::new();
        let mut has_new_ids = false;
        for (number, row) in (0..).zip(rows) {
            let record = self.records_named(&row.file).nth(row.index as usize);
            if let Some(position) = record.and_then(|record| positions[record]) {
                has_new_ids |= pages.pages[position].id() != row.id;
                matches.push((position, number));
            }
        }
        let can_stay = !has_new_ids && matches.len() == shard.rows;
        StoredShard { shard: shard.clone(), whitened: true, rows: matches, can_stay }
    }

    /// The records of `page`'s file, if that has not changed since.
    fn unchanged_records(&self, root: &Location, page: &Page) -> Option<Range<usize>> {
        let found = self.records_of(root, &page.file);
        let first = self.records[found.clone()].first()?;
        page.is_unchanged(&first.page).then_some(found)
    }

    /// The records of the file that is now `file` below `root`.
    ///
    /// With an input added or taken away the root moves up or down, and files keep their place.
    /// Any other new root means that the scans have moved, and files keep their names.
    fn records_of(&self, root: &Location, file: &str) -> Range<usize> {
        let Some(archive) = self.archive() else { return 0..0 };
        let old_root = &archive.manifest().root;
        if root == old_root || are_apart(root, old_root) {
            return self.records_named(file);
        }
        root.join(file).relative_to(old_root).map_or(0..0, |file| self.records_named(file))
    }

    fn records_named(&self, file: &str) -> Range<usize> {
        let start = self.records.partition_point(|record| *record.page.file < *file);
        start..start + self.records[start..].partition_point(|record| record.page.file == file)
    }
}

/// Whether neither folder is in the other.
fn are_apart(a: &Location, b: &Location) -> bool {
    a.relative_to(b).is_none() && b.relative_to(a).is_none()
}

/// The rows of a shard, or none if it is missing or damaged.
fn readable_rows(shard: &Shard, folder: &Location) -> Result<Vec<Row>, ArchiveError> {
    if shard.is_present(folder)? {
        match shard.pages(folder) {
            Err(ArchiveError::DamagedShard(_)) => {}
            rows => return rows,
        }
    }
    tracing::warn!("shard {} is missing or damaged; its pages are encoded anew", shard.name);
    Ok(Vec::new())
}
