//! Learning the model: sample descriptors once, initialise, run EM, and fit the whitening.

use ductus_archive::{ArchiveError, Location, Output, Page, scratch};
use ductus_features::Descriptors;
use ductus_model::Model;
use ductus_numeric::spread;
use ductus_proto::{Chunk, Product, Work};
use serde::{Deserialize, Serialize};

use super::{
    Learning,
    driver::Driver,
    encoding::Stock,
    page_set::PageSet,
    page_stage::{PageStage, nothing_usable, task_size},
    settings::Settings,
};
use crate::JobError;

/// About what a page gives each stream, for sizing the chunks of an unbounded sample.
const PAGE_DESCRIPTORS: u64 = 6000;
const CHUNK_DESCRIPTORS: u64 = 200_000;
/// The first mixture is fitted on at most this many chunks.
const INITIAL_CHUNKS: usize = 64;
/// The training pages by which a checkpoint is recognised.
const WITNESSES: usize = 64;

/// How far training has come.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub settings: String,
    /// The training pages' folder and some of them, so that other pages' training is not taken for
    /// this one's.
    pub root: Location,
    witnesses: Vec<Page>,
    /// The chunks' names, and how many descriptors each has.
    pub chunks: Vec<(String, u64)>,
    pub passes: u32,
    #[serde(with = "serde_bytes")]
    model: Vec<u8>,
}

impl Checkpoint {
    pub fn load(output: &Output) -> Result<Option<Self>, ArchiveError> {
        scratch::load(&output.work_folder().join("checkpoint"))
    }

    /// Whether it was learnt from these pages. A few changes among them must not cost a long job.
    fn is_for(&self, training: &PageSet) -> bool {
        training.holds_most_of(&PageSet { root: self.root.clone(), pages: self.witnesses.clone() })
    }

    pub fn save(&mut self, model: &Model, output: &Output) -> Result<(), ArchiveError> {
        self.model = model.bytes().to_vec();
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

        let (mut checkpoint, mut model) = match unfinished.filter(|found| found.is_for(training)) {
            Some(checkpoint) => {
                let model = Model::from_bytes(&checkpoint.model)?;
                (checkpoint, model)
            }
            None => {
                let chunks = self.sample(&learning.model, training, archive)?;
                let model = self.initialise(&learning.model, &chunks)?;
                let PageSet { root, pages } = training.sample(WITNESSES, 0, |_| ());
                let mut checkpoint = Checkpoint {
                    settings: settings.to_text(),
                    root,
                    witnesses: pages,
                    chunks,
                    passes: 0,
                    model: Vec::new(),
                };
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
        let set = training.sample(limit, seed, |_| ());
        let per_page = bounds.descriptors.map(|total| total.div_ceil(set.pages.len() as u64));
        let keep = archive.holds_most_of(&set) || model.recipe().page_whitening.is_some();
        let most_pages = CHUNK_DESCRIPTORS / per_page.unwrap_or(u64::MAX).min(PAGE_DESCRIPTORS);
        let stage = PageStage {
            title: "Sampling descriptors",
            unit: "pages",
            model: Some(model),
            set: &set,
            task_size: task_size(set.pages.len()).min(most_pages as usize),
            work: &|_| Work::Sample { per_page, keep },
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
        let picked: Vec<_> = spread(chunks.len(), INITIAL_CHUNKS).map(|at| &chunks[at]).collect();
        let wanted = (recipe.training.initial_descriptors * recipe.streams.len()) as f64;
        let share = wanted / picked.iter().map(|chunk| chunk.1 as f64).sum::<f64>();
        let mut samples: Vec<_> =
            recipe.streams.iter().map(|s| Descriptors::new(s.features.dim(), Vec::new())).collect();
        for (name, _) in picked {
            self.pool.go_on()?;
            for page in Chunk::read(&self.output.work_folder(), name)?.0 {
                for (sample, set) in samples.iter_mut().zip(page) {
                    sample.append(
                        &set.select(spread(set.len(), (share * set.len() as f64).ceil() as usize)),
                    );
                }
            }
        }
        Ok(rayon::scope(|_| model.initialised(&samples))?)
    }
}
