//! Training the network that some presets describe pages with.

use std::{
    fmt,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use ductus_archive::{Listing, Location, Page, Volumes};
use ductus_coordinator::JobError;
use ductus_labels as labels;
use ductus_model::{Ink, Model, Preset, Recipe};
use ductus_network::{
    FileError,
    training::{Corpus, Part, Score, Settings, Trainer},
};
use rayon::{ThreadPool, prelude::*};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    error::Error,
    progress::{self, Progress},
    resources::thread_pool,
};

/// The most work that a crash can cost.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(20);
/// The accuracy is logged after each of this many equal shares of the training: enough to see a
/// trend, and few enough that measuring it costs little.
const REPORTS: u64 = 10;

/// What to train a network on.
#[derive(Clone, Debug)]
pub struct NetworkJob {
    /// Folders and scans.
    pub inputs: Vec<Location>,
    /// The network's file. The checkpoint goes beside it, with `.checkpoint` added.
    pub out: Location,
    /// The pages' writers. Without them, the network learns to tell pages apart.
    pub labels: Option<labels::Source>,
    /// The preset that will use the network. It learns from the ink that this finds.
    pub preset: Preset,
    /// The network's shape, and how long it is trained.
    pub settings: Settings,
    /// By default one for each core. The network does not depend on it.
    pub threads: Option<NonZeroUsize>,
}

/// What a network has learnt from, and how well.
#[derive(Clone, Debug)]
pub struct NetworkSummary {
    /// The writers, or pages, that it learnt to tell apart.
    pub classes: usize,
    /// The patches that it learnt from.
    pub patches: u64,
    /// The pages that those came from.
    pub pages: usize,
    /// The pages that were held back, to test it on.
    pub held_back_pages: usize,
    /// How well it does on both.
    pub accuracy: Accuracy,
}

/// The share of patches that a network gives their true class, where there are such patches.
#[derive(Clone, Copy, Debug)]
pub struct Accuracy {
    /// On the pages that it learns from.
    pub training: Option<f64>,
    /// On the pages that are held back.
    pub held_back: Option<f64>,
}

/// Trains a network and writes its file. A training that was stopped, or that crashed, goes on from
/// its checkpoint when it is run again, and ends with the same network.
pub fn train_network(
    job: &NetworkJob,
    stop: &CancellationToken,
    on_progress: impl FnMut(&Progress),
) -> Result<NetworkSummary, Error> {
    if job.out.exists()? && job.out.entry()?.is_none() {
        return Err(Error::IsFolder(job.out.clone()));
    }
    let threads = thread_pool(job.threads)?;
    let corpus = threads.install(|| read_corpus(job, stop))?;
    let classes = corpus.classes();
    let pages = corpus.pages(Part::Training);
    let held_back_pages = corpus.pages(Part::HeldBack);
    if job.labels.is_some() {
        info!("Learning {classes} writers from {pages} pages; {held_back_pages} held back");
    } else {
        info!("Without labels, learning to tell {pages} pages apart");
    }

    let checkpoint = Location::from_text(format!("{}.checkpoint", job.out));
    let mut trainer = Trainer::new(corpus, job.settings);
    resume(&mut trainer, &checkpoint)?;
    train(&mut trainer, job.settings.patches, &checkpoint, &threads, stop, on_progress)?;
    job.out.write(&threads.install(|| trainer.network()).to_bytes())?;
    checkpoint.remove()?;

    let accuracy = threads.install(|| Accuracy::of(&trainer, trainer.score(Part::Training)));
    Ok(NetworkSummary { classes, patches: trainer.patches(), pages, held_back_pages, accuracy })
}

fn read_corpus(job: &NetworkJob, stop: &CancellationToken) -> Result<Corpus, Error> {
    let listing = ductus_archive::list(&job.inputs, None, ductus_archive::Part::WHOLE)?;
    if listing.files.is_empty() {
        return Err(JobError::NoScans(listing.root).into());
    }
    let pages = count_pages(&listing)?;
    info!("Sampling the {} pages in {}", pages.len(), listing.root);
    let reader = InkReader {
        model: Model::untrained(Recipe::preset(job.preset), None)?,
        volumes: Volumes::default(),
        root: listing.root,
        stop,
    };
    let seed = job.settings.seed;
    let Some(source) = &job.labels else {
        return Corpus::unlabelled(pages.len(), seed, |index| reader.read(&pages[index]));
    };
    let ids: Vec<String> = pages.iter().map(Page::id).collect();
    let labels = labels::read(source, &ids)?;
    for warning in labels.warnings(&ids) {
        warn!("{warning}");
    }
    Corpus::labelled(&labels.of_page, seed, |index| reader.read(&pages[index]))
}

