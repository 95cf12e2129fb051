//! Learning the model: sample descriptors once, initialise, then distributed EM.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use ductus_archive::{ArchiveError, Location, Output, scratch};
use ductus_features::Descriptors;
use ductus_gmm::{GmmError, Totals, em};
use ductus_model::Model;
use ductus_proto::{Chunk, Outcome, Product, Task, Work};
use serde::{Deserialize, Serialize};

use super::{
    Learning,
    driver::Driver,
    encoding::Stock,
    page_set::PageSet,
    page_stage::{PageStage, nothing_usable, task_size},
    settings::Settings,
};
use crate::{
    JobError,
    cluster::{Ledger, Refusal, Stage},
};

/// About what a page gives each stream, for sizing the chunks of an unbounded sample.
const PAGE_DESCRIPTORS: u64 = 6000;
const CHUNK_DESCRIPTORS: u64 = 200_000;
/// The first mixture is fitted on at most this many chunks.
const INITIAL_CHUNKS: usize = 64;
/// An EM task has at least this many descriptors, so that its work outweighs its report.
const TASK_DESCRIPTORS: u64 = 16_000;
const MOST_EM_TASKS: u64 = 4096;
/// Passes that are quicker than this are not each worth a checkpoint.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

/// How far training has come.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub settings: String,
    /// The input folder, so that another archive's training is not taken for this one's.
    root: Location,
    /// The chunks' names, and how many descriptors each has.
    chunks: Vec<(String, u64)>,
    passes: u32,
    #[serde(with = "serde_bytes")]
    model: Vec<u8>,
}

impl Checkpoint {
    pub fn load(output: &Output) -> Result<Option<Self>, ArchiveError> {
        scratch::load(&output.work_folder().join("checkpoint"))
    }

    fn save(&mut self, model: &Model, output: &Output) -> Result<(), ArchiveError> {
        self.model = model.to_bytes();
        output.work_folder().join("checkpoint").write(&scratch::encode(self))
    }
}

impl Driver<'_> {
    /// The trained model. Supervectors of the archive's pages that are made on the way go to `stock`.
    pub fn learn(
        &self,
        learning: &Learning,
        settings: &Settings,
        unfinished: Option<Checkpoint>,
        archive: &PageSet,
        stock: &mut Stock,
    ) -> Result<Model, JobError> {
        let others = (!learning.train_on.is_empty())
            .then(|| self.find_pages(&learning.train_on))
            .transpose()?;
        let training = others.as_ref().unwrap_or(archive);
        // Before the long steps, so that a wrong path or label file is found at once.
        let whitening = self.plan_whitening(learning, training, archive)?;

        let (mut checkpoint, mut model) =
            match unfinished.filter(|found| found.root == archive.root) {
                Some(checkpoint) => {
                    let model = Model::from_bytes(&checkpoint.model)?;
                    (checkpoint, model)
                }
                None => {
                    let chunks = self.sample(&learning.model, training, archive)?;
                    let model = self.initialise(&learning.model, &chunks)?;
                    let (settings, root) = (settings.to_text(), archive.root.clone());
                    let mut checkpoint =
                        Checkpoint { settings, root, chunks, passes: 0, model: Vec::new() };
                    checkpoint.save(&model, self.output)?;
                    (checkpoint, model)
                }
            };
        model = self.fit_mixtures(model, &mut checkpoint)?;
        if !model.is_trained() {
            model = self.fit_whitening(&model, whitening, archive, stock)?;
            checkpoint.save(&model, self.output)?;
        }
        Ok(model)
    }

    /// Has the workers store the training descriptors.
    fn sample(
        &self,
        model: &Model,
        training: &PageSet,
        archive: &PageSet,
    ) -> Result<Vec<(String, u64)>, JobError> {
        let (bounds, seed) = (model.recipe().training, model.recipe().seed);
        // A sample that is larger than its pages can give draws on more of them.
        let limit =
            bounds.descriptors.map_or(usize::MAX, |n| bounds.pages.max((n / 1000) as usize));
        let set = training.sample(limit, seed, |_| false);
        let per_page = bounds.descriptors.map(|total| total.div_ceil(set.pages.len() as u64));
        let keep = archive.holds_most_of(&set) || model.recipe().page_whitening.is_some();
        let most_pages = CHUNK_DESCRIPTORS / per_page.unwrap_or(u64::MAX).min(PAGE_DESCRIPTORS);
        let stage = PageStage {
            title: "Sampling descriptors",
            unit: "pages",
            model: Some(model),
            set: &set,
            task_size: task_size(set.pages.len()).min(most_pages as usize),
            work: &|_| Work::Sample { per_page, seed, keep },
        };
        let done = self.run_stage(&stage, (0..set.pages.len()).collect())?;
        let chunks = done.iter().filter_map(|done| match &done.outcome.product {
            Product::Chunk { name, descriptors } => Some((name.clone(), *descriptors)),
            _ => None,
        });
        Some(chunks.collect::<Vec<_>>())
            .filter(|chunks| !chunks.is_empty())
            .ok_or_else(|| nothing_usable(&set, &done))
    }

    /// Fits the local whitenings and first mixtures here, on an even share of some chunks.
    fn initialise(&self, model: &Model, chunks: &[(String, u64)]) -> Result<Model, JobError> {
        self.pool.announce_serial("Initialising the mixtures");
        let recipe = model.recipe();
        let picked: Vec<_> = evenly(chunks.len(), INITIAL_CHUNKS).map(|at| &chunks[at]).collect();
        let wanted = (recipe.training.initial_descriptors * recipe.streams.len()) as f64;
        let share = wanted / picked.iter().map(|chunk| chunk.1 as f64).sum::<f64>();
        let mut samples: Vec<_> =
            recipe.streams.iter().map(|s| Descriptors::new(s.features.dim(), Vec::new())).collect();
        for (name, _) in picked {
            self.pool.go_on()?;
            for page in Chunk::read(&self.output.work_folder(), name)?.0 {
                for (sample, set) in samples.iter_mut().zip(page) {
                    sample.append(
                        &set.select(evenly(set.len(), (share * set.len() as f64).ceil() as usize)),
                    );
                }
            }
        }
        Ok(rayon::scope(|_| model.initialised(&samples))?)
    }

    /// The passes of EM that are left: workers map chunks to totals, and we reduce and update.
    fn fit_mixtures(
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
            let bytes = model.to_bytes();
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

/// At most `limit` indices below `length`, evenly spaced.
fn evenly(length: usize, limit: usize) -> impl Iterator<Item = usize> {
    let count = length.min(limit);
    (0..count).map(move |i| i * length / count)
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
