//! The map side of training: sampling descriptors, and the E-step.

use std::sync::Arc;

use ductus_archive::Page;
use ductus_features::Descriptors;
use ductus_gmm::Totals;
use ductus_model::{Model, Recipe};
use ductus_proto::{Chunk, Product};
use rand::{SeedableRng, seq::index};
use rand_pcg::Pcg64;

use super::task_pages::TaskPages;
use crate::{attempt::Attempt, error::TaskError, state::WorkerState};

/// Small chunks are summed together until they have this many descriptors. That gives every thread
/// some pages, and holds only about 13 MB.
const DESCRIPTORS_A_BATCH: u64 = 100_000;

/// Stores `per_page` descriptors of each page as a chunk. With `keep`, all of them are cached too.
pub(super) fn sample(
    attempt: &Attempt,
    model: &Model,
    pages: &mut TaskPages,
    per_page: Option<u64>,
    keep: bool,
) -> Result<Product, TaskError> {
    let (positions, to_read): (Vec<_>, Vec<_>) = pages.remaining().unzip();
    let results = crate::pages::describe(attempt, model, &to_read, |page, description| {
        let sample = sample_page(&description.streams, per_page, model.recipe(), page);
        if keep {
            crate::pages::cache(attempt, page, description);
        }
        Ok(sample)
    })?;
    let chunk = Chunk(pages.skip_failures(positions, results).into_values().collect());
    if chunk.0.is_empty() {
        return Ok(Product::Nothing);
    }
    attempt.check_cancelled()?;
    let name = chunk.write(&attempt.state.work_folder)?;
    let descriptors = chunk.descriptors();
    cache_chunk(attempt.state, &name, Arc::new(chunk));
    Ok(Product::Chunk { name, descriptors })
}

/// At most `limit` descriptors of each stream, decided by the seed and the page alone.
fn sample_page(
    streams: &[Descriptors],
    limit: Option<u64>,
    recipe: &Recipe,
    page: &Page,
) -> Vec<Descriptors> {
    let hash = blake3::Hasher::new()
        .update(&recipe.seed.to_le_bytes())
        .update(page.id().as_bytes())
        .finalize();
    let mut random = Pcg64::from_seed(*hash.as_bytes());
    let samples = streams.iter().map(|all| match limit.filter(|&limit| limit < all.len() as u64) {
        Some(limit) => {
            let mut chosen = index::sample(&mut random, all.len(), limit as usize).into_vec();
            // A prior is weighed by comparing the upper half of each page with its lower half.
            if recipe.training.prior_hands.is_some() {
                chosen.sort_unstable();
            }
            all.select(chosen)
        }
        None => all.clone(),
    });
    samples.collect()
}

/// Sums every page's zeroth, first and second order statistics, for each stream.
pub(super) fn accumulate(
    attempt: &Attempt,
    model: &Model,
    names: &[String],
) -> Result<Product, TaskError> {
    let mut totals: Vec<Totals> = model.ubms().iter().map(Totals::zero).collect();
    let mut names = names.iter().peekable();
    while names.peek().is_some() {
        attempt.check_cancelled()?;
        let mut batch = Vec::new();
        let mut descriptors = 0;
        while let Some(name) = names.next_if(|_| descriptors < DESCRIPTORS_A_BATCH) {
            let chunk = load_chunk(attempt.state, name)?;
            descriptors += chunk.descriptors();
            batch.push(chunk);
        }
        let pages: Vec<_> = batch.iter().flat_map(|chunk| &chunk.0).collect();
        for (stream, (total, ubm)) in totals.iter_mut().zip(model.ubms()).enumerate() {
            let sum = attempt.state.threads.install(|| {
                Totals::of_documents(ubm, &pages, |page| model.statistics(stream, &page[stream]))
            })?;
            total.merge(&sum)?;
        }
    }
    Ok(Product::Totals(totals.iter().map(Totals::to_bytes).collect()))
}

fn load_chunk(state: &WorkerState, name: &String) -> Result<Arc<Chunk>, TaskError> {
    if let Some(cached) = state.chunks.get(name) {
        return Ok(cached);
    }
    let chunk = Arc::new(Chunk::read(&state.work_folder, name)?);
    cache_chunk(state, name, Arc::clone(&chunk));
    Ok(chunk)
}

fn cache_chunk(state: &WorkerState, name: &str, chunk: Arc<Chunk>) {
    let bytes = Descriptors::total_bytes(chunk.0.iter().flatten());
    state.chunks.offer(name.to_owned(), chunk, bytes);
}