fn count_pages(listing: &Listing) -> Result<Vec<Page>, Error> {
    let files = listing.files.par_iter().map(|file| {
        let count = listing.root.join(&file.file).count_pages(file.bytes)?;
        Ok(file.siblings(count).collect())
    });
    Ok(files.collect::<Result<Vec<Vec<Page>>, Error>>()?.concat())
}

/// Finds the ink on pages, as the job's preset does.
struct InkReader<'a> {
    model: Model,
    volumes: Volumes,
    root: Location,
    stop: &'a CancellationToken,
}

impl InkReader<'_> {
    /// A page that is damaged or blank is skipped, but a file that cannot be read is an error.
    fn read(&self, page: &Page) -> Result<Option<Ink>, Error> {
        if self.stop.is_cancelled() {
            return Err(Error::Stopped);
        }
        let scan = self.volumes.open(&self.root.join(&page.file), page.count > 1)?;
        let ink = match scan.and_then(|scan| self.model.page(&scan, page.index as usize)) {
            Ok(image) => self.model.ink(&image).map_err(|cause| cause.to_string()),
            Err(cause) => Err(cause.to_string()),
        };
        Ok(ink.inspect_err(|cause| warn!("skipped {}: {cause}", page.id())).ok())
    }
}

fn resume(trainer: &mut Trainer, checkpoint: &Location) -> Result<(), Error> {
    let Some(bytes) = checkpoint.read_if_present()? else { return Ok(()) };
    match trainer.resume(&bytes) {
        Ok(()) => info!("Resuming after {} patches", trainer.patches()),
        Err(cause @ (FileError::Container(_) | FileError::Damaged)) => {
            warn!("starting afresh, as {checkpoint} cannot be used: {cause}");
        }
        Err(cause) => return Err(Error::Checkpoint { checkpoint: checkpoint.clone(), cause }),
    }
    Ok(())
}

/// Takes steps until the trainer has seen `total` patches.
fn train(
    trainer: &mut Trainer,
    total: u64,
    checkpoint: &Location,
    threads: &ThreadPool,
    stop: &CancellationToken,
    mut on_progress: impl FnMut(&Progress),
) -> Result<(), Error> {
    let mut scores = Vec::new();
    // The first checkpoint comes after one step, to show at once if it cannot be written.
    if !trainer.is_finished() {
        scores.push(threads.install(|| trainer.step()));
        checkpoint.write(&trainer.checkpoint())?;
    }
    let mut saved = Instant::now();
    while !trainer.is_finished() {
        // On a thread of the pool, each of a step's parallel parts starts without waking another.
        threads.install(|| {
            let start = Instant::now();
            while !trainer.is_finished() && start.elapsed() < progress::INTERVAL {
                step(trainer, total, &mut scores);
            }
        });
        let done = trainer.patches().min(total);
        on_progress(&Progress { stage: "Training".into(), unit: "patches".into(), done, total });
        let is_stopped = stop.is_cancelled();
        if is_stopped || saved.elapsed() >= CHECKPOINT_INTERVAL {
            checkpoint.write(&trainer.checkpoint())?;
            saved = Instant::now();
        }
        if is_stopped {
            return Err(Error::Stopped);
        }
    }
    Ok(())
}

/// Takes one step, and logs the accuracy if that is due. `scores` holds those since the last time.
fn step(trainer: &mut Trainer, total: u64, scores: &mut Vec<Score>) {
    let reports_before = trainer.patches() * REPORTS / total;
    scores.push(trainer.step());
    if trainer.patches() * REPORTS / total > reports_before && !trainer.is_finished() {
        let accuracy = Accuracy::of(trainer, Some(scores.drain(..).sum()));
        info!("After {} patches: {accuracy}", trainer.patches());
    }
}

impl Accuracy {
    /// This score on the `training` pages, and the trainer's on the others.
    fn of(trainer: &Trainer, training: Option<Score>) -> Self {
        let held_back = trainer.score(Part::HeldBack);
        Self { training: training.map(Score::accuracy), held_back: held_back.map(Score::accuracy) }
    }
}

impl fmt::Display for Accuracy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut clauses = Vec::new();
        for (share, part) in [(self.training, "training"), (self.held_back, "held-back")] {
            if let Some(share) = share {
                clauses.push(format!("{:.1}% of {part} patches right", 100.0 * share));
            }
        }
        formatter.write_str(&clauses.join(", "))
    }
}
