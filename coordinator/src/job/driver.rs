//! The whole job, in order.
//!
//! Every stage first looks for what earlier runs left, so starting, resuming and updating are this
//! one path.

use ductus_model::Model;

use super::{
    checkpoint::Checkpoint,
    em, encoding, listing,
    page_set::PageSet,
    plan::{self, Claim, Plan, Training},
    previous::Previous,
    request::{Job, Scope},
    sampling,
    settings::Settings,
    stages::Stages,
    stored_vectors::{StoredShard, StoredVectors},
    summary::Summary,
    whitening,
};
use crate::{cluster::Pool, error::JobError};

pub(crate) fn drive(claim: Claim, pool: &Pool) -> Result<Summary, JobError> {
    let Claim { job, output, fresh } = claim;
    let stages = &mut Stages::new(&output, pool, job.part());
    let previous = Previous::read(&job, &output)?;
    let plan = plan::decide(&job, previous.archive(), Checkpoint::load(&output)?, fresh)?;
    let mut summary = Summary::default();

    // List the scans, and count their pages.
    let files = listing::list_scans(stages, &job.inputs)?;
    previous.count_changes(&job, &files, &mut summary)?;
    let known_counts = previous.page_counts(&files, job.retry_skipped);
    let pages = listing::count_pages(stages, files, known_counts)?;

    // Train the model, unless there is one.
    let mut supervectors = Vec::new();
    let (model, settings) = match plan {
        Plan::Keep { model, settings } => (model, settings),
        Plan::Adopt { model } => {
            let settings = Settings::given(&model);
            if job.scope == Scope::Whole {
                // So that a resumed job need not be given the model again.
                Checkpoint::new(settings.clone(), &pages, Vec::new(), model.clone())
                    .save(&output)?;
            }
            (model, settings)
        }
        Plan::Train(training) => {
            let settings = Settings::Learnt(training.settings.clone());
            (train(stages, &job, *training, &pages, &mut supervectors, &mut summary)?, settings)
        }
    };

    // Encode the pages that have no vector yet.
    let root = pages.root.clone();
    let old_manifest = previous.archive().map(|archive| archive.manifest().clone());
    let encoded = if job.scope != Scope::ModelOnly {
        let finished = previous.into_vectors(&model, &pages, job.retry_skipped)?;
        let stored = finished.unwrap_or(StoredVectors::new(supervectors));
        encoding::encode(stages, job.scope, &model, pages, stored, &mut summary)?
    } else if old_manifest.as_ref().is_some_and(|manifest| manifest.pages > 0) {
        // The model is there, and a commit would drop the archive's pages.
        return Ok(Summary { manifest: old_manifest, ..Summary::default() });
    } else {
        encoding::Encoded::default()
    };

    // Commit, which switches the archive over. Parts leave that to their merge.
    if job.part().is_none() {
        pool.check_stop()?;
        pool.announce_serial("Writing the manifest");
        let settings = settings.to_json();
        let manifest = output.commit(&model, &root, settings, &encoded.records, encoded.shards)?;
        summary.was_current = old_manifest.as_ref() == Some(&manifest);
        summary.manifest = Some(manifest);
    }
    Ok(summary)
}

/// The trained model. Those of the archive's `pages` that are adapted on the way go to
/// `supervectors`, so that encoding need not read them again.
fn train(
    stages: &mut Stages,
    job: &Job,
    Training { model, settings, checkpoint }: Training,
    pages: &PageSet,
    supervectors: &mut Vec<StoredShard>,
    summary: &mut Summary,
) -> Result<Model, JobError> {
    summary.trained = true;
    let training_pages = match &settings.train_on {
        Some(inputs) => &listing::find_pages(stages, inputs)?,
        None => pages,
    };
    let checkpoint = match checkpoint.filter(|checkpoint| checkpoint.is_for(training_pages)) {
        Some(checkpoint) if checkpoint.is_complete() => return Ok(checkpoint.model),
        unfinished => unfinished,
    };
    // Before the long stages, so that a wrong path or file of labels is found at once.
    let whitening_sample =
        whitening::choose_sample(stages, job, model.recipe(), &settings, training_pages)?;
    let has_whitening_pages = settings.whiten_on.is_some();

    // Sample descriptors once, and initialise the mixtures on some of them.
    let mut checkpoint = match checkpoint {
        Some(checkpoint) => checkpoint,
        None => {
            let chunks = sampling::sample_descriptors(stages, &model, training_pages, pages)?;
            let model = sampling::initialise_mixtures(stages, &model, &chunks)?;
            let first = Checkpoint::new(Settings::Learnt(settings), training_pages, chunks, model);
            first.save(stages.output)?;
            first
        }
    };

    // Run EM: in each pass the workers sum statistics, and we update the mixtures.
    summary.mixtures = em::run_passes(stages, &mut checkpoint)?;
    summary.own_share = Some(checkpoint.model.own_share());

    // Adapt a sample of pages to supervectors, and fit the page-level whitening on those.
    if model.recipe().page_whitening.is_some() {
        let adapted = whitening::adapt_sample(stages, &checkpoint.model, &whitening_sample, pages)?;
        if has_whitening_pages {
            // The prior was weighed against the training pages, and says nothing of these.
            checkpoint.model = checkpoint.model.without_prior();
        }
        checkpoint.model = whitening::fit(stages, &checkpoint.model, &adapted)?;
        checkpoint.save(stages.output)?;
        *supervectors = adapted.shards;
    }
    Ok(checkpoint.model)
}
