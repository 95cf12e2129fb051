//! Distributed EM: workers map chunks of descriptors to totals, and we reduce and update.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use ductus_archive::ArchiveError;
use ductus_gmm::{GmmError, Totals, em};
use ductus_model::Model;
use ductus_proto::{Outcome, Product, Task, Work};

use super::{driver::Driver, training::Checkpoint};
use crate::{
    JobError,
    cluster::{Ledger, Refusal, Stage},
};

/// An EM task has at least this many descriptors, so that its work outweighs its report.
const TASK_DESCRIPTORS: u64 = 16_000;
const MOST_EM_TASKS: u64 = 4096;
/// Passes that are quicker than this are not each worth a checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

impl Driver<'_> {
    /// Runs the passes that the `checkpoint` has left.
    pub fn fit_mixtures(
        &self,
        mut model: Model,
        checkpoint: &mut Checkpoint,
    ) -> Result<Model, JobError> {
        let passes = model.recipe().training.passes;
        let sizes: HashMap<String, u64> = checkpoint.chunks.iter().cloned().collect();
        let total: u64 = checkpoint.chunks.iter().map(|chunk| chunk.1).sum();
        let groups = group(&checkpoint.chunks, TASK_DESCRIPTORS.max(total / MOST_EM_TASKS));
        if checkpoint.passes < passes {
            tracing::info!(
                "Training the mixtures: {} passes over {total} descriptors",
                passes - checkpoint.passes
            );
            let done = total * u64::from(checkpoint.passes);
            self.pool.announce(
                "Training the mixtures",
                "descriptors",
                done,
                total * u64::from(passes),
            );
        }
        let (mut saved, mut repeats) = (Instant::now(), false);
        while checkpoint.passes < passes {
            let bytes = model.bytes().to_vec();
            let (hash, root) = (ductus_archive::checksum(&bytes), &checkpoint.root);
            let task = |chunks: &Vec<String>| Task {
                model: hash.clone(),
                root: root.clone(),
                pages: Vec::new(),
                work: Work::Accumulate { chunks: chunks.clone() },
            };
            let stage = Stage {
                tasks: groups.iter().map(task).collect(),
                careful: vec![false; groups.len()],
                model: bytes.into(),
                repeats: std::mem::replace(&mut repeats, true),
                ledger: Box::new(Auditor { model: model.clone(), sizes: sizes.clone() }),
            };
            let mut sums: Vec<Totals> = model.ubms().iter().map(Totals::zero).collect();
            self.pool.run(stage, |_, outcome| {
                let parts = totals(&model, &outcome)?;
                sums.iter_mut().zip(&parts).try_for_each(|(sum, part)| sum.merge(part))?;
                Ok(parts.iter().map(Totals::descriptors).sum())
            })?;
            let updates = model
                .ubms()
                .iter()
                .zip(&sums)
                .map(|(ubm, sum)| em::update(ubm, sum, model.recipe().floor()));
            model = model
                .with_ubms(updates.map(|update| Ok(update?.gmm)).collect::<Result<_, GmmError>>()?);
            checkpoint.passes += 1;
            if checkpoint.passes == passes || saved.elapsed() >= CHECKPOINT_INTERVAL {
                checkpoint.save(&model, self.output)?;
                saved = Instant::now();
            }
        }
        Ok(model)
    }
}

/// Consecutive chunks' names, in groups of at least `size` descriptors.
fn group(chunks: &[(String, u64)], size: u64) -> Vec<Vec<String>> {
    let (mut groups, mut filled) = (Vec::new(), size);
    for (name, descriptors) in chunks {
        if filled >= size {
            groups.push(Vec::new());
            filled = 0;
        }
        groups.last_mut().expect("one was just made").push(name.clone());
        filled += descriptors;
    }
    groups
}

fn totals(model: &Model, outcome: &Outcome) -> Result<Vec<Totals>, GmmError> {
    match &outcome.product {
        Product::Totals(streams) if streams.len() == model.ubms().len() => model
            .ubms()
            .iter()
            .zip(streams)
            .map(|(ubm, bytes)| Totals::from_bytes(ubm, bytes))
            .collect(),
        _ => Err(GmmError::Shape),
    }
}

/// Keeps totals that cannot be right away from the model.
struct Auditor {
    model: Model,
    sizes: HashMap<String, u64>,
}

impl Ledger for Auditor {
    fn start(&self, _: &Task) -> Result<(), ArchiveError> {
        Ok(())
    }

    fn accept(&self, task: &Task, outcome: &Outcome) -> Result<(), Refusal> {
        let parts =
            totals(&self.model, outcome).map_err(|error| Refusal::Invalid(error.to_string()))?;
        let counted: u128 = parts.iter().map(|part| u128::from(part.descriptors())).sum();
        match &task.work {
            Work::Accumulate { chunks }
                if counted == chunks.iter().map(|name| self.sizes[name]).sum::<u64>().into() =>
            {
                Ok(())
            }
            _ => Err(Refusal::Invalid(
                "the statistics count other descriptors than the task has".into(),
            )),
        }
    }
}
