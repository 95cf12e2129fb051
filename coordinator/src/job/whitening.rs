//! Fitting the page-level whitening on the supervectors of a bounded sample of pages.

use std::collections::{BTreeMap, HashMap};

use ductus_archive::Page;
use ductus_labels as labels;
use ductus_model::{Model, Recipe};
use ductus_proto::{Product, Work, supervector_folder};
use rayon::prelude::*;

use super::{
    listing,
    page_set::{PageSet, shuffle_key},
    request::Job,
    settings::TrainingSettings,
    stages::{PageStage, Stages, shard_size},
    stored_vectors::StoredShard,
};
use crate::error::JobError;

/// The most values in one set's supervectors. We hold them all in memory, and these are 1 GiB.
const MOST_VALUES: usize = 1 << 28;
/// The pages of one writer that a sample takes together. A few show how a hand varies, and more
/// would leave room for fewer writers.
const PAGES_A_WRITER: usize = 4;

/// Sampled pages from one folder.
pub(super) struct SampledSet {
    set: PageSet,
    /// The writer of each page, where known.
    writers: Vec<Option<u32>>,
}

/// The sample's supervectors.
pub(super) struct Adapted {
    pub shards: Vec<StoredShard>,
    /// The writer of each row of the shards, where known.
    writers: Vec<Option<u32>>,
    /// Whether the sample's first set is from the archive itself.
    is_archives_own: bool,
}

/// The pages to fit on: a sample of the whitening pages, of the training pages, or of both if the
/// training pages have labels.
pub(super) fn choose_sample(
    stages: &mut Stages,
    job: &Job,
    recipe: &Recipe,
    settings: &TrainingSettings,
    training_pages: &PageSet,
) -> Result<Vec<SampledSet>, JobError> {
    let limit = recipe.training.whitening_pages.min(MOST_VALUES / recipe.dimensions()).max(1);
    let mut sample = Vec::new();
    if let Some(inputs) = &settings.whiten_on {
        let set = listing::find_pages(stages, inputs)?.sample(limit, recipe.seed);
        sample.push(SampledSet { writers: vec![None; set.pages.len()], set });
    }

    // Labels name training pages alone: other pages may bear the same names.
    let writers = read_writers(job, settings, training_pages)?;
    let only_labelled = settings.whiten_on.is_some();
    if only_labelled && writers.is_empty() {
        return Ok(sample);
    }
    let strata = strata(&writers, recipe.seed);
    let chosen = training_pages.stratified_sample(limit, recipe.seed, |position| {
        strata.get(&position).copied().unwrap_or(UNLABELLED)
    });
    let mut set = PageSet { root: chosen.root, pages: Vec::new() };
    let mut chosen_writers = Vec::new();
    for page in chosen.pages {
        let position = training_pages.position(&set.root, &page);
        let writer = position.and_then(|position| writers.get(&position)).copied();
        if writer.is_some() || !only_labelled {
            set.pages.push(page);
            chosen_writers.push(writer);
        }
    }
    sample.push(SampledSet { set, writers: chosen_writers });
    Ok(sample)
}

/// The writer of each labelled training page, by its position.
fn read_writers(
    job: &Job,
    settings: &TrainingSettings,
    training_pages: &PageSet,
) -> Result<BTreeMap<usize, u32>, JobError> {
    // Labels that this run names are the stored ones, but their file may have moved.
    let source = match job.learning().and_then(|learning| learning.labels.clone()) {
        Some(source) => Some(source),
        None => settings.stored_labels(&job.out)?,
    };
    let Some(source) = source else { return Ok(BTreeMap::new()) };
    let ids: Vec<String> = training_pages.pages.iter().map(Page::id).collect();
    let labels = labels::read(&source, &ids)?;
    for warning in labels.warnings(&ids) {
        tracing::warn!("{warning}");
    }
    Ok(labels.labelled().collect())
}

/// The round in which a page's writer offers it, and that writer's random place in every round.
type Stratum = (usize, [u8; 8]);

/// Pages without a writer come after all others.
const UNLABELLED: Stratum = (usize::MAX, [0; 8]);

