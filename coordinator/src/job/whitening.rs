//! Fitting the page-level whitening on the supervectors of a bounded sample of pages.

use std::collections::HashMap;

use ductus_archive::Page;
use ductus_model::Model;
use ductus_proto::{Product, Work, raw_folder};
use ductus_retrieval::labels;

use super::{
    Learning,
    driver::Driver,
    encoding::{Source, Stock, shard_size},
    page_set::PageSet,
    page_stage::{PageStage, nothing_usable},
};
use crate::JobError;

/// The most values in one sample's supervectors: 1 GiB.
const MOST_VALUES: usize = 1 << 28;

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
            let sample =
                self.find_pages(&learning.whiten_on)?.sample(limit, recipe.seed, |_| false);
            samples.push((sample.clone(), vec![None; sample.pages.len()]));
        }
        // Labels name training pages alone: other pages may bear the same names.
        let mut writers = HashMap::new();
        if let Some(source) = &learning.labels {
            let ids: Vec<String> = training.pages.iter().map(Page::id).collect();
            let labels = labels::read(source, &ids)?;
            labels.warnings(&ids).iter().for_each(|warning| tracing::warn!("{warning}"));
            writers.extend(labels.labelled());
        }
        if samples.is_empty() || !writers.is_empty() {
            let mut sample = training.sample(limit, recipe.seed, |at| writers.contains_key(&at));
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
        let most: usize = plan.samples.iter().map(|(set, _)| set.pages.len()).sum();
        let (mut rows, mut writers) = (Vec::with_capacity(most * model.dimensions()), Vec::new());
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
                rows.extend_from_slice(shard.vectors(&folder)?.as_slice());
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
        Ok(rayon::scope(|_| model.with_page_whitening(rows, &writers, plan.own_pages))?)
    }
}
