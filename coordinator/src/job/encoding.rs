//! Giving every page a vector, and doing no more for that than is needed.

use std::collections::BTreeMap;

use ductus_archive::{Location, PageRecord, Part, Shard, Skipped};
use ductus_model::Model;
use ductus_proto::{Product, Reuse, Work};
use rayon::prelude::*;

use super::{
    page_set::PageSet,
    request::Scope,
    stages::{PageStage, Stages, shard_size},
    stored_vectors::{StoredShard, StoredVectors},
    summary::Summary,
};
use crate::error::JobError;

/// The contents of an archive.
#[derive(Default)]
pub(super) struct Encoded {
    /// What became of each page.
    pub records: Vec<PageRecord>,
    /// In page order.
    pub shards: Vec<Shard>,
}

/// Has the workers write shards for all pages that are not in a `stored` shard which can stay.
/// They copy the vectors that exist, and read only the other pages.
pub(super) fn encode(
    stages: &mut Stages,
    scope: Scope,
    model: &Model,
    set: PageSet,
    stored: StoredVectors,
    summary: &mut Summary,
) -> Result<Encoded, JobError> {
    let page_count = set.pages.len();
    let index = RowIndex::new(&stored.shards, page_count);
    let mut skipped = stored.skipped;
    let is_part = stages.part.is_some();
    let wanted = (0..page_count).filter(|&position| match index.shard_of(position) {
        // Parts leave it to the merge to close the gaps in old shards.
        Some(shard) => !shard.can_stay && !is_part,
        None => !skipped.contains_key(&position),
    });

    // By the whole archive, or updates and parts would each leave dozens of small shards.
    let archive_size = page_count * stages.part.map_or(1, Part::parts);
    let stage = PageStage {
        title: "Encoding",
        unit: "pages",
        model: Some(model),
        set: &set,
        task_size: shard_size(archive_size, model),
        work: &|positions| Work::Encode { whiten: true, reuse: index.reuse(positions) },
    };
    let resumed = stages.resume(&stage, wanted.collect())?;
    if scope == Scope::Merge {
        let mut missing = resumed.left.iter().filter(|&&position| index.is_new(position));
        if let Some(&first) = missing.next() {
            let example = set.pages[first].id();
            return Err(JobError::PartsMissing { pages: 1 + missing.count(), example });
        }
    }

    // By the position of their first page.
    let mut shards = BTreeMap::new();
    for kept in stored.shards.iter().filter(|stored| stored.can_stay) {
        shards.insert(kept.rows[0].0, kept.shard.clone());
    }
    let mut written = Vec::new();
    for task in stages.finish(&stage, resumed)? {
        let is_new: Vec<bool> = task.kept().map(|position| index.is_new(position)).collect();
        skipped.extend(task.skipped().map(|(position, reason)| (position, reason.clone())));
        if let Product::Shard(shard) = task.outcome.product {
            shards.insert(task.positions[0], shard.clone());
            written.push((shard, is_new));
        }
    }
    count_new_pages(&stages.output.shard_folder(), &written, summary)?;
    summary.unchanged = (0..page_count).filter(|&position| !index.is_new(position)).count();

    let mut records = Vec::with_capacity(page_count);
    for (position, page) in set.pages.into_iter().enumerate() {
        records.push(PageRecord { page, skipped: skipped.remove(&position) });
    }
    summary.skipped = records.iter().filter_map(PageRecord::as_skipped).collect();
    if shards.is_empty()
        && !is_part
        && let Some(Skipped { id, reason }) = summary.skipped.first().cloned()
    {
        return Err(JobError::NoUsablePage { root: set.root, id, reason });
    }
    Ok(Encoded { records, shards: shards.into_values().collect() })
}

/// Counts the new pages, and what was done to them. Each shard comes with whether its rows are new.
fn count_new_pages(
    folder: &Location,
    shards: &[(Shard, Vec<bool>)],
    summary: &mut Summary,
) -> Result<(), JobError> {
    let corrections = shards.par_iter().map(|(shard, is_new)| {
        let rows = shard.pages(folder)?.into_iter().zip(is_new).filter(|(_, is_new)| **is_new);
        Ok(rows.map(|(row, _)| (row.turn, row.print)).collect())
    });
    for (turn, print) in corrections.collect::<Result<Vec<Vec<_>>, JobError>>()?.concat() {
        summary.encoded += 1;
        summary.turned += usize::from(turn != 0);
        summary.with_print += usize::from(print != 0);
    }
    Ok(())
}

/// Where each page's stored vector is.
struct RowIndex<'a> {
    shards: &'a [StoredShard],
    /// For each page, the index of its shard and its row there.
    rows: Vec<Option<(u32, u32)>>,
}

impl<'a> RowIndex<'a> {
    fn new(shards: &'a [StoredShard], pages: usize) -> Self {
        let mut rows = vec![None; pages];
        for (index, shard) in (0..).zip(shards) {
            for &(position, row) in &shard.rows {
                rows[position] = Some((index, row));
            }
        }
        Self { shards, rows }
    }

    fn shard_of(&self, position: usize) -> Option<&StoredShard> {
        self.rows[position].map(|(index, _)| &self.shards[index as usize])
    }

    /// Whether the page has no vector from a finished run.
    fn is_new(&self, position: usize) -> bool {
        self.shard_of(position).is_none_or(|shard| !shard.whitened)
    }

    /// The stored vectors of a task that has the pages at `positions`.
    fn reuse(&self, positions: &[usize]) -> Vec<Reuse> {
        let mut by_shard = BTreeMap::new();
        for (in_task, &position) in (0..).zip(positions) {
            let Some((index, row)) = self.rows[position] else { continue };
            let StoredShard { shard, whitened, .. } = &self.shards[index as usize];
            let reuse = by_shard.entry(index).or_insert_with(|| Reuse {
                shard: shard.clone(),
                whitened: *whitened,
                rows: Vec::new(),
            });
            reuse.rows.push((in_task, row));
        }
        by_shard.into_values().collect()
    }
}