/// Strata for the labelled pages, by position, in which the writers take turns with
/// [`PAGES_A_WRITER`] pages each. Pages drawn one by one from many writers would hardly ever show
/// a hand twice.
fn strata(writers: &BTreeMap<usize, u32>, seed: u64) -> HashMap<usize, Stratum> {
    let mut pages_so_far: HashMap<u32, usize> = HashMap::new();
    let mut strata = HashMap::new();
    for (&position, &writer) in writers {
        let count = pages_so_far.entry(writer).or_default();
        let round = *count / PAGES_A_WRITER;
        strata.insert(position, (round, shuffle_key(&writer.to_le_bytes(), seed)));
        *count += 1;
    }
    strata
}

/// Has the workers turn the sample into supervectors.
pub(super) fn adapt_sample(
    stages: &mut Stages,
    model: &Model,
    sample: &[SampledSet],
    archive_pages: &PageSet,
) -> Result<Adapted, JobError> {
    let mut adapted = Adapted {
        shards: Vec::new(),
        writers: Vec::new(),
        is_archives_own: archive_pages.holds_most_of(&sample[0].set),
    };
    for SampledSet { set, writers } in sample {
        let stage = PageStage {
            title: "Adapting the whitening sample",
            unit: "pages",
            model: Some(model),
            set,
            task_size: shard_size(set.pages.len(), model),
            work: &|_| Work::Encode { whiten: false, reuse: Vec::new() },
        };
        for task in stages.run_all(&stage)? {
            let Product::Shard(shard) = &task.outcome.product else { continue };
            let mut rows = Vec::new();
            for (row, position) in (0..).zip(task.kept()) {
                adapted.writers.push(writers[position]);
                if let Some(in_archive) = archive_pages.position(&set.root, &set.pages[position]) {
                    rows.push((in_archive, row));
                }
            }
            let shard = shard.clone();
            adapted.shards.push(StoredShard { shard, whitened: false, rows, can_stay: false });
        }
    }
    Ok(adapted)
}

/// The model with its page-level whitening, which is fitted here.
pub(super) fn fit(stages: &Stages, model: &Model, adapted: &Adapted) -> Result<Model, JobError> {
    stages.pool.announce_serial("Fitting the whitening");
    let folder = supervector_folder(&stages.output.work_folder());
    let mut rows = vec![0.0; adapted.writers.len() * model.dimensions()];
    // Each shard gets its own slice of the rows, so that all can be read and checked in parallel.
    let mut rest = &mut rows[..];
    let mut slices = Vec::new();
    for StoredShard { shard, .. } in &adapted.shards {
        let slice = rest.split_off_mut(..shard.rows * model.dimensions());
        slices.push((shard, slice.expect("there is a writer for each row")));
    }
    slices.into_par_iter().try_for_each(|(shard, slice)| {
        shard.vectors(&folder).map(|vectors| slice.copy_from_slice(vectors.as_slice()))
    })?;
    Ok(model.with_page_whitening(rows, &adapted.writers, adapted.is_archives_own)?)
}

#[cfg(test)]
mod tests {
    use ductus_archive::Location;

    use super::*;

    #[test]
    fn a_small_sample_of_many_writers_holds_a_few_pages_of_each() {
        // One writer has half of the pages, and 1,000 others have five each.
        let writers: BTreeMap<_, _> =
            (0..10_000).map(|at| (at, (at as u32 / 5).min(1000))).collect();
        let file = Page { file: "volume".into(), index: 0, count: 1, bytes: 1, modified: 1 };
        let set = PageSet { root: Location::new("/"), pages: file.siblings(10_000).collect() };
        let strata = strata(&writers, 0);
        let mut counts = BTreeMap::new();
        for page in set.stratified_sample(100, 0, |at| strata[&at]).pages {
            *counts.entry(writers[&(page.index as usize)]).or_insert(0) += 1;
        }
        assert_eq!(counts.into_values().collect::<Vec<_>>(), [PAGES_A_WRITER; 25]);
    }
}
