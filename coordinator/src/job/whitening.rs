//! Fitting the page-level whitening on the supervectors of a bounded sample of pages.

use std::collections::{BTreeMap, HashMap};

use ductus_archive::{Page, Shard};
use ductus_labels as labels;
use ductus_model::Model;
use ductus_proto::{Product, Work, raw_folder};
use rayon::prelude::*;

use super::{
    Learning,
    driver::Driver,
    encoding::{Source, Stock, shard_size},
    page_set::{PageSet, lot},
    page_stage::{PageStage, nothing_usable},
};
use crate::JobError;

/// The most values in one sample's supervectors: 1 GiB.
const MOST_VALUES: usize = 1 << 28;
/// The pages of one writer that a sample takes together.
const HANDFUL: usize = 4;

/// The pages that the whitening will be fitted on.
pub(super) struct Plan {
    /// Each sample, with the writer of each page.
    samples: Vec<(PageSet, Vec<Option<u32>>)>,
    /// Whether the first sample is from the archive itself.
    own_pages: bool,
}

impl Driver<'_> {
    pub fn plan_whitening(
        &self,
        learning: &Learning,
        training: &PageSet,
        archive: &PageSet,
    ) -> Result<Plan, JobError> {
        let recipe = learning.model.recipe();
        let limit = recipe.training.whitening_pages.min(MOST_VALUES / recipe.dimensions()).max(1);
        let mut samples = Vec::new();
        if !learning.whiten_on.is_empty() {
            let sample = self.find_pages(&learning.whiten_on)?.sample(limit, recipe.seed, |_| ());
            samples.push((sample.clone(), vec![None; sample.pages.len()]));
        }
        // Labels name training pages alone: other pages may bear the same names.
        let mut writers = BTreeMap::new();
        if let Some(source) = &learning.labels {
            let ids: Vec<String> = training.pages.iter().map(Page::id).collect();
            let labels = labels::read(source, &ids)?;
            labels.warnings(&ids).iter().for_each(|warning| tracing::warn!("{warning}"));
            writers.extend(labels.labelled());
        }
        if samples.is_empty() || !writers.is_empty() {
            let tiers = tiers(&writers, recipe.seed);
            let tier = |at| tiers.get(&at).copied().unwrap_or((usize::MAX, [0; 8]));
            let mut sample = training.sample(limit, recipe.seed, tier);
            let writer =
                |page: &Page| writers.get(&training.position(&training.root, page)?).copied();
            sample.pages.retain(|page| samples.is_empty() || writer(page).is_some());
            let writers = sample.pages.iter().map(writer).collect();
            samples.push((sample, writers));
        }
        Ok(Plan { own_pages: archive.holds_most_of(&samples[0].0), samples })
    }

    /// The finished model. The supervectors of pages that are the archive's go to `stock`.
    pub fn fit_whitening(
        &self,
        model: &Model,
        plan: Plan,
        archive: &PageSet,
        stock: &mut Stock,
    ) -> Result<Model, JobError> {
        let folder = raw_folder(&self.output.work_folder());
        let (mut shards, mut writers) = (Vec::new(), Vec::new());
        for (set, labels) in &plan.samples {
            let stage = PageStage {
                title: "Adapting the whitening sample",
                unit: "pages",
                model: Some(model),
                set,
                task_size: shard_size(set.pages.len(), model),
                work: &|_| Work::Encode { finish: false, reuse: Vec::new() },
            };
            let (done, before) =
                (self.run_stage(&stage, (0..set.pages.len()).collect())?, writers.len());
            for done in &done {
                let Product::Shard(shard) = &done.outcome.product else { continue };
                shards.push(shard.clone());
                writers.extend(done.kept().map(|at| labels[at]));
                let own = done.kept().zip(0..).filter_map(|(at, row)| {
                    Some((archive.position(&set.root, &set.pages[at])?, row))
                });
                stock.sources.push(Source {
                    shard: shard.clone(),
                    finished: false,
                    rows: own.collect(),
                    intact: false,
                });
            }
            if writers.len() == before {
                return Err(nothing_usable(set, &done));
            }
        }
        self.pool.announce_serial("Fitting the whitening");
        let mut rows = vec![0.0; writers.len() * model.dimensions()];
        let mut rest = &mut rows[..];
        let slot = |shard: &Shard| rest.split_off_mut(..shard.rows * model.dimensions());
        let slots: Vec<_> = shards.iter().filter_map(slot).collect();
        slots.into_par_iter().zip(&shards).try_for_each(|(slot, shard)| {
            shard.vectors(&folder).map(|vectors| slot.copy_from_slice(vectors.as_slice()))
        })?;
        Ok(rayon::scope(|_| model.with_page_whitening(rows, &writers, plan.own_pages))?)
    }
}

/// An order for the labelled pages in which the writers take turns, by lot, with a handful of
/// pages each. Pages drawn one by one from many writers would hardly ever show a hand twice.
fn tiers(writers: &BTreeMap<usize, u32>, seed: u64) -> HashMap<usize, (usize, [u8; 8])> {
    let mut taken = HashMap::new();
    let tier = |(&position, &writer): (&usize, &u32)| {
        let before = *taken.entry(writer).and_modify(|count| *count += 1).or_insert(0);
        (position, (before / HANDFUL, lot(&writer.to_le_bytes(), seed)))
    };
    writers.iter().map(tier).collect()
}

#[cfg(test)]
mod tests {
    use ductus_archive::Location;

    use super::*;

    #[test]
    fn a_small_sample_of_many_writers_holds_handfuls_of_their_pages() {
        // One writer has half of the pages, and 1,000 others have five each.
        let writers: BTreeMap<_, _> =
            (0..10_000).map(|at| (at, (at as u32 / 5).min(1000))).collect();
        let file = Page { file: "volume".into(), index: 0, count: 1, bytes: 1, modified: 1 };
        let set = PageSet { root: Location::new("/"), pages: file.siblings(10_000).collect() };
        let (tiers, mut counts) = (tiers(&writers, 0), BTreeMap::new());
        for page in set.sample(100, 0, |at| tiers[&at]).pages {
            *counts.entry(writers[&(page.index as usize)]).or_insert(0) += 1;
        }
        assert_eq!(counts.into_values().collect::<Vec<_>>(), [HANDFUL; 25]);
    }
}
