//! Giving every page a vector, and doing no more for that than is needed.

use std::collections::BTreeMap;

use ductus_archive::{PageRecord, Part, Shard};
use ductus_model::Model;
use ductus_proto::{Product, Reuse, Work};

use super::{
    Scope, Summary,
    driver::Driver,
    page_set::PageSet,
    page_stage::{PageStage, task_size},
};
use crate::JobError;

/// The most values in a shard: 64 MiB.
const SHARD_VALUES: usize = 1 << 24;

/// What is known of the archive's pages before they are encoded.
#[derive(Default)]
pub(super) struct Stock {
    pub sources: Vec<Source>,
    /// Reasons, by position.
    pub skipped: BTreeMap<usize, String>,
}

/// A shard that has vectors for some of the archive's pages.
pub(super) struct Source {
    pub shard: Shard,
    /// Whether they are vectors, or still supervectors.
    pub finished: bool,
    /// Pairs of a position in the archive's pages and a row of the shard.
    pub rows: Vec<(usize, u32)>,
    /// Whether the shard can stay in the archive as it is.
    pub intact: bool,
}

pub(super) fn shard_size(pages: usize, model: &Model) -> usize {
    task_size(pages).min(SHARD_VALUES / model.dimensions()).max(1)
}

impl Driver<'_> {
    /// What became of each page, and the shards in page order.
    pub fn encode(
        &self,
        model: &Model,
        set: PageSet,
        Stock { sources, mut skipped }: Stock,
        summary: &mut Summary,
    ) -> Result<(Vec<PageRecord>, Vec<Shard>), JobError> {
        let mut stored: Vec<Option<(u32, u32)>> = vec![None; set.pages.len()];
        for (number, source) in (0..).zip(&sources) {
            source.rows.iter().for_each(|&(at, row)| stored[at] = Some((number, row)));
        }
        let source = |at: usize| stored[at].map(|(number, _)| &sources[number as usize]);
        let is_new = |at: usize| source(at).is_none_or(|source| !source.finished);
        // Parts leave it to the merge to close the gaps in old shards.
        let stays = |at: usize| source(at).is_some_and(|s| s.intact || self.job.part().is_some());
        let wanted: Vec<usize> =
            (0..set.pages.len()).filter(|at| !stays(*at) && !skipped.contains_key(at)).collect();

        let work = |positions: &[usize]| {
            let mut reuse = BTreeMap::new();
            for (within, (number, row)) in
                (0..).zip(positions).filter_map(|(i, &at)| Some((i, stored[at]?)))
            {
                let Source { shard, finished, .. } = &sources[number as usize];
                let new = || Reuse { shard: shard.clone(), finished: *finished, rows: Vec::new() };
                reuse.entry(number).or_insert_with(new).rows.push((within, row));
            }
            Work::Encode { finish: true, reuse: reuse.into_values().collect() }
        };
        // By the whole archive, or updates and parts would each leave dozens of small shards.
        let task_size = shard_size(set.pages.len() * self.job.part().map_or(1, Part::parts), model);
        let stage = PageStage {
            title: "Encoding",
            unit: "pages",
            model: Some(model),
            set: &set,
            task_size,
            work: &work,
        };
        let resumed = self.resume_stage(&stage, wanted)?;
        let mut missing = resumed.left.iter().filter(|&&at| is_new(at));
        if let Some(&first) = missing.next().filter(|_| self.job.scope == Scope::Merge) {
            return Err(JobError::PartsMissing {
                pages: 1 + missing.count(),
                example: set.pages[first].id(),
            });
        }

        let intact = sources.iter().filter(|source| source.intact);
        let mut shards: Vec<(usize, Shard)> =
            intact.map(|s| (s.rows[0].0, s.shard.clone())).collect();
        for done in self.finish_stage(&stage, resumed)? {
            summary.encoded += done.kept().filter(|&at| is_new(at)).count();
            skipped.extend(done.skipped().map(|(at, reason)| (at, reason.clone())));
            if let Product::Shard(shard) = done.outcome.product {
                shards.push((done.positions[0], shard));
            }
        }
        summary.unchanged = (0..set.pages.len()).filter(|&at| !is_new(at)).count();
        shards.sort_unstable_by_key(|&(first, _)| first);
        let records = (0..)
            .zip(set.pages)
            .map(|(at, page)| PageRecord { page, skipped: skipped.remove(&at) });
        Ok((records.collect(), shards.into_iter().map(|(_, shard)| shard).collect()))
    }
}
