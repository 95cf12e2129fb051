//! The map side of training: sampling descriptors, and the E-step.

use std::sync::Arc;

use ductus_archive::Page;
use ductus_features::Descriptors;
use ductus_gmm::Totals;
use ductus_model::Model;
use ductus_proto::{Chunk, Product};
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::{Attempt, Roll};
use crate::TaskError;

impl Attempt<'_> {
    /// Stores `per_page` descriptors of each page as a chunk.
    pub(super) fn sample(
        &self,
        model: &Model,
        roll: &mut Roll,
        per_page: Option<u64>,
        keep: bool,
    ) -> Result<Product, TaskError> {
        let (positions, pages) = roll.left();
        let verdicts = self.describe(model, &pages, |page, described| {
            let sample = choose(&described, per_page, model.recipe().seed, page);
            if keep {
                self.keep(page, described);
            }
            sample
        })?;
        let chunk = Chunk(roll.sift(positions, verdicts).into_values().collect());
        if chunk.0.is_empty() {
            return Ok(Product::Nothing);
        }
        self.go_on()?;
        let (name, descriptors) = (chunk.write(&self.site.work_folder)?, chunk.descriptors());
        self.cache(&name, &Arc::new(chunk));
        Ok(Product::Chunk { name, descriptors })
    }

    /// Sums every page's zeroth, first and second order statistics, for each stream.
    pub(super) fn accumulate(&self, model: &Model, names: &[String]) -> Result<Product, TaskError> {
        let mut totals: Vec<Totals> = model.ubms().iter().map(Totals::zero).collect();
        let mut names = names.iter().peekable();
        while names.peek().is_some() {
            self.go_on()?;
            // Small chunks are taken together, to give every thread some pages.
            let (mut chunks, mut descriptors) = (Vec::new(), 0);
            while let Some(name) = names.next_if(|_| descriptors < 100_000) {
                let chunk = self.chunk(name)?;
                descriptors += chunk.descriptors();
                chunks.push(chunk);
            }
            let pages: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.0).collect();
            for (stream, (total, ubm)) in totals.iter_mut().zip(model.ubms()).enumerate() {
                let statistics = |page: &&Vec<Descriptors>| model.statistics(stream, &page[stream]);
                total.merge(&rayon::scope(|_| Totals::of_documents(ubm, &pages, statistics))?)?;
            }
        }
        Ok(Product::Totals(totals.iter().map(Totals::to_bytes).collect()))
    }

    fn chunk(&self, name: &String) -> Result<Arc<Chunk>, TaskError> {
        if let Some(cached) = self.site.chunks.get(name) {
            return Ok(cached);
        }
        let chunk = Arc::new(Chunk::read(&self.site.work_folder, name)?);
        self.cache(name, &chunk);
        Ok(chunk)
    }

    fn cache(&self, name: &str, chunk: &Arc<Chunk>) {
        let bytes = Descriptors::total_bytes(chunk.0.iter().flatten());
        self.site.chunks.offer(name.to_owned(), Arc::clone(chunk), bytes);
    }
}

/// At most `limit` descriptors of each stream, decided by the seed and the page alone.
fn choose(
    described: &[Descriptors],
    limit: Option<u64>,
    seed: u64,
    page: &Page,
) -> Vec<Descriptors> {
    let hash =
        blake3::Hasher::new().update(&seed.to_le_bytes()).update(page.id().as_bytes()).finalize();
    let mut random = Pcg64::from_seed(*hash.as_bytes());
    let choose = |set: &Descriptors| match limit.filter(|&limit| limit < set.len() as u64) {
        Some(limit) => set.select(rand::seq::index::sample(&mut random, set.len(), limit as usize)),
        None => set.clone(),
    };
    described.iter().map(choose).collect()
}
