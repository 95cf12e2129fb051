//! Storing a sample of descriptors for EM, and fitting the mixtures that it starts from.

use ductus_features::Descriptors;
use ductus_model::Model;
use ductus_numeric::spread;
use ductus_proto::{Chunk, Product, Work};
use serde::{Deserialize, Serialize};

use super::{
    page_set::PageSet,
    stages::{PageStage, Stages, task_size},
};
use crate::error::JobError;

/// What even a short page can be counted on to give each stream.
const FEW_DESCRIPTORS_A_PAGE: u64 = 1000;
/// About what a full page gives each stream, for sizing the chunks of an unbounded sample.
const USUAL_DESCRIPTORS_A_PAGE: u64 = 6000;
/// A chunk is written and read whole. At 128 bytes a descriptor, these are 26 MB for each stream.
const MOST_DESCRIPTORS_A_CHUNK: u64 = 200_000;
/// The first mixtures are fitted on at most this many chunks, since the coordinator reads them alone.
const MOST_INITIAL_CHUNKS: usize = 64;

/// A [`Chunk`] in the work folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StoredChunk {
    pub name: String,
    /// Over all its pages and streams.
    pub descriptors: u64,
}

/// Has the workers store some descriptors of some of the training pages.
pub(super) fn sample_descriptors(
    stages: &mut Stages,
    model: &Model,
    training_pages: &PageSet,
    archive_pages: &PageSet,
) -> Result<Vec<StoredChunk>, JobError> {
    let recipe = model.recipe();
    let page_limit = match recipe.training.descriptors {
        // A sample that is larger than its pages can give draws on more of them.
        Some(total) => recipe.training.pages.max((total / FEW_DESCRIPTORS_A_PAGE) as usize),
        None => usize::MAX,
    };
    let set = training_pages.sample(page_limit, recipe.seed);
    let per_page = recipe.training.descriptors.map(|total| total.div_ceil(set.pages.len() as u64));
    let expected_per_page = per_page.unwrap_or(u64::MAX).min(USUAL_DESCRIPTORS_A_PAGE);
    let pages_a_chunk = (MOST_DESCRIPTORS_A_CHUNK / expected_per_page) as usize;
    // The workers cache these pages' descriptors if whitening or encoding will need them again.
    let keep = archive_pages.holds_most_of(&set) || recipe.page_whitening.is_some();
    let stage = PageStage {
        title: "Sampling descriptors",
        unit: "pages",
        model: Some(model),
        set: &set,
        task_size: task_size(set.pages.len()).min(pages_a_chunk),
        work: &|_| Work::Sample { per_page, keep },
    };
    let mut chunks = Vec::new();
    for task in stages.run_all(&stage)? {
        if let Product::Chunk { name, descriptors } = task.outcome.product {
            chunks.push(StoredChunk { name, descriptors });
        }
    }
    Ok(chunks)
}

/// Finds the mixtures that EM starts from, here, on the same share of every page in some chunks.
pub(super) fn initialise_mixtures(
    stages: &Stages,
    model: &Model,
    chunks: &[StoredChunk],
) -> Result<Model, JobError> {
    stages.pool.announce_serial("Initialising the mixtures");
    let recipe = model.recipe();
    let chosen: Vec<_> = spread(chunks.len(), MOST_INITIAL_CHUNKS).map(|at| &chunks[at]).collect();
    let wanted = recipe.training.initial_descriptors * recipe.streams.len();
    let available: f64 = chosen.iter().map(|chunk| chunk.descriptors as f64).sum();
    let share = wanted as f64 / available;

    let mut pages = Vec::new();
    for chunk in chosen {
        stages.pool.check_stop()?;
        for page in Chunk::read(&stages.output.work_folder(), &chunk.name)?.0 {
            pages.push(page.iter().map(|descriptors| thinned(descriptors, share)).collect());
        }
    }
    Ok(model.initialised(&pages)?)
}

/// An evenly spread `share` of the descriptors.
fn thinned(descriptors: &Descriptors, share: f64) -> Descriptors {
    let count = (share * descriptors.len() as f64).ceil() as usize;
    descriptors.select(spread(descriptors.len(), count))
}
