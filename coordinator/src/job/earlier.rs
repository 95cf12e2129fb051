//! The archive that an earlier run finished, and what of it still holds.

use std::ops::Range;

use ductus_archive::{
    Archive, ArchiveError, Listing, Location, Manifest, Output, Page, PageRecord,
};
use ductus_model::Model;
use rayon::prelude::*;

use super::{
    Job, Scope, Summary,
    encoding::{Source, Stock},
    page_set::PageSet,
};
use crate::JobError;

/// A rerun stops if more than one page in this many has vanished.
const VANISHED_ONE_IN: usize = 20;

/// Empty for a new archive.
#[derive(Default)]
pub(super) struct Earlier {
    archive: Option<Archive>,
    /// Sorted by file and index.
    records: Vec<PageRecord>,
}

/// Whether neither folder is in the other.
fn are_apart(a: &Location, b: &Location) -> bool {
    a.relative_to(b).or(b.relative_to(a)).is_none()
}

impl Earlier {
    pub fn read(job: &Job, output: &Output) -> Result<Self, JobError> {
        let read = || {
            let archive = output.previous()?;
            let records = archive.as_ref().map(Archive::records).transpose()?.unwrap_or_default();
            Ok(Self { archive, records })
        };
        match read() {
            Err(ArchiveError::Damaged { .. } | ArchiveError::Lost(_))
                if job.retrain && job.scope != Scope::ModelOnly =>
            {
                Ok(Self::default())
            }
            other => Ok(other?),
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.archive.as_ref().map(Archive::manifest)
    }

    pub fn model(&self) -> Result<Option<Model>, JobError> {
        Ok(self.archive.as_ref().map(Archive::model).transpose()?)
    }

    /// The records of the file that is now `file` below `root`.
    ///
    /// With an input added or taken away the root moves up or down, and files keep their place.
    /// Any other new root means that the scans have moved, and files keep their names.
    fn find(&self, root: &Location, file: &str) -> Range<usize> {
        let Some(old_root) = self.manifest().map(|manifest| &manifest.root) else { return 0..0 };
        if root == old_root || are_apart(root, old_root) {
            return self.named(file);
        }
        root.join(file).relative_to(old_root).map_or(0..0, |file| self.named(file))
    }

    fn named(&self, file: &str) -> Range<usize> {
        let start = self.records.partition_point(|record| *record.page.file < *file);
        start..start + self.records[start..].partition_point(|record| record.page.file == file)
    }

    /// The records of `page`'s file, if that has not changed since.
    pub fn unchanged(&self, root: &Location, page: &Page) -> Option<Range<usize>> {
        Some(self.find(root, &page.file))
            .filter(|found| !found.is_empty() && page.is_unchanged(&self.records[found.start].page))
    }

    /// How many pages `file` has, if that is known and need not be checked again.
    pub fn count(&self, root: &Location, file: &Page, retry_skipped: bool) -> Option<u32> {
        let record = &self.records[self.unchanged(root, file)?.start];
        (!retry_skipped || record.skipped.is_none()).then_some(record.page.count)
    }

    /// Counts the changed and the vanished pages, and refuses a listing that lacks too many.
    pub fn changes(&self, job: &Job, listing: &Listing) -> Result<Summary, JobError> {
        let Some(manifest) = self.manifest().filter(|_| job.part().is_none()) else {
            return Ok(Summary::default());
        };
        let (mut present, mut changed) = (vec![false; self.records.len()], 0);
        let has_moved = are_apart(&listing.root, &manifest.root);
        for file in &listing.files {
            let found = self.find(&listing.root, &file.file);
            // Volumes number their files alike. A scan that has moved has kept its size and age.
            let is_another = |record: &PageRecord| !file.is_unchanged(&record.page);
            let others = self.records[found.clone()].iter().filter(|r| is_another(r)).count();
            if has_moved && others > 0 {
                continue;
            }
            changed += others;
            present[found].fill(true);
        }
        let (removed, total) = (present.iter().filter(|&&found| !found).count(), present.len());
        if removed * VANISHED_ONE_IN > total && !job.prune {
            let first = present.iter().position(|&found| !found).expect("some page has vanished");
            let example = manifest.root.join(&self.records[first].page.file);
            return Err(JobError::Vanished { vanished: removed, total, example });
        }
        Ok(Summary { changed, removed, ..Summary::default() })
    }

    /// Adds to `stock` the vectors and verdicts that hold for `pages` under `model`.
    pub fn stock(
        &self,
        model: &Model,
        pages: &PageSet,
        retry_skipped: bool,
        stock: &mut Stock,
    ) -> Result<(), JobError> {
        let Some(archive) =
            self.archive.as_ref().filter(|a| a.manifest().model_hash == model.hash())
        else {
            return Ok(());
        };
        let mut position_of = vec![None; self.records.len()];
        for (position, page) in pages.pages.iter().enumerate() {
            let Some(found) = self.unchanged(&pages.root, page) else { continue };
            let Some(index) = found.into_iter().nth(page.index as usize) else { continue };
            match &self.records[index].skipped {
                Some(_) if retry_skipped => {}
                Some(reason) => drop(stock.skipped.insert(position, reason.clone())),
                None => position_of[index] = Some(position),
            }
        }

        let folder = archive.shard_folder();
        let sources = archive.manifest().shards.par_iter().map(|shard| {
            let rows = match shard.is_present(&folder)?.then(|| shard.pages(&folder)) {
                None | Some(Err(ArchiveError::DamagedShard(_))) => {
                    tracing::warn!(
                        "shard {} is missing or damaged; its pages are encoded anew",
                        shard.name
                    );
                    Vec::new()
                }
                Some(rows) => rows?,
            };
            let mut source =
                Source { shard: shard.clone(), finished: true, rows: Vec::new(), intact: false };
            let mut renamed = false;
            for (number, row) in (0..).zip(rows) {
                if let Some(position) =
                    self.named(&row.file).nth(row.index as usize).and_then(|i| position_of[i])
                {
                    renamed |= pages.pages[position].id() != row.id;
                    source.rows.push((position, number));
                }
            }
            source.intact = !renamed && source.rows.len() == shard.rows;
            Ok(source)
        });
        // Finished vectors make supervectors of the same model needless.
        stock.sources = sources.collect::<Result<_, ArchiveError>>()?;
        Ok(())
    }
}
