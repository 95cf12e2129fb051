//! Adapting the model to each page, and writing the vectors as a shard.

use std::collections::BTreeMap;

use ductus_archive::{Row, Shard};
use ductus_model::Model;
use ductus_proto::{Product, Reuse, raw_folder};
use rayon::prelude::*;

use super::{Attempt, Roll};
use crate::TaskError;

/// A page's vector, and how many descriptors made it.
type Encoded = (Vec<f32>, u64);

impl Attempt<'_> {
    pub(super) fn encode(
        &self,
        model: &Model,
        roll: &mut Roll,
        finish: bool,
        reuse: &[Reuse],
    ) -> Result<Product, TaskError> {
        // Training is over by now.
        self.site.chunks.clear();
        let mut encoded = BTreeMap::new();
        for source in reuse {
            encoded.extend(self.reuse(model, source)?);
        }
        encoded.retain(|at, _| !roll.skipped.contains_key(at));

        let (positions, pages) = roll.left();
        let (positions, pages): (Vec<_>, Vec<_>) =
            positions.into_iter().zip(pages).filter(|(at, _)| !encoded.contains_key(at)).unzip();
        let verdicts = self.describe(model, &pages, |_, described| {
            let supervector = model.supervector(&described);
            let vector = if finish { model.whiten(supervector) } else { supervector };
            let sound =
                vector.iter().all(|value| value.is_finite()) && vector.iter().any(|&v| v != 0.0);
            let descriptors = described.iter().map(|set| set.len() as u64).sum();
            sound
                .then_some((vector, descriptors))
                .ok_or("its descriptors give no vector".to_owned())
        })?;
        encoded.extend(roll.sift(positions, verdicts.into_iter().map(Result::flatten).collect()));
        if encoded.is_empty() {
            return Ok(Product::Nothing);
        }

        let (mut rows, mut vectors) =
            (Vec::new(), Vec::with_capacity(encoded.len() * model.dimensions()));
        for (at, (vector, descriptors)) in encoded {
            rows.push(Row::new(&roll.pages[at as usize], descriptors));
            vectors.extend(vector);
        }
        self.go_on()?;
        Ok(Product::Shard(Shard::write(&self.folder(finish), &rows, &vectors)?))
    }

    fn reuse(&self, model: &Model, source: &Reuse) -> Result<Vec<(u32, Encoded)>, TaskError> {
        let folder = self.folder(source.finished);
        let (pages, vectors) = (source.shard.pages(&folder)?, source.shard.vectors(&folder)?);
        let copy = |&(at, row): &(u32, u32)| {
            let vector = vectors.row(row as usize).to_vec();
            let vector = if source.finished { vector } else { model.whiten(vector) };
            (at, (vector, pages[row as usize].descriptors))
        };
        Ok(rayon::scope(|_| source.rows.par_iter().map(copy).collect()))
    }

    fn folder(&self, finished: bool) -> ductus_archive::Location {
        if finished { self.site.shard_folder.clone() } else { raw_folder(&self.site.work_folder) }
    }
}
